"""The one setting that the page may change: the model."""

from yoke_py.agent.choice import named_vendor, switch
from yoke_py.agent.vendors import split
from yoke_py.errors import UsageError
from yoke_py.settings.layers import with_options
from yoke_py.settings.options import Settings


def named_model(settings: Settings) -> str | None:
    """The settings' own model, as the picker writes one."""
    vendor, model = named_vendor(settings), settings.model
    if not (vendor and model):
        return None
    layer = settings.layer_of("model")
    whole = bool(layer and "provider" in layer.values)
    return model if split(model, settings)[0] and not whole else f"{vendor.name}/{model}"


def on_model(settings: Settings, model: str) -> Settings:
    if model == named_model(settings):
        return with_options(settings, {"model": model})
    if "://" in model or not model.isprintable():  # LiteLLM reads an endpoint out of some names.
        raise UsageError("that is no model's name; an endpoint is given when yoker serve starts")
    options = switch(settings, named_vendor(settings), model)
    if options["provider"] == "embedded" and options["model"] not in ("", "default"):
        raise UsageError(
            "the page cannot name a model file or a download; start yoker serve with -m for that"
        )
    return with_options(settings, options)
