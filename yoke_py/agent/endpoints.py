"""At which address a provider is reached, over which protocol, and with which key."""

import os
from typing import Any, get_args

from yoke_py.agent.vendors import entry_of, implied, key_of, split, vendor_named
from yoke_py.errors import UsageError
from yoke_py.provider.request import Api
from yoke_py.providers.endpoint import Endpoint, public_url
from yoke_py.providers.table import BY_API, VENDORS, Vendor
from yoke_py.settings.options import Settings
from yoke_py.stream.messages import AssistantMessage

ENDPOINT_OPTIONS = ("base_url", "api", "key_env")


def endpoint_of(
    vendor: Vendor, settings: Settings, model: str = "", reply: AssistantMessage | None = None
) -> Endpoint:
    """Raises UsageError for a missing key, and where a session would move to another host unasked."""
    entry = entry_of(vendor, settings)
    held_at = reply.noted("base_url") if reply else None
    named_url, api, key_env = overrides(vendor, settings, reply)
    url = _checked(named_url or _from_variable(vendor) or entry.base_url or vendor.base_url, vendor)
    if held_at and not named_url and held_at != public_url(url):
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
    key = os.environ.get(key_env, "").strip() if key_env else key_of(vendor, settings)
    variable = key_env or entry.key_env or vendor.key_env
    required = key_env or entry.key_env or not (custom or vendor.key_optional)
    if required and not key and not settings.dry_run:
        raise UsageError(f"{vendor.name} needs a key: set {variable}, or run yoker init", code="missing_key")
    window = settings.context_window or entry.context_window
    return Endpoint(vendor, model, api, url, key or None, variable, custom, window, entry.params)


def overrides(vendor: Vendor, settings: Settings, reply: AssistantMessage | None) -> tuple[Any, Any, Any]:
    """`base_url`, `api` and `key_env`. Those in a file go with that file's model, not with any other."""

    def applies(name: str) -> bool:
        layer = settings.layer_of(name)
        if not layer or layer.kind != "file":
            return True
        provider, model, url = (layer.values.get(each) for each in ("provider", "model", "base_url"))
        if reply and url:
            return bool(reply.noted("base_url") == public_url(url.rstrip("/")))
        if model and not provider:
            provider = split(model, settings)[0] or implied(model, settings)
        own = provider or (model and BY_API.get(layer.values.get("api", ""), "openai"))
        return not own or vendor_named(own, settings) == vendor

    if vendor.name == "embedded":
        return None, None, None
    url, api, key_env = (getattr(settings, n) if applies(n) else None for n in ENDPOINT_OPTIONS)
    return url, api, key_env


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
