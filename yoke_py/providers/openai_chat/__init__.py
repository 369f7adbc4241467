"""Chat Completions, which most vendors and local servers speak, each in its own way."""

from yoke_py.providers.endpoint import Endpoint
from yoke_py.providers.openai_chat.reply import Reader
from yoke_py.providers.openai_chat.request import call

__all__ = ["Reader", "call", "call_id", "searches"]


def call_id(endpoint: Endpoint) -> str:
    return endpoint.vendor.call_id


def searches(endpoint: Endpoint, beside_tools: bool) -> bool:
    return False
