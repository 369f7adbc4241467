"""The one transport: libcurl on the event loop, streaming, with connections kept for reuse."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import pycurl

from yoke_py.errors import ProviderError, Unavailable, UsageError, YokerError
from yoke_py.version import __version__

CONNECT_TIMEOUT = 15
IDLE_TIMEOUT = 60.0
_HIGH_WATER = 2**20
_UNTRUSTED = (pycurl.E_PEER_FAILED_VERIFICATION, pycurl.E_SSL_CACERT_BADFILE)
_BAD_URL = (pycurl.E_URL_MALFORMAT, pycurl.E_UNSUPPORTED_PROTOCOL)


class Response:
    """Iterate it for the body: each item is all that has arrived since the last."""

    def __init__(self, curl: pycurl.Curl, url: str, idle_timeout: float) -> None:
        self.status = 0
        self.headers: dict[str, str] = {}
        self._curl, self._url, self._idle_timeout = curl, url, idle_timeout
        self._chunks: list[bytes] = []
        self._held = 0
        self._paused = self._ended = False
        self._failure: BaseException | None = None
        self._news = asyncio.Event()
        curl.setopt(pycurl.HEADERFUNCTION, self._on_header)
        curl.setopt(pycurl.WRITEFUNCTION, self._on_body)

    def __aiter__(self) -> "Response":
        return self

    async def __anext__(self) -> bytes:
        await self._wait()
        if not self._chunks:
            raise StopAsyncIteration
        data, self._chunks, self._held = b"".join(self._chunks), [], 0
        if self._paused and not self._ended:
            self._paused = False
            self._curl.pause(pycurl.PAUSE_CONT)
        return data

    async def read(self, limit: int) -> bytes:
        """The body, or its first `limit` bytes."""
        body = bytearray()
        async for chunk in self:
            body += chunk
            if len(body) >= limit:
                break
        return bytes(body[:limit])

    async def _wait(self) -> None:
        while not (self._chunks or self._ended):
            self._news.clear()
            try:
                async with asyncio.timeout(self._idle_timeout):
                    await self._news.wait()
            except TimeoutError:
                message = f"{_host(self._url)} sent nothing for {self._idle_timeout:g} s"
                raise Unavailable(message, code="timeout") from None
        if self._failure and not self._chunks:
            raise _explained(self._failure, self._url)

    def _on_header(self, line: bytes) -> None:
        name, _, value = line.decode("latin-1").partition(":")
        if name.startswith("HTTP/"):  # A proxy's answer and a 100 come before the real one.
            self.status, self.headers = int(name.split()[1]), {}
        elif value:
            self.headers[name.lower()] = value.strip()

    def _on_body(self, chunk: bytes) -> int | None:
        if self._held > _HIGH_WATER:
            self._paused = True
            return pycurl.WRITEFUNC_PAUSE
        if not self._chunks:
            self._news.set()
        self._chunks.append(chunk)
        self._held += len(chunk)
        return None

    def _on_end(self, transfer: "asyncio.Future[pycurl.Curl]") -> None:
        self._ended = True
        self._failure = None if transfer.cancelled() else transfer.exception()
        self._news.set()


class Transport:
    """Never follows a redirect, which would carry the key along. libcurl reads the proxy variables."""

    def __init__(self) -> None:
        self._multi: pycurl.AsyncCurlMulti | None = None

    @asynccontextmanager
    async def request(
        self,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None = None,
        *,
        idle_timeout: float = IDLE_TIMEOUT,
        options: Mapping[int, Any] | None = None,
    ) -> AsyncIterator[Response]:
        """GET, or with a body POST. The connection is reused only if the response is read to its end."""
        curl = handle(url, headers)
        if body is not None:
            curl.setopt(pycurl.POSTFIELDS, body)
        for option, value in (options or {}).items():
            curl.setopt(option, value)
        response = Response(curl, url, idle_timeout)
        multi = self._multi = self._multi or pycurl.AsyncCurlMulti()
        transfer = multi.add_handle(curl)
        transfer.add_done_callback(response._on_end)
        try:
            await response._wait()
            yield response
        finally:
            if not transfer.done():
                multi.remove_handle(curl)
            curl.close()

    async def aclose(self) -> None:
        multi, self._multi = self._multi, None
        if multi:
            await multi.aclose()


def handle(url: str, headers: Mapping[str, str]) -> pycurl.Curl:
    """A libcurl handle with the settings that every request shares."""
    if any(char in value for value in headers.values() for char in "\r\n\0"):
        raise UsageError("a key or header holds a line break")
    curl = pycurl.Curl()
    curl.setopt(pycurl.URL, url.encode())
    curl.setopt(pycurl.PROTOCOLS, pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS)
    # Without the empty Expect, a body over 1 MB waits a second for a 100 that few servers send.
    curl.setopt(pycurl.HTTPHEADER, [b"Expect:", *(f"{k}: {v}".encode() for k, v in headers.items())])
    curl.setopt(pycurl.USERAGENT, f"yoker/{__version__}")
    curl.setopt(pycurl.ACCEPT_ENCODING, "")
    curl.setopt(pycurl.CONNECTTIMEOUT, CONNECT_TIMEOUT)
    curl.setopt(pycurl.TCP_KEEPALIVE, 1)
    curl.setopt(pycurl.NOSIGNAL, 1)
    curl.setopt(pycurl.BUFFERSIZE, 2**18)
    if url.startswith("http://") and _host(url).rsplit(":", 1)[0] in ("localhost", "127.0.0.1", "[::1]"):
        curl.setopt(pycurl.PROXY, "")  # A proxy's own loopback is not where the local server is.
    if bundle := os.environ.get("SSL_CERT_FILE"):  # libcurl itself ignores this variable.
        curl.setopt(pycurl.CAINFO, os.fsencode(bundle))
        curl.setopt(pycurl.PROXY_CAINFO, os.fsencode(bundle))
    return curl


def _explained(failure: BaseException, url: str) -> YokerError:
    number, detail = failure.args[0], failure.args[-1]
    if number in _UNTRUSTED:
        advice = "if you trust it, name its authority's certificate in SSL_CERT_FILE"
        return ProviderError(f"cannot verify {_host(url)}: {detail}; {advice}", code="certificate")
    if number in _BAD_URL:
        return ProviderError(f"cannot use the URL of {_host(url)}: {detail}", code="url")
    unreachable = number in (pycurl.E_COULDNT_CONNECT, pycurl.E_COULDNT_RESOLVE_HOST)
    return Unavailable(f"{_host(url)}: {detail}", code="unreachable" if unreachable else "network")


def _host(url: str) -> str:
    return url.partition("://")[2].partition("/")[0].rpartition("@")[2]
