"""What the page can ask for. GET only reads."""

import asyncio
import os
from collections.abc import AsyncIterator
from importlib.resources import files
from string import Template
from typing import Any, TypeVar

import msgspec
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp

from yoke_py.agent.grants import wanted
from yoke_py.agent.models import available
from yoke_py.agent.runner import Runner
from yoke_py.errors import InputError, UsageError, YokerError
from yoke_py.settings import places
from yoke_py.settings.layers import with_options
from yoke_py.stream.messages import well_formed
from yoke_py.stream.reader import Context
from yoke_py.stream.values import check_depth, loads_shallow
from yoke_py.stream.writer import encode_values
from yoke_py.tool.threads import in_thread
from yoke_py.ui.html import document
from yoke_py.ui.html.tree import escape
from yoke_py.ui.saved_sessions import new_name
from yoke_py.ui.web.access import guarded
from yoke_py.ui.web.live import Live, earlier
from yoke_py.ui.web.picking import named_model, on_model
from yoke_py.ui.web.sessions import Sessions, as_far_as

T = TypeVar("T")
STYLE = document.STYLE + files(__package__).joinpath("app.css").read_text("utf-8")
SCRIPT = files(__package__).joinpath("app.js").read_text("utf-8")
BODY = Template(files(__package__).joinpath("app.html").read_text("utf-8"))
_STATUSES = {"not_found": 404, "conflict": 409}


class Ask(msgspec.Struct, forbid_unknown_fields=True):
    """With no session, a new one. With no prompt, the session's last one is answered."""

    prompt: str = ""
    session: str | None = None
    model: str | None = None


class Fork(msgspec.Struct, forbid_unknown_fields=True):
    turn: int
    answered: bool = True


class Decision(msgspec.Struct, forbid_unknown_fields=True):
    question: str
    approved: bool


class Site:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._settings = runner, runner.settings
        self._saved = Sessions(os.path.dirname(places.own_session(runner.settings.workspace)))
        self._lives: dict[str, Live] = {}
        """Those that run, and the last that ran, whose view shows more than its file holds."""
        self._page = self._document()

    def app(self, token: str) -> ASGIApp:
        routes = [
            Route("/", self._index),
            Route("/api/models", self._models),
            Route("/api/sessions", self._sessions),
            Route("/api/sessions/{name}", self._session),
            Route("/api/sessions/{name}/turns/{count:int}", self._earlier),
            Route("/api/turns", self._turn, methods=["POST"]),
            Route("/api/sessions/{name}/stop", self._stop, methods=["POST"]),
            Route("/api/sessions/{name}/decide", self._decide, methods=["POST"]),
            Route("/api/sessions/{name}/fork", self._fork, methods=["POST"]),
        ]
        app = Starlette(routes=routes, exception_handlers={YokerError: _failure, OSError: _failure})
        return guarded(app, token, document.policy(STYLE, SCRIPT))

    async def close(self) -> None:
        """Stop every turn, and let each save what it has."""
        tasks = [live.task for live in self._lives.values() if live.task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _document(self) -> str:
        settings = self._settings
        tools = wanted(settings, self._runner.bench.extras, lambda _: None)
        layer = settings.layer_of("model")
        values = {
            "folder": os.path.basename(settings.workspace) or "/",
            "workspace": settings.workspace,
            "tools": ", ".join(tools) or "none",
            "model": named_model(settings) or "",
            # As in the pipe, a session's own model wins over a configured one.
            "overrides": "yes" if layer and layer.kind != "file" else "",
        }
        body = BODY.substitute({name: escape(well_formed(value)) for name, value in values.items()})
        return document.document("yoker", STYLE, body, SCRIPT)

    async def _index(self, _: Request) -> Response:
        return HTMLResponse(self._page)

    async def _models(self, _: Request) -> Response:
        return _json((await available(self._settings, self._runner.bench.transport))._asdict())

    async def _sessions(self, _: Request) -> Response:
        entries = await in_thread(self._saved.entries)
        return _json([entry | {"running": bool(self._running(entry["name"]))} for entry in entries])

    async def _session(self, request: Request) -> Response:
        return self._stream(await self._live(request.path_params["name"]))

    async def _earlier(self, request: Request) -> Response:
        context = as_far_as(await self._read(request.path_params["name"]), request.path_params["count"])
        return _json({"html": await in_thread(lambda: earlier(context, self._settings))})

    async def _turn(self, request: Request) -> Response:
        ask = await _body(request, Ask)
        settings = on_model(self._settings, ask.model) if ask.model else self._settings
        if ask.session is None:
            live = Live(new_name(), Context(), settings)
        else:
            live = await self._live(ask.session)
        if self._running(live.name):
            raise UsageError("a turn is running in this session; wait for it, or stop it", code="conflict")
        settings = with_options(settings, {"session": self._saved.path(live.name)})
        self._lives = {name: each for name, each in self._lives.items() if each.task} | {live.name: live}
        live.start(self._runner, self._runner.prompt(ask.prompt), settings)
        return self._stream(live)

    async def _stop(self, request: Request) -> Response:
        live = self._running(request.path_params["name"])
        if live and live.task and not live.task.cancelling():  # A second one would cut the winding down.
            live.task.cancel()
        return Response(status_code=204)

    async def _decide(self, request: Request) -> Response:
        decision, live = await _body(request, Decision), self._running(request.path_params["name"])
        if not (live and live.decide(decision.question, decision.approved)):
            raise UsageError("that call no longer waits for an answer", code="conflict")
        return Response(status_code=204)

    async def _fork(self, request: Request) -> Response:
        fork = await _body(request, Fork)
        kept = as_far_as(await self._read(request.path_params["name"]), fork.turn, answered=fork.answered)
        return _json({"session": await self._saved.save(kept)})

    async def _read(self, name: str) -> Context:
        return await in_thread(lambda: self._saved.read(name))

    def _running(self, name: str) -> Live | None:
        live = self._lives.get(name)
        return live if live and live.task else None

    async def _live(self, name: str) -> Live:
        if running := self._running(name):
            return running
        context = await self._read(name)
        if (last := self._lives.get(name)) and (last.task or last.context.said == context.said):
            return last
        return await in_thread(lambda: Live(name, context, self._settings))

    def _stream(self, live: Live) -> Response:
        events, path = live.follow(), well_formed(self._saved.path(live.name))

        async def lines() -> AsyncIterator[bytes]:
            async for event in events:
                yield encode_values([event | {"path": path} if "session" in event else event])

        return StreamingResponse(lines(), media_type="application/x-ndjson")


async def _body(request: Request, kind: type[T]) -> T:
    data = await request.body()
    check_depth(data, 1)
    try:
        return msgspec.convert(loads_shallow(data), kind)
    except ValueError as error:
        raise InputError(f"the request cannot be read: {error}") from None


def _json(value: Any) -> Response:
    return Response(encode_values([value]), media_type="application/json")


async def _failure(_: Request, error: Exception) -> Response:
    status = _STATUSES.get(error.code, 400) if isinstance(error, UsageError) else 500
    return PlainTextResponse(well_formed(str(error)), status)
