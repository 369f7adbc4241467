"""Context lines in full form.

yoke drops a line with an unknown block type or stop reason, so both sets are closed: add keys, never types.
"""

import time
from functools import cached_property
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

Json = dict[str, Any]
StopReason = Literal["stop", "length", "toolUse", "error", "aborted"]


class TextBlock(Struct, tag="text", frozen=True):
    text: str


class ImageBlock(Struct, tag="image", frozen=True, rename="camel"):
    """An image, with its bytes in base64."""

    data: str
    mime_type: str


class ThinkingBlock(Struct, tag="thinking", frozen=True, omit_defaults=True):
    thinking: str
    signature: str | None = None


class ToolCall(Struct, tag="toolCall", frozen=True, omit_defaults=True):
    """A call. `invalid_arguments` holds what the model wrote if that was no JSON object; it is never run."""

    id: str
    name: str
    arguments: Json
    invalid_arguments: str | None = None


Block = TextBlock | ImageBlock | ThinkingBlock | ToolCall


class Usage(Struct, frozen=True, omit_defaults=True):
    """Tokens. `input` leaves out cached ones, `output` includes thinking, the total sums the first four."""

    input: int
    output: int
    cache_read: int
    cache_write: int
    total_tokens: int
    thinking_tokens: int | None = None

    @classmethod
    def of(
        cls,
        input: int = 0,
        output: int = 0,
        cache_read: int = 0,
        cache_write: int = 0,
        thinking_tokens: int | None = None,
    ) -> "Usage":
        total = input + output + cache_read + cache_write
        return cls(input, output, cache_read, cache_write, total, thinking_tokens)

    def __add__(self, other: "Usage") -> "Usage":
        return Usage.of(
            self.input + other.input,
            self.output + other.output,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            (self.thinking_tokens or 0) + (other.thinking_tokens or 0) or None,
        )


class _Message(Struct, tag_field="role", frozen=True, omit_defaults=True, dict=True):
    @cached_property
    def line(self) -> bytes:
        """This message as JSON. The reader fills in the bytes that came, so unknown keys survive."""
        return msgspec.json.encode(self)


class SystemMessage(_Message, tag="system", frozen=True):
    """The system prompt. With `replaces`, it stands for the system lines before it."""

    content: str
    replaces: bool = False

    @property
    def text(self) -> str:
        return self.content


class _BlockMessage(_Message, frozen=True):
    content: list[Block]

    @property
    def text(self) -> str:
        return "\n".join([block.text for block in self.content if isinstance(block, TextBlock)])


class Summarised(Struct, frozen=True):
    """What a summary stands for: the first `messages` non-system messages, while their `digest` holds."""

    messages: int
    digest: str


class UserMessage(_BlockMessage, tag="user", frozen=True):
    """A prompt, or with `synthetic` a note that yoker wrote itself."""

    timestamp: int
    synthetic: bool = False
    compaction: Summarised | None = None
    metadata: Json | None = None


class AssistantMessage(_BlockMessage, tag="assistant", frozen=True):
    stop_reason: StopReason = field(name="stopReason")
    model: str
    provider: str
    usage: Usage
    timestamp: int
    error_message: str | None = None
    metadata: Json | None = None

    @property
    def text(self) -> str:
        # Providers cut an answer into blocks in mid-sentence, at each citation.
        return "".join([block.text for block in self.content if isinstance(block, TextBlock)])

    @property
    def calls(self) -> list[ToolCall]:
        return [block for block in self.content if isinstance(block, ToolCall)]

    @property
    def failed(self) -> bool:
        return self.stop_reason in ("error", "aborted")

    def noted(self, key: str) -> Any:
        """A value of `metadata`, or None."""
        return self.metadata.get(key) if self.metadata else None


class ToolResultMessage(_BlockMessage, tag="toolResult", frozen=True, rename="camel"):
    tool_call_id: str
    tool_name: str
    is_error: bool
    timestamp: int
    metadata: Json | None = None


Said = UserMessage | AssistantMessage | ToolResultMessage
Message = SystemMessage | Said


_last_time = 0


def now() -> int:
    """Epoch milliseconds, never the same twice: that is how a message is told from an echo of its twin."""
    global _last_time
    _last_time = max(time.time_ns() // 1_000_000, _last_time + 1)
    return _last_time


def well_formed(text: str) -> str:
    """Join surrogate pairs and turn lone surrogates, which no UTF-8 can hold, into U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def note(text: str) -> UserMessage:
    """A user message from yoker itself, which is no prompt."""
    return UserMessage([TextBlock(text)], now(), synthetic=True)


def is_prompt(message: Message) -> bool:
    return isinstance(message, UserMessage) and not message.synthetic
