"""A stream with nothing in it twice.

The reader settles what a grown file means once it has all of it. A person watching cannot wait for that, and
wants to see rewound answers too, so here each run's echo is dropped as it goes by.
"""

from collections.abc import Hashable, Iterable, Sequence

from msgspec.structs import replace

from yoke_py.stream.messages import AssistantMessage, Message, Said, SystemMessage
from yoke_py.stream.observations import AgentStart, Continues, Delta, Line, Retry, TurnStart


class Unrepeated:
    """History that is new comes out before the `agent_start` of the run that echoed it."""

    def __init__(self) -> None:
        self._earlier: set[Hashable] = set()
        self._this_run: list[Hashable] = []
        self._system: str | None = None
        self._may_echo = False
        self._continues: Continues | None = None
        self._held: list[Line] = []
        self._history: list[Said] = []

    def __call__(self, lines: Iterable[Line]) -> list[Line]:
        return [fresh for line in lines for fresh in self._take(line)]

    def end(self) -> list[Line]:
        """One input is over. The next may echo it."""
        held = self._release()
        self._next_run()
        return held

    def _take(self, line: Line) -> list[Line]:
        if isinstance(line, AgentStart) and not line.agent:
            held = self.end()
            self._may_echo = line.version is None  # yoke does not say what it continues.
            if not (line.continues and line.continues.kept):
                return [*held, line]
            self._continues, self._held = line.continues, [replace(line, continues=None)]
            return held
        if isinstance(line, SystemMessage):
            if self._this_run:  # With `-o context`, only this marks the next run.
                self._next_run()
            known, self._system = line.content == self._system, line.content
            return [] if known else [line]
        if self._continues:
            return self._echoed(line, self._continues)
        if isinstance(line, Said):
            self._may_echo = self._may_echo and self._is_known(line)
            self._this_run.append(_key(line, line.timestamp))
            return [] if self._may_echo else [line]
        return [line]

    def _echoed(self, line: Line, continues: Continues) -> list[Line]:
        if not isinstance(line, Said):
            self._held.append(line)
            return [] if isinstance(line, TurnStart) else self._release()
        self._history.append(line)
        if len(self._history) < continues.kept:
            return []
        if continues.kept < continues.messages:  # Rewound: the new answer needs its question.
            self._held.append(self._history.pop())
            self._this_run.append(_key(line, line.timestamp))
        return self._release()

    def _release(self) -> list[Line]:
        fresh = [message for message in self._history if not self._is_known(message)]
        self._this_run += [_key(message, message.timestamp) for message in self._history]
        held, self._held, self._history, self._continues = self._held, [], [], None
        return [*fresh, *held]

    def _next_run(self) -> None:
        self._earlier.update(self._this_run)
        self._this_run, self._may_echo = [], True

    def _is_known(self, message: Said) -> bool:
        # yoke stamps a message that had no time.
        return not self._earlier.isdisjoint((_key(message, message.timestamp), _key(message, 0)))


def without_retried(lines: Sequence[Line]) -> list[Line]:
    """Less the deltas that a `retry` among these same lines discards."""
    kept, void = [], set()
    for line in reversed(lines):
        if isinstance(line, Retry):
            void.add(line.agent)
        elif isinstance(line, TurnStart | AgentStart | AssistantMessage):
            void.discard(None if isinstance(line, Message) else line.agent)
        if not (isinstance(line, Delta) and line.agent in void):
            kept.append(line)
    return kept[::-1]


def _key(message: Said, timestamp: int) -> Hashable:
    return type(message), timestamp, hash(message.text), getattr(message, "tool_call_id", None)
