"""The adapters without the command around them, for tests that need thousands of cases."""

import asyncio
import json
from contextlib import asynccontextmanager

import msgspec

from tests.fakes import Received
from tests.fakes.rules import Rules
from tests.fakes.server import events_of
from yoke_py.errors import YokerError
from yoke_py.provider.draft import Draft
from yoke_py.provider.request import Request, Tuning
from yoke_py.providers.endpoint import Endpoint
from yoke_py.providers.remote import Remote
from yoke_py.providers.table import BY_API, VENDORS
from yoke_py.stream.messages import AssistantMessage, TextBlock, UserMessage
from yoke_py.tool.function import Tool
from yoke_py.turn import history

LOOK = Tool("look", "Looks.", {"type": "object", "properties": {}}, dict, None)


class Canned:
    """A transport that gives exactly these chunks, which a socket would join as it pleases."""

    def __init__(self, chunks=(), status=200):
        self.chunks, self.status, self.headers = chunks, status, {}

    @asynccontextmanager
    async def request(self, url, headers, body, idle_timeout):
        self.sent = "/" + url.split("/", 3)[3], {k.lower(): v for k, v in headers.items()}, body
        yield self

    async def __aiter__(self):
        for chunk in self.chunks:
            yield chunk

    async def read(self, limit):
        return b"".join(self.chunks)[:limit]


def user(text):
    return UserMessage([TextBlock(text)], 0)


def sse(*events):
    return b"".join(b"data: %b\n\n" % json.dumps(event).encode() for event in events)


class Target:
    def __init__(self, api, model="mock", vendor=None):
        row = VENDORS[vendor or BY_API.get(api, "openai")]
        base = "http://fake.invalid" + "/v1" * api.startswith("openai")
        self.endpoint = Endpoint(row, model, api, base, key="secret", key_env="THE_KEY")
        self.rules = Rules(vendor)

    def __repr__(self):
        return f"{self.endpoint.api}-{self.endpoint.vendor.name}-{self.endpoint.model}"

    def request(self, said, tools=True, web_search=False, state=True, system="Be brief.", **tuning):
        """What a server would receive."""
        transport = Canned()
        remote = Remote(self.endpoint, transport, 1)
        messages = history.History(remote.identity, tools, state).prepare(list(said))
        _run(remote, Request(system, messages, [LOOK] * tools, web_search, Tuning(**tuning)))
        return Received(self.endpoint.api, *transport.sent)

    def accepted(self, said, **options):
        request = self.request(said, **options)
        request.validate(self.rules)
        return request.body

    def read(self, *chunks, status=200):
        """The assistant message as a session would hold it, the draft, and the error if there was one."""
        draft, error = _run(Remote(self.endpoint, Canned(chunks, status), 1), Request("", [user("hi")]))
        reason = "error" if error else "length" if draft.finish == "length" else "stop"
        who, metadata = self.endpoint, {"api": self.endpoint.api} | draft.metadata()
        reply = AssistantMessage(
            draft.blocks(), reason, who.model, who.vendor.name, draft.usage, 0, None, metadata
        )
        return msgspec.json.decode(reply.line, type=AssistantMessage), draft, error

    def answer(self, said, reply, **options):
        """The message that the fake provider's rendering of `reply` leaves in a session."""
        request = self.request(said, **options)
        request.validate(self.rules)
        return self.read(*events_of(reply, request, self.rules))[0]


def _run(remote, request):
    draft = Draft(lambda *lines: None)
    try:
        asyncio.run(remote.reply(request, draft))
    except YokerError as error:
        return draft, error
    return draft, None
