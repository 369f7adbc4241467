"""A model's price: the configured one, or else the published one."""

from yoke_py.providers.prices import price_of
from yoke_py.settings.options import Settings
from yoke_py.stream.messages import Usage
from yoke_py.turn.limits import Price


def price(settings: Settings, provider: str, model: str) -> Price | None:
    entry = settings.price_entry(provider, model)
    if not entry:
        return price_of(provider, model)
    read, write = (entry.input if rate is None else rate for rate in (entry.cache_read, entry.cache_write))

    def configured(usage: Usage) -> float:
        cached = usage.cache_read * read + usage.cache_write * write
        return (usage.input * entry.input + usage.output * entry.output + cached) / 1e6

    return configured
