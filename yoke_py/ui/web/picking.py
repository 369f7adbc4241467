"""The one setting that the page may change: the model."""

from yoke_py.agent.choice import named_vendor, vendors
from yoke_py.errors import UsageError
from yoke_py.providers.table import ALIASES
from yoke_py.settings.layers import with_options
from yoke_py.settings.options import Settings

_DEFAULT_EMBEDDED = ("embedded", "embedded/", "embedded/default")


def named_model(settings: Settings) -> str | None:
    """The settings' own model, as the picker writes one."""
    vendor, model = named_vendor(settings), settings.model
    if not (vendor and model):
        return None
    layer = settings.layer_of("model")
    whole = bool(layer and "provider" in layer.values)
    return model if _names_provider(model, settings) and not whole else f"{vendor.name}/{model}"


def on_model(settings: Settings, model: str) -> Settings:
    if model == named_model(settings):
        return with_options(settings, {"model": model})
    if "://" in model or not model.isprintable():  # LiteLLM reads an endpoint out of some names.
        raise UsageError("that is no model's name; an endpoint is given when yoker serve starts")
    own = named_vendor(settings)
    if own and settings.base_url and not _names_provider(model, settings):
        model = f"{own.name}/{model}"
    picked = with_options(settings, {"model": model})
    vendor = named_vendor(picked)
    if vendor and vendor.name == "embedded" and model not in _DEFAULT_EMBEDDED:
        raise UsageError(
            "the page cannot name a model file or a download; start yoker serve with -m for that"
        )
    # An endpoint belongs to the provider that it was given with. No other's key may go there.
    return picked if vendor == own else with_options(picked, dict.fromkeys(("base_url", "api", "key_env")))


def _names_provider(model: str, settings: Settings) -> bool:
    head, slash, _ = model.partition("/")
    return ALIASES.get(head, head) in vendors(settings) and bool(slash or head == "embedded")
