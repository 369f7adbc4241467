"""The models that these settings can reach."""

import asyncio
from typing import NamedTuple

from yoke_py.agent.choice import named_vendor
from yoke_py.agent.endpoints import ENDPOINT_OPTIONS, endpoint_of
from yoke_py.agent.vendors import key_of, vendors
from yoke_py.errors import YokerError
from yoke_py.http import Transport
from yoke_py.providers.listing import list_models
from yoke_py.providers.table import Vendor
from yoke_py.settings.layers import with_options
from yoke_py.settings.options import Settings
from yoke_py.stream.messages import Json


class Listing(NamedTuple):
    models: list[Json]
    problems: list[str]


async def offered(vendor: Vendor, settings: Settings, transport: Transport) -> list[Json]:
    """One provider's, with configured prices over published ones."""
    models = await list_models(endpoint_of(vendor, settings), transport)
    for model in models:
        if entry := settings.price_entry(vendor.name, model["id"]):
            model |= {"input_price": entry.input, "output_price": entry.output}
    return models


async def available(settings: Settings, transport: Transport) -> Listing:
    """Of every provider that is named, configured or has its key set, and of Ollama if it is running."""
    named = named_vendor(settings)
    # An endpoint belongs to the provider that it was given with. No other's key may go there.
    others = with_options(settings, dict.fromkeys(ENDPOINT_OPTIONS))
    problems = []

    async def ask(vendor: Vendor) -> list[Json]:
        asked_for = vendor == named or vendor.name in settings.providers
        if not (
            asked_for or vendor.name == "ollama" or (key_of(vendor, settings) and not vendor.general_key)
        ):
            return []
        try:
            return await offered(vendor, settings if vendor == named else others, transport)
        except YokerError as error:
            if asked_for or vendor.name != "ollama":
                problems.append(f"{vendor.name}: {error}")
            return []

    lists = await asyncio.gather(*map(ask, vendors(settings).values()))
    return Listing([model for models in lists for model in models], problems)
