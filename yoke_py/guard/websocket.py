"""A short WebSocket conversation over libcurl."""

import asyncio
import select
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import TypeVar

import pycurl

from yoke_py.errors import ToolError
from yoke_py.guard.download import MAX_BODY, TIMEOUT
from yoke_py.guard.urls import Target

T = TypeVar("T")


async def converse(curl: pycurl.Curl, target: Target, messages: Sequence[str], replies: int) -> list[str]:
    """Closes the handle. There are fewer replies if the server closes first."""
    curl.setopt(pycurl.URL, f"ws{target.url.removeprefix('http')}")
    curl.setopt(pycurl.PROTOCOLS, pycurl.PROTO_ALL)  # The mask has no bit for ws; the scheme is ours.
    curl.setopt(pycurl.HTTPPROXYTUNNEL, 1)
    curl.setopt(pycurl.CONNECT_ONLY, 2)
    # In a thread, because a handle loses such a connection when the event loop's pool lets go of it.
    conversation = _Conversation(curl)
    try:
        async with asyncio.timeout(TIMEOUT):
            return await asyncio.to_thread(conversation.run, messages, replies)
    except TimeoutError:
        raise ToolError(f"{target.host} did not reply within {TIMEOUT} s.") from None
    except pycurl.error as error:
        raise ToolError(f"{target.host}: {error.args[-1]}") from None
    finally:
        conversation.abandoned.set()


class _Conversation:
    def __init__(self, curl: pycurl.Curl) -> None:
        self.abandoned = threading.Event()
        self._curl, self._room = curl, MAX_BODY
        curl.setopt(pycurl.NOPROGRESS, 0)
        curl.setopt(pycurl.XFERINFOFUNCTION, lambda *_: int(self.abandoned.is_set()))
        curl.setopt(pycurl.WRITEFUNCTION, len)

    def run(self, messages: Sequence[str], replies: int) -> list[str]:
        with closing(self._curl):
            self._curl.perform()
            for message in messages:
                self._send(message.encode())
            received: list[str] = []
            while len(received) < replies and (reply := self._receive()) is not None:
                received.append(reply)
            with suppress(OSError, pycurl.error):
                self._curl.ws_close(1000)
            return received

    def _send(self, data: bytes) -> None:
        def send() -> int:
            return self._curl.ws_send(data, pycurl.WS_TEXT)

        while data := data[self._when_ready(send, select.POLLOUT) :]:
            pass

    def _receive(self) -> str | None:
        message = bytearray()
        while True:
            data, frame = self._when_ready(lambda: self._curl.ws_recv(2**16), select.POLLIN)
            if frame.flags & pycurl.WS_CLOSE:
                return None
            if frame.flags & (pycurl.WS_PING | pycurl.WS_PONG):
                continue
            self._room -= len(data)
            if self._room < 0:
                raise ToolError(f"The replies are over {MAX_BODY >> 20} MiB.")
            message += data
            if not (frame.bytesleft or frame.flags & pycurl.WS_CONT):
                return message.decode(errors="replace")

    def _when_ready(self, attempt: Callable[[], T], event: int) -> T:
        while not self.abandoned.is_set():
            with suppress(BlockingIOError):
                return attempt()
            waiting = select.poll()
            waiting.register(self._curl.getinfo(pycurl.ACTIVESOCKET), event)
            waiting.poll(100)
        raise ToolError("Nobody waits for the reply any more.")
