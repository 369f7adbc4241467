"""Ollama's native chat, the only one of its protocols that can set the window."""

from yoke_py.providers.endpoint import Endpoint
from yoke_py.providers.ollama.reply import Reader
from yoke_py.providers.ollama.request import call

__all__ = ["Reader", "call", "call_id", "searches"]


def call_id(endpoint: Endpoint) -> str:
    return ".+"


def searches(endpoint: Endpoint, beside_tools: bool) -> bool:
    return False
