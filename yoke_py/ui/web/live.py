"""A session on the screen: its view, the turn that runs in it, and the pages that follow."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import suppress
from secrets import token_hex

from yoke_py.agent.run import Outcome
from yoke_py.agent.runner import Runner
from yoke_py.settings.options import Settings
from yoke_py.stream.messages import Json, Message, SystemMessage, ToolCall, UserMessage
from yoke_py.stream.observations import AgentStart, ErrorLine, Line
from yoke_py.stream.reader import Context
from yoke_py.ui.html import fragments
from yoke_py.ui.html.tree import Patch, escape
from yoke_py.ui.html.view import View
from yoke_py.ui.web.sessions import last_model, turn_starts

FRAME = 0.05
"""Seconds between two batches of patches."""
RECENT = 100
"""Messages shown at first, in whole turns. A session then opens as quickly when it is long."""


class Live:
    def __init__(self, name: str, context: Context, settings: Settings) -> None:
        self.name, self.context = name, context
        self._view = _recent(context, settings)
        self._view.tree.listener = self._changed
        self._patches: list[Patch] = []
        self._followers: list[asyncio.Queue[Json]] = []
        self._questions: dict[str, asyncio.Future[bool]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._echo = 0
        self._began = False
        self._refusal: str | None = None
        self.task: asyncio.Task[Outcome] | None = None

    def start(self, runner: Runner, prompt: UserMessage | None, settings: Settings) -> None:
        """The turn goes on whether or not a page follows it."""
        self._echo, self._began, self._refusal = len(self.context.said), False, None
        self.task = asyncio.create_task(
            runner.turn(Context(), prompt, self._take, settings=settings, approver=self._ask)
        )
        self.task.add_done_callback(lambda _: self._end(str(settings.session)))

    def decide(self, question: str, approved: bool) -> bool:
        """False if nothing waits for this answer."""
        if (waiting := self._questions.get(question)) is None or waiting.done():
            return False
        waiting.set_result(approved)
        return True

    def follow(self) -> AsyncIterator[Json]:
        """The session as it is now and then, if a turn runs, each change until it ends."""
        self._flush()
        queue: asyncio.Queue[Json] = asyncio.Queue()
        shown = {"session": self.name, "html": self._view.root.html(), "model": last_model(self.context)}
        queue.put_nowait(shown | {"done": not self.task})
        if self.task:
            self._followers.append(queue)
        return self._events(queue)

    async def _events(self, queue: "asyncio.Queue[Json]") -> AsyncIterator[Json]:
        try:
            while not (event := await queue.get()).get("done"):
                yield event
            yield event
        finally:
            with suppress(ValueError):
                self._followers.remove(queue)

    def _take(self, *lines: Line) -> None:
        for line in lines:
            self._began = self._began or isinstance(line, AgentStart)
            if not self._began:
                self._refusal = line.message if isinstance(line, ErrorLine) else self._refusal
            elif not isinstance(line, Message) or self._is_new(line):
                self._view(line)
        self._schedule()

    def _is_new(self, message: Message) -> bool:
        """A run begins by echoing its session, which is on the screen already."""
        if isinstance(message, SystemMessage):
            known, self.context.system = self.context.system, message
            return not known or known.content != message.content
        if self._echo:
            self._echo -= 1
            return False
        self.context.said.append(message)
        return True

    async def _ask(self, call: ToolCall) -> bool:
        question = token_hex(8)
        self._questions[question] = asyncio.get_running_loop().create_future()
        node = self._view.turn.speaker.node.add("div", "approval", _question(question, call))
        try:
            return await self._questions[question]
        finally:
            del self._questions[question]
            node.remove()

    def _end(self, path: str) -> None:
        self.task = None
        try:
            self._view.settle()
            self._flush()
            with suppress(OSError):  # A turn that could not begin leaves no session behind.
                if not os.path.getsize(path):
                    os.remove(path)
        finally:
            refusal = None if self._began else self._refusal or "interrupted"
            self._tell({"done": True, "model": last_model(self.context), "refusal": refusal})

    def _changed(self, patch: Patch) -> None:
        self._patches.append(patch)
        self._schedule()

    def _schedule(self) -> None:
        self._timer = self._timer or asyncio.get_running_loop().call_later(FRAME, self._flush)

    def _flush(self) -> None:
        self._view.show()
        if self._timer:
            self._timer.cancel()
        patches, self._patches, self._timer = self._patches, [], None
        if patches:
            self._tell({"patches": patches})

    def _tell(self, event: Json) -> None:
        for queue in self._followers:
            queue.put_nowait(event)


def earlier(context: Context, settings: Settings) -> str:
    """The markup of turns that `_recent` left out."""
    view = View(settings, _controls)
    view(*context.said)
    view.settle()
    return view.root.html()


def _recent(context: Context, settings: Settings) -> View:
    starts = turn_starts(context)
    hidden = sum(start <= len(context.said) - RECENT for start in starts[1:])
    view = View(settings, lambda turn: _controls(hidden + turn))
    if context.system:
        view(context.system)
    if hidden:
        label = f"Show {hidden:,} earlier turn{'s' * (hidden > 1)}"
        view.root.append(
            f'<p id="earlier" data-turn="{hidden}"><button data-do="earlier">{label}</button></p>'
        )
    view(*context.said[starts[hidden] if hidden else 0 :])
    view.settle()
    return view


def _controls(turn: int) -> str:
    return (
        f'<span class="controls" data-turn="{turn}">'
        '<button data-do="fork" title="Go on from here in a new session">Fork</button>'
        '<button data-do="again" title="Put this prompt to any model, in a new session">Ask again…</button>'
        "</span>"
    )


def _question(question: str, call: ToolCall) -> str:
    """With every argument in full: what is cut from the question is approved unseen."""
    return (
        f'<p role="alert">Run <b>{escape(call.name)}</b>?</p>{fragments.arguments(call.arguments)}'
        f'<p data-question="{question}"><button data-do="deny">Deny</button>'
        '<button data-do="approve" class="primary">Approve</button></p>'
    )
