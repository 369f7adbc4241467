"""Lines in, rows out."""

import threading
import time
from contextlib import suppress
from typing import TextIO

from rich.text import Text

from yoke_py.agent.pricing import price
from yoke_py.settings.options import Settings
from yoke_py.stream import observations as seen
from yoke_py.stream.messages import AssistantMessage, Said, SystemMessage, ToolResultMessage, UserMessage
from yoke_py.stream.observations import Line
from yoke_py.ui import summary
from yoke_py.ui.replay import without_retried
from yoke_py.ui.terminal import remarks
from yoke_py.ui.terminal.calls import elapsed, spinner
from yoke_py.ui.terminal.lane import Lane
from yoke_py.ui.terminal.layout import clipped
from yoke_py.ui.terminal.screen import Screen

FRAME = 0.04


class Renderer:
    """Call it with lines as they come, then close it.

    Without `replay` it serves the person who has just typed the prompt, and leaves out the user's messages
    and the history that a run echoes.
    """

    def __init__(self, file: TextIO, settings: Settings, *, replay: bool = False) -> None:
        self._screen, self._settings, self._replay = Screen(file), settings, replay
        self._lanes: dict[str | None, Lane] = {}
        self._top = self._current = self._lane(None)
        self._said: list[Said] = []
        self._cited = self._echo = 0
        self._ended: set[str] = set()
        self._failure: seen.ErrorLine | None = None
        self._waiting_since: float | None = None
        self._next_frame = 0.0
        self._paused = self._priced = False
        self._lock, self._closed = threading.Lock(), threading.Event()
        if self._screen.redraws:
            threading.Thread(target=self._animate, daemon=True).start()

    def __call__(self, *lines: Line) -> None:
        with self._lock:
            self._paused = False
            self._screen.measure()
            for line in without_retried(lines):
                self._take(line)
            can_wait = self._screen.redraws and not self._current.may_ask and all(map(_is_frequent, lines))
            if not can_wait or time.monotonic() >= self._next_frame:
                self._draw()

    def pause(self, rows: list[Text]) -> None:
        """Show these, and leave the terminal to another writer until the next line comes."""
        with self._lock:
            self._paused = True
            self._current.end_text()
            self._top.paragraph(rows)
            self._draw()

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            self._end_run(None)
            self._screen.draw()

    def _lane(self, agent: str | None) -> Lane:
        if agent not in self._lanes:
            depth = agent.count("/") + 1 if agent else 0
            self._lanes[agent] = Lane(self._screen, depth, thinking=not self._settings.no_thinking)
        return self._lanes[agent]

    def _take(self, line: Line) -> None:
        if isinstance(line, SystemMessage):
            return
        if isinstance(line, Said):
            if self._echo:
                self._echo -= 1
            else:
                self._message(line)
            return
        lane = self._lane(line.agent)
        if lane is not self._current:
            self._current.end_text()
            if line.agent:
                self._current.announce()
            self._current = lane
        self._observation(line, lane)

    def _message(self, message: Said) -> None:
        top = self._top
        self._show_failure()
        self._said.append(message)
        if isinstance(message, AssistantMessage):
            top.reply(message)
            self._ended.clear()
            if message.failed and self._replay:
                self._failure = seen.ErrorLine(
                    message.stop_reason, message.error_message or message.stop_reason
                )
            if not message.calls:
                self._show_sources()
        elif isinstance(message, ToolResultMessage):
            if message.tool_call_id not in self._ended:
                top.end(message.tool_call_id, message.tool_name, message.content, message.is_error, None)
        elif self._replay:
            self._prompt(message)

    def _prompt(self, message: UserMessage) -> None:
        self._top.abandon()
        self._top.paragraph(remarks.prompt(message, self._top.width))

    def _observation(self, line: seen.Observation, lane: Lane) -> None:
        match line:
            case seen.Delta():
                lane.write(line.kind, line.delta)
            case seen.ProgressMessage() if line.tool_call_id in lane.calls:
                lane.calls[line.tool_call_id].progress(line.text)
            case seen.ToolExecutionStart():
                lane.start(line.tool_call_id, line.tool_name, line.args)
            case seen.ToolExecutionEnd():
                result = line.result
                lane.end(line.tool_call_id, line.tool_name, result.content, line.is_error, result.details)
                if not line.agent:
                    self._ended.add(line.tool_call_id)
            case seen.TurnStart():
                lane.begin_step()
                self._waiting_since = time.monotonic()
            case seen.TurnEnd():
                lane.begin_step()
            case seen.Retry():
                lane.retry(line)
            case seen.ApprovalRequired():
                lane.await_approval(line.calls)
            case seen.ErrorLine():
                self._failure = None  # It says the same as the failed reply, and more.
                lane.abandon()
                lane.paragraph(remarks.remark(line, lane.width))
            case seen.Check() | seen.Compaction() | seen.WarningLine():
                lane.paragraph(remarks.remark(line, lane.width))
            case seen.AgentStart() if not line.agent:
                self._begin_run(line)
            case seen.AgentEnd() if not line.agent:
                self._end_run(line.duration_ms)

    def _begin_run(self, start: seen.AgentStart) -> None:
        self._end_run(None)
        self._echo = start.continues.kept if start.continues and not self._replay else 0
        if start.provider and start.model and not self._priced:
            # The price table takes a while to import. The wait for the model hides that.
            timer = threading.Timer(FRAME, price, (self._settings, start.provider, start.model))
            timer.daemon = True
            timer.start()
            self._priced = True

    def _end_run(self, duration_ms: int | None) -> None:
        for lane in reversed(self._lanes.values()):
            lane.abandon()
        self._show_failure()
        self._show_sources()
        said, self._said, self._cited, self._waiting_since = self._said, [], 0, None
        if said and (text := summary.footer(said, self._settings, duration_ms)):
            self._top.paragraph(remarks.totals(text, self._top.width))

    def _show_failure(self) -> None:
        if self._failure:
            self._top.paragraph(remarks.remark(self._failure, self._top.width))
            self._failure = None

    def _show_sources(self) -> None:
        titles, self._cited = summary.sources(self._said[self._cited :]), len(self._said)
        if titles:
            self._top.paragraph(remarks.sources(titles, self._top.width, links=self._screen.redraws))

    def _draw(self) -> None:
        began = time.monotonic()
        self._screen.draw(self._live() if self._screen.redraws else ())
        # However slow a frame is, drawing gets a quarter of the time at most.
        self._next_frame = time.monotonic() + max(FRAME, 3 * (time.monotonic() - began))

    def _live(self) -> list[Text]:
        lane = self._current
        # A subagent's call with no arguments comes with no delta to warn of it.
        if self._paused or lane.may_ask or (self._settings.ask and lane is not self._top):
            return []
        if (rows := lane.live()) or self._waiting_since is None:
            return rows
        status = Text.assemble(spinner(), " ", (lane.activity, "dim"), " " * bool(lane.activity))
        return [clipped(status + elapsed(self._waiting_since), self._screen.width)]

    def _animate(self) -> None:
        with suppress(OSError):  # The next line meets the same fault, where it can be reported.
            while not self._closed.wait(FRAME):
                with self._lock:
                    if time.monotonic() >= self._next_frame and not self._closed.is_set():
                        self._screen.measure()
                        self._draw()


def _is_frequent(line: Line) -> bool:
    return isinstance(line, seen.Delta | seen.ProgressMessage)
