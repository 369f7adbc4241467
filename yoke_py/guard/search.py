"""Search back ends, for providers that have no search of their own."""

import os
from urllib.parse import urlencode

import msgspec
import pycurl

from yoke_py.errors import ToolError, UsageError
from yoke_py.guard.download import download
from yoke_py.http import handle

OLLAMA_URL = "https://ollama.com"
OLLAMA_KEY = "OLLAMA_API_KEY"
MAX_HITS = 10


class Found(msgspec.Struct):
    """Both back ends give these."""

    url: str | None = None
    title: str | None = None
    content: str | None = None


class _Answer(msgspec.Struct):
    results: list[Found] | None


def chosen(backend: str | None, url: str | None) -> tuple[str, str]:
    """The back end and its base URL. Raises UsageError."""
    has_key = bool(os.environ.get(OLLAMA_KEY, "").strip())
    if url and not (backend and url.startswith(("http://", "https://"))):
        raise UsageError("[web_search] needs a backend, ollama or searxng, and a url that is http or https")
    if backend == "searxng" and not url:
        raise UsageError("[web_search] needs the url of the SearXNG instance")
    if backend == "ollama" and not (url or has_key):
        raise UsageError(f"Ollama's web search needs a key: set {OLLAMA_KEY}")
    if not (backend or has_key):
        raise UsageError(
            f"web_search needs a provider with its own search, or a back end: set {OLLAMA_KEY}, or"
            ' backend = "searxng" and url under [web_search]; --tools web_fetch needs neither'
        )
    return backend or "ollama", (url or OLLAMA_URL).rstrip("/")


async def ask(backend: str, base: str, query: str) -> list[Found]:
    """The user chose this address, so the URL rules do not apply to it."""
    reply = await download(_ollama(base, query) if backend == "ollama" else _searxng(base, query), backend)
    if reply.status != 200:
        advice = {
            ("searxng", 403): "; add json to search.formats in its settings.yml",
            ("ollama", 401): f"; check {OLLAMA_KEY}",
        }
        raise ToolError(f"{backend} answered HTTP {reply.status}{advice.get((backend, reply.status), '')}.")
    try:
        return msgspec.json.decode(reply.body, type=_Answer).results or []
    except ValueError as error:
        raise ToolError(f"{backend} did not answer with search results: {error}") from None


def _ollama(base: str, query: str) -> pycurl.Curl:
    headers = {"Content-Type": "application/json"}
    if key := os.environ.get(OLLAMA_KEY, "").strip():
        headers["Authorization"] = f"Bearer {key}"
    curl = handle(f"{base}/api/web_search", headers)
    curl.setopt(pycurl.POSTFIELDS, msgspec.json.encode({"query": query, "max_results": MAX_HITS}))
    return curl


def _searxng(base: str, query: str) -> pycurl.Curl:
    return handle(f"{base.removesuffix('/search')}/search?{urlencode({'q': query, 'format': 'json'})}", {})
