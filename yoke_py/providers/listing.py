"""The models that a provider offers."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

import msgspec

from yoke_py.errors import ProviderError
from yoke_py.http import Transport
from yoke_py.provider.request import Request
from yoke_py.providers import prices
from yoke_py.providers.endpoint import Endpoint, wire_of
from yoke_py.providers.failures import from_response
from yoke_py.providers.shapes import given
from yoke_py.stream.messages import Json, TextBlock, Usage, UserMessage
from yoke_py.stream.values import loads

MAX_PAGE = 32 * 2**20
MAX_PAGES = 200
_CHAT_ROUTES = {"anthropic": "/messages", "gemini": "/models/", "openai-responses": "/responses"}
_WINDOW_KEYS = (
    *("context_length", "context_window", "max_context_length", "max_model_len"),
    *("max_input_tokens", "inputTokenLimit"),
)


async def list_models(endpoint: Endpoint, transport: Transport) -> list[Json]:
    """Each has `id` and `provider`, and where known `window`, and `input_price` and `output_price` in US
    dollars for a million tokens.
    """
    name = endpoint.vendor.name
    if name == "embedded":
        entries: list[Json] = [{"id": endpoint.vendor.default_model}]
    elif name == "litellm":
        from yoke_py.providers.litellm import known_models

        entries = await known_models()
    elif endpoint.api == "ollama":
        from yoke_py.providers.ollama_models import installed

        entries = await installed(endpoint)
    else:
        entries = await _entries(endpoint, transport)
    return [_described(name, entry) for entry in entries]


async def loaded_model(endpoint: Endpoint, transport: Transport) -> str | None:
    """What a local server has in memory, or else the first that it can load."""
    if endpoint.vendor.name == "litellm":
        return None
    if endpoint.api != "ollama":
        ids = [entry["id"] for entry in await _entries(endpoint, transport)]
        return next((each for each in ids if "embed" not in each), None)
    url, headers = _beside_chat(endpoint)
    for route in ("ps", "tags"):  # Not through the SDK, which takes longer to import than a turn to run.
        with suppress(ProviderError):
            for entry in _items(await _get(endpoint, transport, f"{url}/{route}", headers)):
                details = entry.get("details") or {}
                # A cloud model is no local one, and an embedding model cannot talk.
                if not entry.get("remote_host") and "embed" not in entry["id"] and "bert" not in str(details):
                    return str(entry["id"])
    return None


async def _entries(endpoint: Endpoint, transport: Transport) -> list[Json]:
    url, headers = _beside_chat(endpoint)
    size: Json = {"anthropic": {"limit": 1000}, "gemini": {"pageSize": 1000}}.get(endpoint.api, {})
    entries: dict[str, Json] = {}
    cursor: Json = {}
    for _ in range(MAX_PAGES):
        query = urlencode(size | cursor)
        page = await _get(endpoint, transport, f"{url}/models{'?' * bool(query)}{query}", headers)
        items = _items(page)
        entries |= {item["id"]: item for item in items}
        if (following := _cursor(endpoint, page, items)) in ({}, cursor):
            return [each for each in entries.values() if _can_chat(each)]
        cursor = following
    raise ProviderError(f"{endpoint.vendor.name}'s list of models does not end")


def _beside_chat(endpoint: Endpoint) -> tuple[str, dict[str, str]]:
    """The protocol knows where its routes are and how to present the key, so ask it."""
    route = _CHAT_ROUTES.get(endpoint.api, "/chat")
    request = Request("", [UserMessage([TextBlock(".")], 0)])
    call = wire_of(endpoint.api).call(msgspec.structs.replace(endpoint, model="m"), request)
    return call.url.rpartition(route)[0], call.headers


async def _get(endpoint: Endpoint, transport: Transport, url: str, headers: dict[str, str]) -> Any:
    async with transport.request(url, headers) as response:
        body = await response.read(MAX_PAGE)
    if response.status >= 300:
        raise from_response(endpoint, response.status, response.headers, body)
    try:
        return loads(body)
    except ValueError:
        raise ProviderError(
            f"{endpoint.vendor.name}'s list of models is not JSON; check --base-url"
        ) from None


def _items(page: Any) -> list[Json]:
    listed = (page.get("data") or page.get("models") or []) if isinstance(page, dict) else page
    try:
        items = msgspec.convert(listed, list[Json])
    except msgspec.ValidationError as error:
        raise ProviderError(f"the list of models has an unknown form: {error}") from None
    names = [
        item.get("id") or item.get("model") or str(item.get("name", "")).removeprefix("models/")
        for item in items
    ]
    return [item | {"id": str(name)} for item, name in zip(items, names, strict=True) if name]


def _cursor(endpoint: Endpoint, page: Any, items: list[Json]) -> Json:
    if not isinstance(page, dict):
        return {}
    if token := page.get("nextPageToken"):
        return {"pageToken": token}
    if page.get("has_more") and items:
        key = "after_id" if endpoint.api == "anthropic" else "after"
        return {key: page.get("last_id") or items[-1]["id"]}
    return {}


def _can_chat(entry: Json) -> bool:
    return "generateContent" in entry.get("supportedGenerationMethods", ["generateContent"])


def _described(provider: str, entry: Json) -> Json:
    model = entry["id"]
    window = next(
        (entry[key] for key in _WINDOW_KEYS if isinstance(entry.get(key), int) and entry[key]), None
    )
    known = {"window": window or prices.window_of(provider, model)}
    if rates := _listed_rates(entry) or _published_rates(prices.price_of(provider, model)):
        known |= {"input_price": round(rates[0], 6), "output_price": round(rates[1], 6)}
    return {"id": model, "provider": provider} | given(known)


def _listed_rates(entry: Json) -> tuple[float, float] | None:
    """OpenRouter lists dollars a token, as strings, and -1 where the price varies."""
    with suppress(KeyError, TypeError, ValueError):
        rates = float(entry["pricing"]["prompt"]) * 1e6, float(entry["pricing"]["completion"]) * 1e6
        return rates if min(rates) >= 0 else None
    return None


def _published_rates(price: Callable[[Usage], float] | None) -> tuple[float, float] | None:
    # Few tokens, to stay in the first tier of a tiered price.
    return (price(Usage.of(input=1000)) * 1000, price(Usage.of(output=1000)) * 1000) if price else None
