"""One request to a stranger's server: connected only to a judged address, and read only up to a limit."""

import asyncio
import os
import socket
from collections.abc import Mapping
from contextlib import closing
from typing import NamedTuple

import pycurl

from yoke_py.errors import ToolError
from yoke_py.guard.policy import Policy
from yoke_py.guard.urls import Target, check_address, is_address, is_named
from yoke_py.http import handle

MAX_BODY = 5 * 2**20
TIMEOUT = 120
_PLAIN_PROXIES = ("http_proxy", "ws_proxy", "WS_PROXY", "all_proxy", "ALL_PROXY")


class Download(NamedTuple):
    status: int
    content_type: str
    location: str | None
    body: bytes
    cut: bool


async def pinned(target: Target, headers: Mapping[str, str], policy: Policy) -> pycurl.Curl:
    """A handle that looks nothing up itself, so that a name cannot change its answer once judged."""
    if is_address(target.host) or is_named(target.host, target.port, policy):
        return handle(target.url, headers)
    addresses = await _addresses(target)
    for address in addresses:
        check_address(address, target, policy)
    spelled = [f"[{address}]" if ":" in address else address for address in addresses]
    curl = handle(target.url, headers)
    curl.setopt(pycurl.RESOLVE, [f"{target.host}:{target.port}:{','.join(spelled)}"])
    # A proxy would look the name up again. Under TLS, no inner server has that name's certificate.
    if target.url.startswith("http:") and any(map(os.environ.get, _PLAIN_PROXIES)):
        curl.setopt(pycurl.CONNECT_TO, [f"::{spelled[0]}:"])
    return curl


async def download(curl: pycurl.Curl, host: str) -> Download:
    """Closes the handle. Each request has a pool of its own, so it inherits no connection."""
    body = bytearray()

    # Ending the transfer here stops the decompressor too. A paused one goes on filling libcurl's buffer.
    def keep(chunk: bytes) -> int:
        body.extend(chunk)
        return len(chunk) if len(body) <= MAX_BODY else 0

    with closing(curl):
        curl.setopt(pycurl.WRITEFUNCTION, keep)
        curl.setopt(pycurl.TIMEOUT, TIMEOUT)
        try:
            async with pycurl.AsyncCurlMulti() as multi:
                await multi.perform(curl)
        except pycurl.error as error:
            if len(body) <= MAX_BODY:
                raise ToolError(f"{host}: {error.args[-1]}") from None
        content_type, location = (
            (curl.getinfo_raw(each) or b"").decode(errors="replace")
            for each in (pycurl.CONTENT_TYPE, pycurl.REDIRECT_URL)
        )
        status = curl.getinfo(pycurl.RESPONSE_CODE)
    return Download(status, content_type, location or None, bytes(body[:MAX_BODY]), len(body) > MAX_BODY)


async def _addresses(target: Target) -> list[str]:
    loop = asyncio.get_running_loop()
    try:
        found = await loop.getaddrinfo(target.host, target.port, type=socket.SOCK_STREAM)
    except OSError as error:
        raise ToolError(
            f"{target.host} cannot be looked up: {error.strerror}."
            f" If only a proxy can find it, it needs --allow-host {target.host}."
        ) from None
    return list(dict.fromkeys(str(each[4][0]) for each in found))
