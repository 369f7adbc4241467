"""The protocol for editor plugins: a line in, lines out, and nothing remembered."""

import asyncio
from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Callable
from typing import Any

from yoke_py.agent.runner import Runner
from yoke_py.errors import InputError, Unavailable, YokerError
from yoke_py.stream.messages import Json, well_formed
from yoke_py.stream.observations import Delta, Line, Retry, TurnStart, WarningLine
from yoke_py.stream.reader import Context, context_in
from yoke_py.stream.values import check_depth, loads_shallow

PARSE_ERROR, INVALID_REQUEST, NO_METHOD, INVALID_PARAMS, FAILED = -32700, -32600, -32601, -32602, -32000
Send = Callable[[Any], None]


async def serve(runner: Runner, read: Callable[[], AsyncIterator[bytes]], send: Send) -> None:
    """`read` raises InputError in the middle of a line that is too long, and is then called for the rest."""
    in_long_line = False
    while True:
        try:
            async for line in read():
                if line.strip() and not in_long_line:
                    await _answer(runner, line, send)
                in_long_line = False
            return
        except InputError as error:
            if not in_long_line:
                send(_error(error))
            in_long_line = True


async def _answer(runner: Runner, line: bytes, send: Send) -> None:
    try:
        request = _parsed(line)
    except InputError as error:
        send(_rpc_error(None, PARSE_ERROR, str(error)) if b'"jsonrpc"' in line else _error(error))
        return
    if _is_rpc(request):
        if response := await _call(runner, request, send):
            send(response)
    elif isinstance(request, list) and any(map(_is_rpc, request)):
        if responses := [response for each in request if (response := await _call(runner, each, None))]:
            send(responses)
    else:
        try:
            send(await _chat(runner, request, send))
        except YokerError as error:
            send(_error(error))


def _parsed(line: bytes) -> Any:
    try:
        check_depth(line, 1)
        return loads_shallow(line.removeprefix(BOM_UTF8).decode())
    except InputError as error:
        raise _unnumbered(error) from None
    except ValueError as error:
        raise InputError(f"the line is not JSON: {error}") from None


def _is_rpc(request: Any) -> bool:
    return isinstance(request, dict) and "jsonrpc" in request


async def _call(runner: Runner, request: Any, send: Send | None) -> Json | None:
    """The last response, or None for a notification. With no `send`, as in a batch, nothing is streamed."""
    if not isinstance(request, dict) or type(request.get("id")) not in (str, int, float, type(None)):
        return _rpc_error(None, INVALID_REQUEST, "a request is an object whose id is a string or a number")
    call_id, method = request.get("id"), request.get("method")
    if request.get("jsonrpc") != "2.0" or not isinstance(method, str):
        return _rpc_error(call_id, INVALID_REQUEST, 'a request needs "jsonrpc": "2.0" and a method')

    def result(value: Json) -> Json:
        return {"jsonrpc": "2.0", "id": call_id, "result": value}

    wanted = "id" in request
    if method != "chat":
        return _rpc_error(call_id, NO_METHOD, f"no method is named {method}; use chat") if wanted else None
    piece = (lambda value: send(result(value))) if send and wanted else None
    try:
        response = result(await _chat(runner, request.get("params"), piece))
    except YokerError as error:
        code = INVALID_PARAMS if isinstance(error, InputError) else FAILED
        response = _rpc_error(call_id, code, str(error))
        response["error"]["data"] = {"code": error.code}
    return response if wanted else None


async def _chat(runner: Runner, request: Any, send: Send | None) -> Json:
    """Sends the pieces, if they are asked for, and gives the last object."""
    context, settings = _context(request), runner.settings
    send = send if request.get("stream") else None
    # An answer that fails its check is written again, so under one it is held back until it has passed.
    pieces = _Pieces(None if settings.check or settings.schema else send, runner.bench.notice)
    pieces.turn = asyncio.create_task(runner.turn(context, None, pieces))
    try:
        outcome = await pieces.turn
    except asyncio.CancelledError:
        if pieces.broken:
            raise pieces.broken from None
        raise
    if outcome.error and outcome.error.code == "no_prompt":
        raise InputError("nothing to answer: end the messages with one from the user")
    if outcome.error:
        raise outcome.error
    if not send:
        return {"content": outcome.answer, "done": True}
    if not pieces.sent:
        send({"content": outcome.answer})
    return {"done": True}


def _context(request: Any) -> Context:
    if not (isinstance(request, dict) and isinstance(request.get("messages"), list)):
        raise InputError('expected an object such as {"messages":[{"role":"user","content":"hello"}]}')
    if not isinstance(request.get("stream"), bool | None):
        raise InputError("stream is true or false")
    try:
        return context_in({key: request.get(key) for key in ("messages", "system")})
    except InputError as error:
        raise _unnumbered(error) from None


class _Pieces:
    """Passes on the top agent's text, with a blank line between that of two steps."""

    turn: "asyncio.Task[Any]"

    def __init__(self, send: Send | None, notice: Callable[[str], None]) -> None:
        self._send, self._notice = send, notice
        self.sent = self._sent_in_step = False
        self.broken: YokerError | None = None

    def __call__(self, *lines: Line) -> None:
        for line in lines:
            if isinstance(line, WarningLine):
                self._notice(f"warning: {line.message}")
            elif not isinstance(line, TurnStart | Delta | Retry) or line.agent or not self._send:
                continue
            elif isinstance(line, TurnStart):
                self._sent_in_step = False
            elif isinstance(line, Delta) and line.kind == "text":
                self._send({"content": "\n\n" * (self.sent and not self._sent_in_step) + line.delta})
                self.sent = self._sent_in_step = True
            elif isinstance(line, Retry) and self._sent_in_step:
                # The editor cannot take back what it was sent, and a second try would begin the text anew.
                self.broken = Unavailable(f"the answer broke off: {line.message}", code=line.code)
                self.turn.cancel(self.broken)


def _unnumbered(error: InputError) -> InputError:
    return InputError(str(error).removeprefix("line 1: "))


def _error(error: YokerError) -> Json:
    return {"error": well_formed(str(error))}


def _rpc_error(call_id: Any, code: int, message: str) -> Json:
    return {"jsonrpc": "2.0", "id": call_id, "error": {"code": code, "message": well_formed(message)}}
