"""Makes one context of a file that has grown run by run, where each run echoed the ones before."""

from itertools import takewhile

from msgspec import Struct

from yoke_py.stream.messages import Message, Said, SystemMessage
from yoke_py.stream.observations import Continues


class Run(Struct):
    """`marked` says that it began with `agent_start`, and not merely with a system line."""

    marked: bool = False
    continues: Continues | None = None
    system: list[SystemMessage] = []
    said: list[Said] = []


class Runs:
    def __init__(self) -> None:
        self._system: list[tuple[int, SystemMessage]] = []  # Each with the count of messages before it.
        self._said: list[Said] = []
        self._last_start = 0
        self._open = Run()
        self.missing = 0
        """Messages that a run was killed before echoing, and that the input does not hold either."""

    def start(self, run: Run) -> None:
        self._close()
        self._open = run

    def add(self, message: Message) -> None:
        if not isinstance(message, SystemMessage):
            self._open.said.append(message)
            return
        if self._open.said:  # With `-o context`, only this marks the next run.
            self.start(Run())
        self._open.system.append(message)

    def finish(self) -> tuple[list[SystemMessage], list[Said]]:
        self.start(Run())
        system: list[SystemMessage] = []
        for _, message in self._system:
            if message.replaces:
                system.clear()
            system.append(message)
        return system, self._said

    def _close(self) -> None:
        run, start = self._open, len(self._said)
        if (echo := self._echo(run)) is not None:
            start, length = echo
            if len(run.said) < length:  # Killed while echoing: what came before is the whole of it.
                return
            del self._said[start:]
            while run.system and self._system and self._system[-1][0] >= start:
                self._system.pop()
        elif run.continues:
            self.missing += max(0, run.continues.kept - len(run.said))
        elif not run.said and self._system and run.system == [self._system[-1][1]]:
            return
        self._system += [(start, message) for message in run.system]
        self._said += run.said
        if run.said:
            self._last_start = start

    def _echo(self, run: Run) -> tuple[int, int] | None:
        """Where the context that this run continues begins, and how much of it the run should repeat."""
        count = len(self._said)
        if run.continues:
            candidates = [(count - run.continues.messages, run.continues.kept)]
        elif run.said and self._said:
            candidates = [(start, count - start) for start in (0, self._last_start)]
        else:
            return None
        for start, length in candidates:
            if start < 0:
                continue
            pairs = list(zip(self._said[start : start + min(length, len(run.said))], run.said, strict=False))
            common = list(takewhile(lambda pair: _same(*pair), pairs))
            stamped = any(before.timestamp for before, _ in common)  # Then they are no mere twins.
            if len(common) == len(pairs) and (run.continues or stamped or len(pairs) == length):
                return start, length
            if not run.marked and stamped:  # Rewound, with no record of it.
                return start, len(common)
        return None


def _same(before: Said, echoed: Said) -> bool:
    # yoke encodes what it echoes anew, and stamps a message that had no time.
    return (
        type(before) is type(echoed)
        and before.timestamp in (0, echoed.timestamp)
        and before.text == echoed.text
    )
