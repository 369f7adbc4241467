"""Anthropic's Messages."""

from yoke_py.providers.anthropic.reply import Reader
from yoke_py.providers.anthropic.request import call
from yoke_py.providers.endpoint import Endpoint

__all__ = ["Reader", "call", "call_id", "searches"]


def call_id(endpoint: Endpoint) -> str:
    return "[A-Za-z0-9_-]+"


def searches(endpoint: Endpoint, beside_tools: bool) -> bool:
    return endpoint.vendor.search_api == endpoint.api
