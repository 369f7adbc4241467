"""From an endpoint to something that can be asked."""

from msgspec.structs import replace

from yoke_py.http import Transport
from yoke_py.provider.request import Provider
from yoke_py.providers.endpoint import Endpoint
from yoke_py.providers.remote import Remote
from yoke_py.tool.threads import in_thread


async def started(endpoint: Endpoint, *, download: bool) -> Endpoint:
    """An embedded model has no address until it runs."""
    if endpoint.vendor.name != "embedded":
        return endpoint
    from yoke_py.providers.embedded import serve

    served = await in_thread(lambda: serve(endpoint.model, download=download, window=endpoint.window))
    return replace(endpoint, base_url=served.base_url, key=served.key, window=served.window)


def connect(endpoint: Endpoint, transport: Transport, idle_timeout: float) -> Provider:
    if endpoint.vendor.name == "litellm":
        from yoke_py.providers.litellm import LiteLLM

        return LiteLLM(endpoint, idle_timeout)
    return Remote(endpoint, transport, idle_timeout)
