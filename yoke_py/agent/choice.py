"""Which model: the first that a flag, a definition, a variable, the session or a file names."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from yoke_py.agent.endpoints import ENDPOINT_OPTIONS, endpoint_of, overrides
from yoke_py.agent.vendors import implied, key_of, split, vendor_named, vendors
from yoke_py.errors import UsageError, YokerError
from yoke_py.http import Transport
from yoke_py.providers.endpoint import Endpoint
from yoke_py.providers.table import BY_API, VENDORS, Vendor
from yoke_py.settings.options import Settings
from yoke_py.settings.values import nearest
from yoke_py.stream.messages import AssistantMessage, Said
from yoke_py.turn.history import YOKE_PROVIDERS

NO_MODEL = """no model is named, and none was found. Do one of these:
  set a key, such as ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY
  start Ollama, and pull a model: yoker models --pull NAME
  try a small local model with -m embedded"""


class Wish(Struct, frozen=True):
    """What one source says. `reply` is set when the source is the session."""

    provider: str | None
    model: str | None
    reply: AssistantMessage | None = None


class Choice(Struct, frozen=True):
    endpoint: Endpoint
    from_session: bool


def named_vendor(settings: Settings) -> Vendor | None:
    """The provider that the user names, by itself, by its model or by an endpoint."""
    return _vendor_for(_decided(_written(settings, "flag", "variable", "file"), settings).provider, settings)


def switch(settings: Settings, current: Vendor | None, model: str) -> dict[str, Any]:
    """The options that put another model in place. An endpoint or a key stays with its own provider."""
    provider, model = split(model, settings)
    # At a server of one's own, a name such as gpt-oss is no wish to leave it.
    provider = provider or (None if settings.base_url else implied(model, settings))
    vendor = vendor_named(provider, settings) if provider else current
    options = {"provider": vendor and vendor.name, "model": model}
    if vendor == current:
        return options
    given = [name for name in ENDPOINT_OPTIONS if (at := settings.layer_of(name)) and at.kind != "file"]
    return options | dict.fromkeys(given)


async def choose(
    settings: Settings,
    defined: str | None,
    said: Sequence[Said],
    transport: Transport,
    notice: Callable[[str], None],
) -> Choice:
    """`defined` is the model of the agent definition, if any."""
    wish, picked = _decided(list(_wishes(settings, defined, said)), settings), ""
    model, reply = wish.model, wish.reply
    if named := _vendor_for(wish.provider, settings):
        vendor = named
    elif keyed := [v for v in vendors(settings).values() if v.default_model and _has_own_key(v, settings)]:
        vendor, picked = keyed[0], f"a key for {keyed[0].name} is set"
    else:
        vendor, picked = VENDORS["ollama"], "Ollama is running"
    endpoint = endpoint_of(vendor, settings, model or "", reply)
    url, _, key_env = overrides(vendor, settings, reply)
    # A job, a definition or a session may pick the provider. None of them says where a key goes.
    if bool(url) != bool(key_env) and vendor != named_vendor(settings):
        if key_env:
            raise UsageError(f"--key-env is not for {vendor.name} unless you name it, with --provider")
        if endpoint.key and not reply:
            notice(f"the key for {vendor.name} is not sent to --base-url; name one with --key-env")
            endpoint = replace(endpoint, key=None)
    if not model:
        endpoint = replace(endpoint, model=await _default_model(endpoint, transport, bool(picked)))
    if picked:
        notice(f"using {vendor.name}/{endpoint.model}, as {picked}; choose another with -m")
    return Choice(endpoint, reply is not None)


def _vendor_for(provider: str | None, settings: Settings) -> Vendor | None:
    name = provider or (settings.base_url and BY_API.get(settings.api or "", "openai"))
    return vendor_named(name, settings) if name else None


def _wishes(settings: Settings, defined: str | None, said: Sequence[Said]) -> Iterator[Wish]:
    yield from (*_written(settings, "flag", "job"), Wish(None, defined), *_written(settings, "variable"))
    for message in reversed(said):
        if isinstance(message, AssistantMessage) and message.model:
            yield Wish(YOKE_PROVIDERS.get(message.provider, message.provider) or None, message.model, message)
            break
    yield from _written(settings, "file")


def _written(settings: Settings, *kinds: str) -> list[Wish]:
    layers = [layer.values for layer in settings.layers if layer.kind in kinds]
    return [Wish(values.get("provider"), values.get("model")) for values in layers]


def _decided(wishes: list[Wish], settings: Settings) -> Wish:
    """The first model that does not belong to another provider than a stronger source has named."""
    fixed = None
    for rank, wish in enumerate(wishes):
        provider, model, reply = wish.provider, wish.model, wish.reply
        if reply and provider and provider not in vendors(settings) and not fixed:
            raise UsageError(f"the session's provider, {provider}, is not known here; name a model with -m")
        provider = provider and (provider if reply else vendor_named(provider, settings).name)
        if not model:
            fixed = fixed or provider
            continue
        if not provider:
            provider, model = split(model, settings)
        weaker = next((w.provider for w in wishes[rank + 1 :] if w.provider and not w.reply), None)
        provider = provider or (not fixed and weaker) or implied(model, settings)
        if fixed and provider and provider != fixed:
            continue
        if not (fixed or provider or settings.base_url):
            head = nearest(model.partition("/")[0], vendors(settings)) if "/" in model else ""
            raise UsageError(f"which provider has {model}? Use -m PROVIDER/{model}, or --base-url{head}")
        return Wish(fixed or provider, model, reply)
    return Wish(fixed, None)


def _has_own_key(vendor: Vendor, settings: Settings) -> bool:
    return not (vendor.general_key or vendor.key_optional) and bool(key_of(vendor, settings))


async def _default_model(endpoint: Endpoint, transport: Transport, guessing: bool) -> str:
    vendor = endpoint.vendor
    if vendor.default_model and (guessing or not endpoint.custom):
        return vendor.default_model
    from yoke_py.providers.listing import loaded_model

    try:
        model = await loaded_model(endpoint, transport)
    except YokerError:
        if not guessing:
            raise
        model = None
    if not model:
        raise UsageError(NO_MODEL if guessing else f"name a model: -m {vendor.name}/MODEL", code="no_model")
    return model
