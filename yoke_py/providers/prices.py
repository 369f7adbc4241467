"""Prices and windows, from the table that genai-prices ships. It is slow to import, and never fetched."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from yoke_py.stream.messages import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_THEIR_NAMES = {"gemini": "google", "xai": "x-ai", "moonshot": "moonshotai"}
_LOCAL = ("ollama", "local", "embedded")


def window_of(provider: str, model: str) -> int | None:
    found = _find(provider, model)
    return found[1].context_window if found else None


def price_of(provider: str, model: str) -> Callable[[Usage], float] | None:
    """US dollars for one call's usage, if the price is known."""
    if not (found := _find(provider, model)):
        return None
    import genai_prices

    def price(usage: Usage) -> float:
        theirs: Any = genai_prices.Usage(
            input_tokens=usage.input + usage.cache_read + usage.cache_write,
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
        )
        return float(found[1].calc_price(theirs, found[0]).total_price)

    # An entry with no figures in it says nothing about the price.
    return price if price(Usage.of(1000, 1000)) or model.endswith(":free") else None


@cache
def _find(provider: str, model: str) -> "tuple[Provider, ModelInfo] | None":
    if provider in _LOCAL or not model:
        return None
    from genai_prices.data_snapshot import get_snapshot

    with suppress(LookupError):
        return get_snapshot().find_provider_model(model, None, _THEIR_NAMES.get(provider, provider), None)
    return None
