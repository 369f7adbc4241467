"""A provider over HTTP: all that the wire protocols share."""

import asyncio
import logging
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from yoke_py.errors import ProviderError, Unavailable
from yoke_py.http import Response, Transport
from yoke_py.provider.draft import Draft
from yoke_py.provider.request import Identity, Request
from yoke_py.providers.endpoint import Call, Endpoint, Events, public_url, wire_of
from yoke_py.providers.events import Framer, cut_short
from yoke_py.stream.messages import ImageBlock, Json, Said, TextBlock, UserMessage

log = logging.getLogger("yoke_py.requests")
MAX_ERROR_BODY = 2**16
MAX_REPLY = 2**30
DRAIN_TIMEOUT = 2.0
_STREAM_STARTS = (b"data:", b"event:", b":")


class Remote:
    def __init__(self, endpoint: Endpoint, transport: Transport, idle_timeout: float) -> None:
        self.endpoint = endpoint
        self._transport, self._idle_timeout = transport, idle_timeout
        self._wire = wire_of(endpoint.api)
        self._takes_images = True
        self.identity = Identity(
            provider=endpoint.vendor.name,
            model=endpoint.model,
            api=endpoint.api,
            custom_url=endpoint.custom_url,
            call_id=self._wire.call_id(endpoint),
        )

    def searches(self, beside_tools: bool) -> bool:
        return self._wire.searches(self.endpoint, beside_tools)

    def describe(self, request: Request) -> tuple[str, Json]:
        call = self._call(request)
        return public_url(call.url), call.body

    async def reply(self, request: Request, draft: Draft) -> None:
        sent = request if self._takes_images else _without_images(request)
        try:
            await self._exchange(self._call(sent), draft)
        except ProviderError as error:
            if error.code != "images_unsupported" or draft.parts or _without_images(sent) == sent:
                raise
            self._takes_images = False
            draft.warn(error.code, "this model takes no images; going on without those in the session")
            await self.reply(request, draft)
        except Unavailable as error:
            if error.code != "unreachable":
                raise
            from yoke_py.providers.failures import unreachable

            raise unreachable(self.endpoint, error) from None

    async def _exchange(self, call: Call, draft: Draft) -> None:
        url, data = call.url, msgspec.json.encode(call.body)
        headers = call.headers | {"Content-Type": "application/json"}
        log.debug("POST %s (%d bytes)", public_url(url), len(data))
        async with self._transport.request(url, headers, data, idle_timeout=self._idle_timeout) as response:
            log.debug("status %d", response.status)
            if response.status >= 300:
                from yoke_py.providers.failures import from_response

                refusal = b""
                with suppress(Unavailable):
                    refusal = await response.read(MAX_ERROR_BODY)
                raise from_response(self.endpoint, response.status, response.headers, refusal)
            start = await _read(response, self._wire.Reader(self.endpoint, draft), draft)
        if draft.finish is not None:
            return
        if start.startswith(_STREAM_STARTS) or draft.parts or not start:
            raise cut_short()
        from yoke_py.providers.failures import not_a_stream

        raise not_a_stream(self.endpoint, start)

    def _call(self, request: Request) -> Call:
        call = self._wire.call(self.endpoint, request)
        return replace(call, body=with_params(call.body, self.endpoint, request))


async def _read(response: Response, events: Events, draft: Draft) -> bytes:
    """Gives the start of the body, to show if it was no stream."""
    framer, size, start = Framer(), 0, b""
    try:
        # Once the reply is whole, reading on only saves the connection, which is not worth a long wait.
        async with asyncio.timeout(None) as draining:
            async for chunk in response:
                if (size := size + len(chunk)) > MAX_REPLY:
                    raise Unavailable("the reply does not end", code="broken_stream")
                if len(start) < 200:
                    start = (start + chunk[:200]).lstrip()
                # The lines of a page or an array may look like events, and would give part of a reply.
                for payload in () if start.startswith((b"<", b"[")) else framer.feed(chunk):
                    events.feed(payload)
                draft.flush()
                if events.done and draining.when() is None:
                    draining.reschedule(asyncio.get_running_loop().time() + DRAIN_TIMEOUT)
        for payload in framer.end():
            events.feed(payload)
    except (TimeoutError, Unavailable) as error:
        if not events.done or getattr(error, "code", "network") not in ("network", "timeout"):
            raise
    events.end()
    return start


def _without_images(request: Request) -> Request:
    """A prompt that waits for its answer keeps its own, since an answer without them would mislead."""

    def unseen(message: Said) -> Said:
        note = TextBlock("[an image, which this model cannot see]")
        return replace(message, content=[note if isinstance(b, ImageBlock) else b for b in message.content])

    *earlier, last = request.messages
    last = last if isinstance(last, UserMessage) else unseen(last)
    return replace(request, messages=[*map(unseen, earlier), last])


def with_params(body: Json, endpoint: Endpoint, request: Request) -> Json:
    """The user's parameters over ours, and those of this run over those of the provider's entry."""
    return _merged(_merged(body, endpoint.params), request.tuning.params)


def _merged(body: Json, params: Json) -> Json:
    """Objects merge, and null takes a key out."""
    body = dict(body)
    for key, value in params.items():
        if value is None:
            body.pop(key, None)
        else:
            both = isinstance(value, dict) and isinstance(body.get(key), dict)
            body[key] = _merged(body[key], value) if both else value
    return body
