"""The loop."""

from collections.abc import Awaitable, Callable

from msgspec import Struct

from yoke_py.errors import LimitReached, MalformedCall
from yoke_py.stream.messages import note
from yoke_py.stream.observations import Emit, TurnEnd, TurnStart
from yoke_py.turn.checks import Checks
from yoke_py.turn.compaction import Compactor
from yoke_py.turn.dispatch import Dispatch
from yoke_py.turn.limits import Budget
from yoke_py.turn.transcript import Transcript

MAX_MALFORMED = 3


class Turn(Struct):
    transcript: Transcript
    window: Compactor
    tools: Dispatch
    checks: Checks
    budget: Budget
    emit: Emit
    _malformed: int = 0

    async def run(self, opening: Callable[[], Awaitable[None]] | None = None) -> str:
        """Step until the model is done, and give its answer. Every other ending is raised."""
        answer = None
        while answer is None:
            self.budget.begin_step()
            self.emit(TurnStart())
            try:
                if opening:
                    await opening()
                answer, opening = await self._step(), None
            finally:
                self.emit(TurnEnd())
        return answer

    async def _step(self) -> str | None:
        try:
            reply = await self.window.ask()
        except MalformedCall as error:
            self._malformed += 1
            if self._malformed > MAX_MALFORMED:
                raise
            self.transcript.add(note(f"Your tool call could not be read. Write it again.\n\n{error}"))
            return None
        if reply.calls:
            await self.tools.run(reply.calls)
            return None
        if reply.stop_reason == "length":
            raise LimitReached("the answer was cut by length; raise --max-tokens and continue", code="length")
        if reply.noted("paused"):
            return None
        answer = self.transcript.answer()
        return answer if await self.checks.hold(answer) else None
