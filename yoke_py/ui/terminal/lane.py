"""What one agent says and does, as rows. A subagent has a lane of its own, set further in."""

import time

from msgspec.structs import replace
from rich.text import Text

from yoke_py.stream.messages import AssistantMessage, Block, Json, TextBlock, ThinkingBlock, ToolCall
from yoke_py.stream.observations import DeltaKind, Retry
from yoke_py.ui.terminal import remarks
from yoke_py.ui.terminal.calls import Call
from yoke_py.ui.terminal.layout import beside, room
from yoke_py.ui.terminal.markdown import Markdown
from yoke_py.ui.terminal.screen import Screen

_THINKING = Text("┆ ", "dim")


class Lane:
    def __init__(self, screen: Screen, depth: int, *, thinking: bool) -> None:
        self._screen, self._depth, self._thinking = screen, depth, thinking
        self._margin = Text("  │ " * min(depth, screen.width // 12), "dim")
        self._text: Markdown | None = None
        self._kind: DeltaKind | None = None
        self._streamed = self._wrote = self._in_calls = False
        self.calls: dict[str, Call] = {}
        self.may_ask = False
        """Its next call may be put to the user, on this same terminal, with no line to say so."""

    @property
    def width(self) -> int:
        return room(self._screen.width, self._margin)

    @property
    def activity(self) -> str:
        return {"thinking": "thinking", "tool_call": "writing a call"}.get(self._kind or "", "")

    def begin_step(self) -> None:
        self.end_text()
        self._streamed = self._wrote = self.may_ask = False

    def write(self, kind: DeltaKind, piece: str) -> None:
        if kind != self._kind:
            self.end_text()
            self._kind = kind
        if kind == "tool_call":
            self.may_ask = self._depth > 0  # No message follows a subagent's deltas.
            return
        self._streamed = True
        if kind == "thinking" and not self._thinking:
            return
        if not self._text:
            self._gap()
            self._text = Markdown(0, highlight=self._screen.coloured and kind == "text")
        self._text.width = self.width - 2 * (kind == "thinking")
        self._add_text(self._text.feed(piece))

    def end_text(self) -> None:
        if self._text:
            self._add_text(self._text.finish())
        self._text = self._kind = None

    def reply(self, message: AssistantMessage) -> None:
        for block in [] if self._streamed else message.content:
            if isinstance(block, TextBlock):
                self.write("text", block.text)
            elif isinstance(block, ThinkingBlock):
                self.write("thinking", f"{block.thinking}\n\n")
        self.begin_step()
        self.abandon()
        self.calls = {call.id: Call(call.name, call.arguments) for call in message.calls}
        self.may_ask = bool(self.calls)

    def retry(self, line: Retry) -> None:
        self._text = None
        if self._wrote:
            line = replace(line, message=f"the reply above is void: {line.message}")
        self.begin_step()
        self.paragraph(remarks.remark(line, self.width))

    def start(self, id: str, name: str, args: Json) -> None:
        self.end_text()
        self._gap_before_calls()
        self.calls[id] = Call(name, args, time.monotonic())
        self.may_ask = False

    def end(self, id: str, name: str, content: list[Block], is_error: bool, details: Json | None) -> None:
        call = self.calls.pop(id, None) or Call(name, {})
        self._add_call(call.ended(content, is_error, details, self.width))
        self.may_ask = not self._running()

    def announce(self) -> None:
        """Write the line of the call whose subagent is about to speak."""
        for call in self._running():
            if not call.announced:
                self._add_call(call.line(Text("▸", "cyan"), Text(), self.width))
                call.announced = True

    def await_approval(self, calls: list[ToolCall]) -> None:
        for call in calls:
            self.calls.pop(call.id, None)
            remark = Text("waits for approval", "yellow")
            self._add_call(Call(call.name, call.arguments).line(Text("?", "yellow"), remark, self.width))

    def abandon(self) -> None:
        """End what is open, since no more of it will come."""
        self.begin_step()
        for call in self.calls.values():
            self._add_call(call.line(Text("○", "dim"), Text("no result", "dim"), self.width))
        self.calls = {}

    def paragraph(self, rows: list[Text]) -> None:
        self._gap()
        self._screen.add(self._placed(rows))

    def live(self) -> list[Text]:
        rows = self._dressed(self._text.preview()) if self._text else []
        running = [row for call in self._running() if not call.announced for row in call.running(self.width)]
        return self._placed(rows + running)

    def _gap_before_calls(self) -> None:
        if not self._in_calls:
            self._gap()
            self._in_calls = True

    def _running(self) -> list[Call]:
        return [call for call in self.calls.values() if call.started]

    def _gap(self) -> None:
        self._in_calls = False
        if not self._depth:
            self._screen.gap()

    def _add_call(self, rows: list[Text]) -> None:
        self._gap_before_calls()
        self._screen.add(self._placed(rows))

    def _add_text(self, rows: list[Text]) -> None:
        self._wrote |= bool(rows)
        self._screen.add(self._placed(self._dressed(rows)))

    def _dressed(self, rows: list[Text]) -> list[Text]:
        if self._kind != "thinking":
            return rows
        return [Text.assemble(_THINKING, (row.plain, "dim italic")) for row in rows]

    def _placed(self, rows: list[Text]) -> list[Text]:
        return beside(self._margin, self._margin, rows) if self._depth else rows
