"""The providers that these settings know, and what a model's name says of them."""

import os

from yoke_py.errors import UsageError
from yoke_py.providers.table import ALIASES, BY_API, VENDORS, Vendor
from yoke_py.settings.options import ProviderEntry, Settings
from yoke_py.settings.values import nearest


def vendors(settings: Settings) -> dict[str, Vendor]:
    return VENDORS | {
        name: Vendor(name, entry.api or "openai-chat", "", entry.key_env, key_optional=True)
        for name, entry in settings.providers.items()
        if ALIASES.get(name, name) not in VENDORS
    }


def vendor_named(name: str, settings: Settings) -> Vendor:
    known = vendors(settings)
    if vendor := known.get(name) or known.get(ALIASES.get(name.lower(), name.lower())):
        return vendor
    raise UsageError(f"no provider is named {name}{nearest(name, known) or '; yoker --help lists them'}")


def split(model: str, settings: Settings) -> tuple[str | None, str]:
    """The provider at the head of a model's name, if there is one, and the rest."""
    head, slash, rest = model.partition("/")
    name = ALIASES.get(head, head)
    return (name, rest) if name in vendors(settings) and (slash or name == "embedded") else (None, model)


def implied(model: str, settings: Settings) -> str | None:
    if settings.api:
        return None if settings.base_url else BY_API.get(settings.api, "openai")
    if ":" in model and not model.startswith("ft:"):
        return "ollama"
    bare = model.removeprefix("ft:")
    return next((vendor.name for vendor in VENDORS.values() if bare.startswith(vendor.prefixes)), None)


def entry_of(vendor: Vendor, settings: Settings) -> ProviderEntry:
    entries = {ALIASES.get(name, name): entry for name, entry in settings.providers.items()}
    return entries.get(vendor.name) or ProviderEntry()


def key_of(vendor: Vendor, settings: Settings) -> str | None:
    entry = entry_of(vendor, settings)
    variable = entry.key_env or vendor.key_env
    # A key in the environment wins over a stored one, as variables do over files.
    return (variable and os.environ.get(variable, "").strip()) or entry.api_key
