"""OpenAI's Responses, with nothing stored on the server."""

from yoke_py.providers.endpoint import Endpoint
from yoke_py.providers.openai_responses.reply import Reader
from yoke_py.providers.openai_responses.request import call

__all__ = ["Reader", "call", "call_id", "searches"]


def call_id(endpoint: Endpoint) -> str:
    return ".{1,64}"


def searches(endpoint: Endpoint, beside_tools: bool) -> bool:
    return endpoint.vendor.search_api == endpoint.api
