"""Which model, at which address, with which key."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import replace

from yoke_py.errors import UsageError, YokerError
from yoke_py.http import Transport
from yoke_py.provider.request import Api
from yoke_py.providers.endpoint import Endpoint
from yoke_py.providers.remote import public_url
from yoke_py.providers.table import ALIASES, BY_API, VENDORS, Vendor
from yoke_py.settings.options import ProviderEntry, Settings
from yoke_py.settings.values import nearest
from yoke_py.stream.messages import AssistantMessage, Said
from yoke_py.turn.history import YOKE_PROVIDERS

ENDPOINT_OPTIONS = ("base_url", "api", "key_env")
NO_MODEL = """no model is named, and none was found. Do one of these:
  set a key, such as ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY
  start Ollama, with a model pulled
  try a small local model with -m embedded"""


class Wish(Struct, frozen=True):
    """What one source says. `reply` is set when the source is the session."""

    provider: str | None
    model: str | None
    reply: AssistantMessage | None = None


class Choice(Struct, frozen=True):
    endpoint: Endpoint
    from_session: bool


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


def named_vendor(settings: Settings) -> Vendor | None:
    """The provider that the user names, by itself, by its model or by an endpoint."""
    return _vendor_for(_decided(_written(settings, "flag", "variable", "file"), settings).provider, settings)


def switch(settings: Settings, current: Vendor | None, model: str) -> dict[str, Any]:
    """The options that put another model in place. An endpoint or a key stays with its own provider."""
    provider, model = split(model, settings)
    # At a server of one's own, a name such as gpt-oss is no wish to leave it.
    provider = provider or (None if settings.base_url else _implied(model, settings))
    vendor = vendor_named(provider, settings) if provider else current
    options = {"provider": vendor and vendor.name, "model": model}
    if vendor == current:
        return options
    given = [name for name in ENDPOINT_OPTIONS if (at := settings.layer_of(name)) and at.kind != "file"]
    return options | dict.fromkeys(given)


def key_of(vendor: Vendor, settings: Settings) -> str | None:
    entry = _entry(vendor, settings)
    variable = entry.key_env or vendor.key_env
    # A key in the environment wins over a stored one, as variables do over files.
    return (variable and os.environ.get(variable, "").strip()) or entry.api_key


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
    url, _, key_env = _overrides(vendor, settings, reply)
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


def endpoint_of(
    vendor: Vendor, settings: Settings, model: str = "", reply: AssistantMessage | None = None
) -> Endpoint:
    """Raises UsageError for a missing key, and where a session would move to another host unasked."""
    entry = _entry(vendor, settings)
    held_at = reply.noted("base_url") if reply else None
    named_url, api, key_env = _overrides(vendor, settings, reply)
    url = _checked(named_url or _from_variable(vendor) or entry.base_url or vendor.base_url, vendor)
    if held_at and not named_url and held_at not in (public_url(url), f"{public_url(url)}/v1"):
        raise UsageError(
            f"this session was held at {held_at}; go on there with --base-url, or move it with -m",
            code="session_endpoint",
        )
    custom = url != vendor.base_url
    if (
        not (api or entry.api)
        and reply
        and held_at == public_url(url)
        and reply.noted("api") in get_args(Api)
    ):
        api = reply.noted("api")
    api = api or entry.api or (custom and vendor.api_elsewhere) or vendor.api
    if vendor.name == "ollama" and api.startswith("openai") and not url.endswith("/v1"):
        url = f"{url}/v1"
    key = os.environ.get(key_env, "").strip() if key_env else key_of(vendor, settings)
    variable = key_env or entry.key_env or vendor.key_env
    required = key_env or entry.key_env or not (custom or vendor.key_optional)
    if required and not key and not settings.dry_run:
        raise UsageError(f"{vendor.name} needs a key: set {variable}, or run yoker init", code="missing_key")
    window = settings.context_window or entry.context_window
    return Endpoint(vendor, model, api, url, key or None, variable, custom, window, entry.params)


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
        provider = provider or (not fixed and weaker) or _implied(model, settings)
        if fixed and provider and provider != fixed:
            continue
        if not (fixed or provider or settings.base_url):
            head = nearest(model.partition("/")[0], vendors(settings)) if "/" in model else ""
            raise UsageError(f"which provider has {model}? Use -m PROVIDER/{model}, or --base-url{head}")
        return Wish(fixed or provider, model, reply)
    return Wish(fixed, None)


def split(model: str, settings: Settings) -> tuple[str | None, str]:
    """The provider at the head of a model's name, if there is one, and the rest."""
    head, slash, rest = model.partition("/")
    name = ALIASES.get(head, head)
    return (name, rest) if name in vendors(settings) and (slash or name == "embedded") else (None, model)


def _implied(model: str, settings: Settings) -> str | None:
    if settings.api:
        return None if settings.base_url else BY_API.get(settings.api, "openai")
    if ":" in model and not model.startswith("ft:"):
        return "ollama"
    bare = model.removeprefix("ft:")
    return next((vendor.name for vendor in VENDORS.values() if bare.startswith(vendor.prefixes)), None)


def _overrides(vendor: Vendor, settings: Settings, reply: AssistantMessage | None) -> tuple[Any, Any, Any]:
    """`base_url`, `api` and `key_env`. Those in a file go with that file's model, not with any other."""

    def applies(name: str) -> bool:
        layer = settings.layer_of(name)
        if not layer or layer.kind != "file":
            return True
        provider, model, url = (layer.values.get(each) for each in ("provider", "model", "base_url"))
        if reply and url:
            return bool(reply.noted("base_url") == public_url(url.rstrip("/")))
        if model and not provider:
            provider = split(model, settings)[0] or _implied(model, settings)
        own = provider or (model and BY_API.get(layer.values.get("api", ""), "openai"))
        return not own or vendor_named(own, settings) == vendor

    if vendor.name == "embedded":
        return None, None, None
    url, api, key_env = (getattr(settings, n) if applies(n) else None for n in ENDPOINT_OPTIONS)
    return url, api, key_env


def _entry(vendor: Vendor, settings: Settings) -> ProviderEntry:
    entries = {ALIASES.get(name, name): entry for name, entry in settings.providers.items()}
    return entries.get(vendor.name) or ProviderEntry()


def _has_own_key(vendor: Vendor, settings: Settings) -> bool:
    return not (vendor.general_key or vendor.key_optional) and bool(key_of(vendor, settings))


def _from_variable(vendor: Vendor) -> str | None:
    url = os.environ.get(vendor.url_env, "").strip() if vendor.url_env else ""
    if url and vendor.name == "ollama" and "://" not in url:
        # As Ollama reads it: HOST, HOST:PORT or :PORT. 0.0.0.0 is where it listens, not where it is.
        has_port = url.rpartition(":")[2].isdigit() and ":" in url
        host, _, port = url.rpartition(":") if has_port else (url, "", "11434")
        return f"http://{'127.0.0.1' if host in ('', '0.0.0.0') else host}:{port}"
    return url or None


def _checked(url: str, vendor: Vendor) -> str:
    if not url and vendor.name not in VENDORS:
        raise UsageError(f"[providers.{vendor.name}] needs a base_url")
    if url and not (url.startswith(("http://", "https://")) and url.isprintable() and " " not in url):
        raise UsageError(f"the base URL must begin with http:// or https://, and {url!r} does not")
    return url.rstrip("/")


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
