"""The one exception tree. Each class is one way for a turn to end, and carries its exit code."""

from typing import ClassVar


class YokerError(Exception):
    """Base of everything yoker raises. The message says what happened and what to do next."""

    status: ClassVar[str] = "error"
    exit_code: int = 1
    code: str = "error"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        if code:
            self.code = code


class UsageError(YokerError):
    """Wrong options or configuration, or a missing key. No turn was started."""

    exit_code = 2
    code = "usage"


class InputError(UsageError):
    """Input that cannot be read."""

    code = "input"


class ProviderError(YokerError):
    """The provider refused the request, and would refuse it again."""

    code = "provider"


class ContextOverflow(ProviderError):
    """The request does not fit the model's window."""

    code = "overflow"


class StateRejected(ProviderError):
    """The provider no longer accepts the reasoning state that it gave out."""

    code = "state_rejected"


class MalformedCall(ProviderError):
    """The provider could not parse a tool call that its own model wrote."""

    code = "malformed_call"


class ToolsUnsupported(ProviderError):
    """The model takes no tools."""

    code = "tools_unsupported"


class Unavailable(YokerError):
    """A network fault, 429, 5xx or broken stream. Worth running again."""

    status = "unavailable"
    exit_code = 75
    code = "unavailable"

    def __init__(self, message: str, *, code: str | None = None, retry_after: float | None = None) -> None:
        super().__init__(message, code=code)
        self.retry_after = retry_after


class LimitReached(YokerError):
    """A limit on the turn was reached, or the answer was cut by length."""

    status = "limit"
    exit_code = 3
    code = "limit"


class Rejected(YokerError):
    """The model refused or gave nothing, or its answer still fails the schema or the check."""

    status = "rejected"
    exit_code = 4
    code = "rejected"


class Paused(YokerError):
    """Tool calls wait for approval."""

    status = "paused"
    exit_code = 5
    code = "paused"


class Aborted(YokerError):
    """A signal or a cancellation stopped the turn."""

    status = "aborted"
    code = "aborted"

    def __init__(self, message: str = "interrupted", *, signal: int = 2) -> None:
        super().__init__(message)
        self.exit_code = 128 + signal


class ToolError(YokerError):
    """Raised by a tool. The model reads the message as an error result, and the turn goes on."""

    code = "tool"


class Refused(ToolError):
    """The guard refused a call. The message names the rule and the flag that widens it."""

    code = "refused"


def missing_extra(extra: str) -> UsageError:
    return UsageError(
        f"this needs the '{extra}' extra: in yoker's checkout, run uv tool install --force '.[{extra}]'",
        code="missing_extra",
    )


def unforeseen(error: Exception) -> str:
    """What to say of an error that is not ours."""
    if isinstance(error, MemoryError):
        return "out of memory; a turn needs several times the size of its input"
    return f"{type(error).__name__}: {error} (-v shows where)"
