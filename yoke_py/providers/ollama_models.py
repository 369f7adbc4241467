"""Listing and pulling Ollama's models, through its SDK."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

import ollama

from yoke_py.errors import Unavailable
from yoke_py.providers.endpoint import Endpoint, public_url
from yoke_py.providers.failures import from_response
from yoke_py.providers.shapes import bearer, ollama_url
from yoke_py.stream.messages import Json


async def installed(endpoint: Endpoint) -> list[Json]:
    client, entries = _client(endpoint, timeout=30), []
    with _as_ours(endpoint):
        for name in filter(None, [each.model for each in (await client.list()).models]):
            try:
                facts = (await client.show(name)).modelinfo or {}
            except ollama.ResponseError:
                facts = {}
            window = facts.get(f"{facts.get('general.architecture')}.context_length")
            entries.append({"id": name, "context_length": window})
    return entries


async def pull(endpoint: Endpoint, model: str) -> AsyncIterator[tuple[str, int, int | None]]:
    """What is going on, with the bytes done and the bytes in all."""
    status = ""
    with _as_ours(endpoint):
        async for update in await _client(endpoint, timeout=600).pull(model, stream=True):
            status = update.status or status
            yield status, update.completed or 0, update.total
    if status != "success":
        raise Unavailable(f"the pull of {model} broke off; run it again to resume")


def _client(endpoint: Endpoint, timeout: float) -> ollama.AsyncClient:
    return ollama.AsyncClient(
        ollama_url(endpoint), headers=bearer(endpoint), follow_redirects=False, timeout=timeout
    )


@contextmanager
def _as_ours(endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except ollama.ResponseError as error:
        status = error.status_code if error.status_code > 0 else 400
        raise from_response(endpoint, status, {}, str(error.error).encode()) from None
    except Exception as error:  # The SDK lets its HTTP client's errors through, and pydantic's.
        message = f"no answer from Ollama at {public_url(endpoint.base_url)} ({error}); is it running?"
        raise Unavailable(message, code="unreachable") from None
