"""Holds a final answer against its checks, and sends failures back to the model."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from yoke_py.errors import Rejected
from yoke_py.stream.messages import note
from yoke_py.stream.observations import Check, Emit
from yoke_py.turn.transcript import Transcript


class Verdict(NamedTuple):
    passed: bool
    output: str


class Condition(NamedTuple):
    kind: Literal["schema", "command"]
    test: Callable[[str], Awaitable[Verdict]]
    complaint: str
    """Goes to the model before the output of a failed test."""


@dataclass
class Checks:
    conditions: Sequence[Condition]
    chances: int
    transcript: Transcript
    emit: Emit

    async def hold(self, answer: str) -> bool:
        for kind, test, complaint in self.conditions:
            passed, output = await test(answer)
            self.emit(Check(kind, passed, output))
            if passed:
                continue
            # Also after the last chance, so that continuing the session picks up from the failure.
            self.transcript.add(note(f"{complaint}\n\n{output}"))
            if self.chances == 0:
                flag = "--schema" if kind == "schema" else "--check"
                advice = "continue the session, or raise --max-checks"
                raise Rejected(f"{flag} still fails; {advice}", code=f"{kind}_failed")
            self.chances -= 1
            return False
        return True
