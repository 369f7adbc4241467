"""What a chat knows between prompts, and how it runs a turn."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.text import Text

from yoke_py.agent import grants
from yoke_py.agent.choice import choose
from yoke_py.agent.runner import Runner
from yoke_py.providers.endpoint import Endpoint
from yoke_py.settings import places
from yoke_py.settings.layers import with_options
from yoke_py.settings.options import Settings
from yoke_py.stream.messages import ToolCall
from yoke_py.stream.observations import AgentStart, Compaction, Emit, Line, TurnStart, WarningLine
from yoke_py.stream.reader import Context
from yoke_py.tool.function import Tool, wire_name
from yoke_py.tools import catalog
from yoke_py.ui import questions
from yoke_py.ui.chat.saved import Saved
from yoke_py.ui.terminal import Renderer
from yoke_py.ui.terminal.layout import beside, chopped, literal
from yoke_py.ui.terminal.screen import Screen
from yoke_py.ui.text import argument_text, printable

GO_AHEAD = "I agree to that plan. Carry it out now."
_ARGUMENT_STYLES = {"old_text": "red", "new_text": "green"}


class Conversation:
    def __init__(self, runner: Runner, screen: Screen) -> None:
        self.runner, self.screen = runner, screen
        settings = runner.settings
        self.changes: dict[str, Any] = {"resume": None}
        """What commands have set, over the settings that the chat began with."""
        self.planning, self.unattended = settings.plan, False
        self.always: set[str] = set()
        self.models: dict[str, str] = {}
        """Those that `/model` has listed, for completion."""
        self._own = places.own_session(settings.workspace)
        self.saved = Saved(self._own, places.session_of(settings))
        self._files = settings.file
        self._warned: set[str] = set()
        self._renderer: Renderer

    @property
    def settings(self) -> Settings:
        return with_options(self.runner.settings, self.changes)

    def clear(self) -> None:
        self.saved = Saved(self._own, None)

    async def endpoint(self, settings: Settings | None = None) -> Endpoint:
        """Where the next turn would go. Raises UsageError."""
        bench, said = self.runner.bench, self.saved.read().said
        settings = settings or self.settings
        return (await choose(settings, bench.extras.model, said, bench.transport, bench.notice)).endpoint

    def tools(self) -> list[Tool]:
        extras = self.runner.bench.extras
        loaded = {tool.name: tool for tool in extras.tools}
        names = grants.wanted(self.settings, extras, lambda _: None)
        return [loaded.get(name) or catalog.load(name) for name in names]

    def asking(self) -> list[str]:
        """The tools that wait for a yes. Those named in the `ask` setting do so even when unattended."""
        tools = self.tools()
        named = catalog.to_ask(self.settings.ask, [tool.name for tool in self.runner.bench.extras.tools])
        # A subagent changes nothing by itself: each of its calls is asked about.
        changing = [tool.name for tool in tools if not (tool.read_only or tool.name == "agent")]
        wanted = {*named, *([] if self.unattended else changing)}
        return [tool.name for tool in tools if tool.name in wanted and tool.wire_name not in self.always]

    async def answer(self, text: str) -> None:
        if not await self._turn(text, plan=self.planning) or not self.planning:
            return
        self.screen.say("")
        if await questions.confirm("Carry out this plan?"):
            self.screen.say("")
            await self._turn(GO_AHEAD, plan=False)

    async def compact(self) -> bool:
        """Whether there is anything to show for it, be that an error."""
        lines: list[Line] = []
        with self._rendering() as emit:
            emit(TurnStart())

            def noting(*new: Line) -> None:
                lines.extend(new)
                emit(*new)

            settings = with_options(self.settings, {"session": self.saved.path})
            outcome = await self.runner.compact(Context(), noting, settings=settings)
        return bool(outcome.error) or any(isinstance(line, Compaction) for line in lines)

    async def _turn(self, text: str, *, plan: bool) -> bool:
        prompt = self.runner.prompt(text, files=self._files)
        options = {"session": self.saved.path, "plan": plan, "ask": self.asking()}
        settings = with_options(self.settings, options)
        try:
            with self._rendering() as emit:
                outcome = await self.runner.turn(
                    Context(), prompt, emit, settings=settings, approver=self._approve
                )
        finally:
            self.saved.tidy()
        return outcome.error is None

    @contextmanager
    def _rendering(self) -> Iterator[Emit]:
        renderer = self._renderer = Renderer(sys.stdout, self.settings)

        def emit(*lines: Line) -> None:
            if any(isinstance(line, AgentStart) for line in lines):
                self.saved.begun()
                self._files = ()
            renderer(*filter(self._is_news, lines))

        try:
            yield emit
        finally:
            renderer.close()

    def _is_news(self, line: Line) -> bool:
        """Every turn repeats the warnings about what was loaded."""
        if not isinstance(line, WarningLine):
            return True
        known = line.message in self._warned
        self._warned.add(line.message)
        return not (known or self.settings.quiet)

    async def _approve(self, call: ToolCall) -> bool:
        if wire_name(call.name) in self.always:
            return True
        self.screen.measure()
        lines = [literal(call.name, "bold")]
        for name, value in call.arguments.items():
            below = isinstance(value, str) and "\n" in value  # So that its first line aligns with the rest.
            described = printable(argument_text(name, f"\n{value}" if below else value))
            lines += [literal(line, _ARGUMENT_STYLES.get(name, "")) for line in described.split("\n")]
        bar = Text("▌ ", "yellow")
        rows = [row for line in lines for row in chopped(line, self.screen.width - 2)]
        self._renderer.pause(beside(bar, bar, rows))
        answer = await questions.choose(f"Run {call.name}?", "yes", "no", "always")
        if answer == "always":
            self.always.add(wire_name(call.name))
        return answer != "no"
