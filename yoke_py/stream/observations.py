"""Observation lines: what happens during a turn. None of them is context for the next run."""

from collections.abc import Callable
from typing import Literal, Protocol

from msgspec import Struct

from yoke_py.stream.messages import Block, Json, Message, ToolCall, Usage

FORMAT_VERSION = 1
DeltaKind = Literal["text", "thinking", "tool_call"]


class _Observation(Struct, tag_field="type", omit_defaults=True, kw_only=True):
    agent: str | None = None


class ToolSummary(Struct):
    name: str
    description: str


class Tools(_Observation, tag="tools"):
    """The tools that the model is offered."""

    tools: list[ToolSummary]


class Continues(Struct):
    """The run read `messages` non-system messages, and echoes the first `kept` of them."""

    messages: int
    kept: int


class AgentStart(_Observation, tag="agent_start"):
    """A run begins. yoke writes this line with no fields."""

    version: int | None = None
    provider: str | None = None
    model: str | None = None
    continues: Continues | None = None


class TurnStart(_Observation, tag="turn_start"):
    """A step begins: one model call with its tools."""


class TurnEnd(_Observation, tag="turn_end"):
    """A step ends."""


class Delta(_Observation, tag="delta", gc=False):
    """A new piece of the reply that is being written."""

    kind: DeltaKind
    delta: str


class ToolExecutionStart(_Observation, tag="tool_execution_start"):
    tool_call_id: str
    tool_name: str
    args: Json


class ToolOutput(Struct):
    """What a tool gave: `content` for the model, `details` for those who watch."""

    content: list[Block]
    details: Json | None


class ToolExecutionEnd(_Observation, tag="tool_execution_end"):
    tool_call_id: str
    tool_name: str
    result: ToolOutput
    is_error: bool


class ProgressMessage(_Observation, tag="progress_message"):
    """Live output of a running tool."""

    tool_call_id: str
    tool_name: str
    text: str


class Retry(_Observation, tag="retry"):
    """The request is sent again. Discard this step's deltas."""

    attempt: int
    delay_ms: int
    code: str
    message: str


class WarningLine(_Observation, tag="warning"):
    code: str
    message: str


class ErrorLine(_Observation, tag="error"):
    code: str
    message: str


class Compaction(_Observation, tag="compaction"):
    """Older messages were summarised. The token counts are estimates; `usage` is what the summary cost."""

    messages: int
    tokens_before: int
    tokens_after: int
    usage: Usage


class ApprovalRequired(_Observation, tag="approval_required"):
    """These calls wait for `--approve` or `--deny`."""

    calls: list[ToolCall]


class Check(_Observation, tag="check"):
    """The answer was held against `--schema` or `--check`."""

    kind: Literal["schema", "command"]
    passed: bool
    output: str


class AgentEnd(_Observation, tag="agent_end"):
    """The run is over. `usage` includes subagents and summaries. yoke writes this line with no fields."""

    status: str | None = None
    exit_code: int | None = None
    usage: Usage | None = None
    steps: int | None = None
    duration_ms: int | None = None
    cost: float | None = None


class RequestLine(_Observation, tag="request"):
    """What `--dry-run` would send."""

    url: str
    body: Json


Observation = (
    Tools
    | AgentStart
    | TurnStart
    | TurnEnd
    | Delta
    | ToolExecutionStart
    | ToolExecutionEnd
    | ProgressMessage
    | Retry
    | WarningLine
    | ErrorLine
    | Compaction
    | ApprovalRequired
    | Check
    | AgentEnd
    | RequestLine
)
Line = Message | Observation
Warn = Callable[[WarningLine], None]


class Emit(Protocol):
    """Takes lines as they come to exist. Those of one call may be written together."""

    def __call__(self, *lines: Line) -> None: ...
