"""Holds a final answer against its checks, and sends failures back to the model."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Literal

from msgspec import Struct

from yoke_py.errors import Rejected
from yoke_py.stream.messages import note
from yoke_py.stream.observations import Check, Emit
from yoke_py.tool.output import clip
from yoke_py.turn.transcript import Transcript


class Verdict(Struct, frozen=True):
    passed: bool
    output: str


class Condition(Struct, frozen=True):
    kind: Literal["schema", "command"]
    test: Callable[[str], Awaitable[Verdict]]
    complaint: str
    """Goes to the model before the output of a failed test."""


class Checks(Struct):
    conditions: Sequence[Condition]
    chances: int
    transcript: Transcript
    emit: Emit

    async def hold(self, answer: str) -> bool:
        for condition in self.conditions:
            kind, verdict = condition.kind, await condition.test(answer)
            self.emit(Check(kind, verdict.passed, verdict.output))
            if verdict.passed:
                continue
            # Also after the last chance, so that continuing the session picks up from the failure.
            self.transcript.add(note(f"{condition.complaint}\n\n{verdict.output}"))
            if self.chances == 0:
                flag = "--schema" if kind == "schema" else "--check"
                advice = "continue the session, or raise --max-checks"
                why = " ".join(filter(None, verdict.output.splitlines()[-4:]))
                raise Rejected(f"{flag} still fails: {clip(why, 300)}; {advice}", code=f"{kind}_failed")
            self.chances -= 1
            return False
        return True
