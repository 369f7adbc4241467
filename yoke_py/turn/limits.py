"""What a turn may spend. Subagents and summaries draw on the same budget."""

from collections.abc import Callable

from msgspec import Struct, field

from yoke_py.errors import LimitReached
from yoke_py.stream.messages import Usage

Price = Callable[[Usage], float]


class Budget(Struct):
    max_steps: int | None = None
    max_tokens: int | None = None
    max_cost: float | None = None
    steps: int = 0
    usage: Usage = field(default_factory=Usage.of)
    cost: float | None = None
    _tokens: int = 0

    def begin_step(self) -> None:
        if self.max_steps is not None and self.steps >= self.max_steps:
            raise _reached("max_turns", f"{self.steps} steps")
        self.check()
        self.steps += 1

    def check(self) -> None:
        if self.max_tokens is not None and self._tokens >= self.max_tokens:
            raise _reached("max_total_tokens", f"{self._tokens} tokens")
        if self.max_cost is not None and (self.cost or 0) >= self.max_cost:
            raise _reached("max_cost", f"${self.cost or 0:.4f}")

    def spend(self, usage: Usage, price: Price | None, estimate: Callable[[], Usage] | None) -> None:
        """A server that reports no usage must not make a bounded run endless, so the estimate counts then."""
        self.usage += usage
        counted = estimate() if estimate and not usage.total_tokens else usage
        self._tokens += counted.total_tokens
        if price:
            self.cost = (self.cost or 0) + price(counted)


def _reached(setting: str, spent: str) -> LimitReached:
    flag = "--" + setting.replace("_", "-")
    return LimitReached(f"stopped after {spent}; continue the session, or raise {flag}", code=setting)
