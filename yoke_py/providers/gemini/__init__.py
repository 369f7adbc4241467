"""Gemini's generateContent."""

from yoke_py.providers.endpoint import Endpoint
from yoke_py.providers.gemini.reply import Reader
from yoke_py.providers.gemini.request import call, generation

__all__ = ["Reader", "call", "call_id", "searches"]


def call_id(endpoint: Endpoint) -> str:
    return ".+"


def searches(endpoint: Endpoint, beside_tools: bool) -> bool:
    return not beside_tools or generation(endpoint.model) >= (3, 0)
