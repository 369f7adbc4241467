"""The one reader: any input to a context, or to text that joins the prompt."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct

from yoke_py.errors import InputError
from yoke_py.stream.foreign import ROLES, full_form
from yoke_py.stream.messages import AssistantMessage, Json, Message, Said, SystemMessage
from yoke_py.stream.observations import (
    FORMAT_VERSION,
    AgentStart,
    ErrorLine,
    Line,
    Observation,
    WarningLine,
)
from yoke_py.stream.runs import Run, Runs
from yoke_py.stream.values import Broken, Torn, Value, loads, values, without_stubs

MAX_INPUT = 256 * 2**20
_REMARKS = ("warning", "request", "retry", "check")
"""Logs have lines of these types too, and of type `error`. No run of ours begins with one of these."""
_OBSERVATIONS = {kind.__struct_config__.tag: kind for kind in Observation.__args__}
_OF_A_CONTEXT = (AgentStart, ErrorLine)


class Context(Struct):
    """A session: one system line at most, then everything that was said."""

    system: SystemMessage | None = None
    said: list[Said] = []
    warnings: list[WarningLine] = []
    torn_tail: int = 0
    """The length in bytes of a torn line at the very end."""

    @property
    def messages(self) -> list[Message]:
        return [self.system, *self.said] if self.system else list(self.said)

    def __add__(self, other: "Context") -> "Context":
        merged = context_of([*self.messages, AgentStart(), *other.messages]) if other.messages else self
        return Context(merged.system, merged.said, self.warnings + other.warnings)


def read(data: bytes, kind: Literal["auto", "context", "text"] = "auto") -> Context | str:
    if len(data) > MAX_INPUT:
        raise InputError(f"the input is over {MAX_INPUT >> 20} MiB")
    data = data.removeprefix(BOM_UTF8)
    if kind == "text" or (kind == "auto" and not is_context(data)):
        return decode_text(data, "the input")
    return read_context(data)


def read_context(data: bytes) -> Context:
    return context_of(read_lines(data, only=_OF_A_CONTEXT))


def context_in(container: Any, number: int = 1) -> Context:
    """The context in what `loads` made of the line with this number."""
    return context_of(_lines_of([Value(number, container, None)], _OF_A_CONTEXT))


def decode_text(data: bytes, name: str) -> str:
    if b"\0" in data:
        raise InputError(
            f"{name} is binary or UTF-16, not text: convert it with iconv, or use -f for an image"
        )
    return data.decode("utf-8-sig", "backslashreplace")


def read_lines(
    data: bytes, number: int = 1, only: tuple[type, ...] = Observation.__args__
) -> Iterator[Line | Torn]:
    """Every message, and every observation of the kinds in `only`, in the order in which they stand."""
    return _lines_of(values(data.removeprefix(BOM_UTF8), number), only)


def _lines_of(found: Iterable[Value | Torn], only: tuple[type, ...]) -> Iterator[Line | Torn]:
    wanted = {tag: kind for tag, kind in _OBSERVATIONS.items() if kind in only}
    for value in found:
        if isinstance(value, Torn):
            yield value
            continue
        try:
            yield from _lines(value, wanted)
        except ValueError as error:
            raise InputError(f"line {value.number}: {error}") from None


def context_of(lines: Iterable[Line | Torn]) -> Context:
    context, runs = Context(), Runs()
    failure = None
    for line in lines:
        if isinstance(line, Message):
            runs.add(line)
        elif isinstance(line, Torn):
            context.torn_tail = line.tail
            context.warnings.append(line.warning)
        elif line.agent:
            continue
        elif isinstance(line, AgentStart):
            runs.start(Run(marked=True, continues=line.continues))
            failure = None
        elif isinstance(line, ErrorLine):
            failure = line
        elif isinstance(line, WarningLine):
            context.warnings.append(line)
    system, context.said = runs.finish()
    context.system = _joined(system)
    if failure and not context.messages:
        raise InputError(f"the input holds an error and no message: {failure.message}")
    last = context.said[-1] if context.said else None
    if not failure and isinstance(last, AssistantMessage) and last.stop_reason == "error":
        failure = ErrorLine("error", last.error_message or "no cause is noted")  # A file of messages alone.
    if failure and failure.code != "paused":
        context.warnings.append(WarningLine("last_run_failed", f"the last run failed: {failure.message}"))
    if runs.missing:
        message = f"a run was cut while it echoed its input: {runs.missing} messages are only in that input"
        context.warnings.append(WarningLine("cut_echo", message))
    return context


def _lines(value: Value, wanted: dict[Any, type[Observation]]) -> Iterator[Line]:
    number, data, raw = value.number, value.data, value.raw
    if isinstance(data, Message):
        data.__dict__["line"] = raw
        yield data
    elif isinstance(data, dict) and "role" in data:
        yield from _messages(data, raw)
    elif (items := _contents(data)) is not None:
        for index, item in enumerate(items, 1):
            try:
                yield from _lines(Value(number, item, None), wanted)
            except ValueError as error:
                raise ValueError(f"item {index}: {error}") from None
        if isinstance(data, dict) and data.get("exit_code") and "error" in data and "error" in wanted:
            yield ErrorLine(str(data.get("status")), str(data["error"]))  # The result of a batch's job.
    elif not isinstance(data, dict):
        raise ValueError(
            f"expected a JSON object, not {msgspec.json.encode(data)[:40].decode(errors='ignore')}"
        )
    elif "type" not in data:
        yield WarningLine("skipped_line", f"line {number} has neither role nor type, and was skipped")
    elif (kind := wanted.get(str(data["type"]))) and (line := _observation(data, kind)):
        if isinstance(line, AgentStart) and (line.version or 0) > FORMAT_VERSION:
            raise ValueError(f"format version {line.version} is newer than this yoker reads; upgrade it")
        yield line


def _messages(data: Json, raw: bytes | None) -> list[Message]:
    try:
        message: Message = msgspec.convert(data, Message)
    except msgspec.ValidationError:
        return full_form(data)
    message.__dict__["line"] = raw or msgspec.json.encode(data)
    return [message]


def _observation(data: Json, kind: type[Observation]) -> Observation | None:
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError:
        return None


def _contents(data: Any) -> list[Any] | None:
    """The items of a container. An Anthropic request keeps its system prompt beside the messages."""
    if isinstance(data, dict) and isinstance(data.get("messages"), list) and "type" not in data:
        system = [{"role": "system", "content": data["system"]}] if data.get("system") else []
        return [*system, *data["messages"]]
    return data if isinstance(data, list) else None


def _joined(system: list[SystemMessage]) -> SystemMessage | None:
    if len(system) < 2:
        return system[0] if system else None
    parts, lines = list[str](), set[str]()
    for text in dict.fromkeys(message.content for message in system):
        # It may have been joined by an earlier run. A new line shows that it was not, without a search.
        if not (lines.issuperset(text.split("\n")) and f"\n\n{text}\n\n" in "\n\n".join(["", *parts, ""])):
            parts.append(text)
            lines.update(text.split("\n"))
    joined = SystemMessage("\n\n".join(parts), system[0].replaces)
    fields = {key: value for message in system for key, value in loads(message.line).items()}
    joined.__dict__["line"] = msgspec.json.encode(fields | {"content": joined.content})
    return joined


def is_context(data: bytes) -> bool:
    head = data[:4096].lstrip()
    if not re.match(rb"\{|\[\s*[\[{]", head):
        return False
    try:
        first = next(values(data))
    except Broken:
        return _begins_like_context(head)
    if not isinstance(first, Torn):
        remark = isinstance(first.data, dict) and first.data.get("type") in _REMARKS
        return _is_ours(first.data) and not (remark and b'"role"' not in data)
    if first.tail and head.startswith(b'{"role') and _begins_like_context(head):
        raise InputError(f"line {first.number}: not JSON: it ends too soon")
    return _begins_like_context(head)


def _begins_like_context(head: bytes) -> bool:
    opening = rf'"role"\s*:\s*"(?i:{"|".join(ROLES)})"|"type"\s*:\s*"(?:tools|agent_start|turn_start)"'
    pattern = rf'(?:\{{[^\[\]{{}}]*"messages"\s*:\s*)?\[?\s*\{{\s*(?:{opening})'
    text = head.decode(errors="replace")
    return bool(re.match(pattern, text) or re.match(pattern, without_stubs(text)))


def _is_ours(data: Any) -> bool:
    if isinstance(data, dict) and "role" in data:
        return str(data["role"]).lower() in ROLES and ("content" in data or "tool_calls" in data)
    if (items := _contents(data)) is not None:
        return _is_ours(items[0]) if items else isinstance(data, dict)
    if isinstance(data, dict) and (kind := _OBSERVATIONS.get(str(data.get("type")))):
        generic = data["type"] in ("error", *_REMARKS)
        our_keys = data.keys() <= {"type", *kind.__struct_fields__}
        if our_keys and (kind is AgentStart or isinstance(data.get("tools"), list)):
            return True  # A run's first line, whatever a filter has done to its values.
        return (our_keys or not generic) and _observation(data, kind) is not None
    return isinstance(data, Message)
