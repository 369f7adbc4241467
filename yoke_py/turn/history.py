"""The history pass: any stored session to messages that the target accepts.

What it makes of a step never depends on later ones, so each request begins with the one
before and prompt caches hit. Of its result it holds that:

- It begins with a user message, and ends on an assistant message only to resume a paused one.
- Each reply's calls are followed at once by their results, in call order, then by one user message at most.
- No two user or assistant messages are neighbours. None is empty, and no text block is blank.
- Call ids are unique and fit the target. Tool names fit every provider. With no tools, there are no calls.
- Only a reply that the target itself made has thinking or `metadata`. In any other, calls come last.
"""

import re
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from yoke_py.provider.request import Identity
from yoke_py.provider.state import joined, resume_token
from yoke_py.stream.images import IMAGE_TYPES
from yoke_py.stream.messages import (
    AssistantMessage,
    Block,
    ImageBlock,
    Said,
    TextBlock,
    ThinkingBlock,
    ToolCall,
    ToolResultMessage,
    UserMessage,
)
from yoke_py.tool.function import wire_name

UNKNOWN_OUTCOME = "This call was interrupted, and its outcome is unknown."
YOKE_PROVIDERS = {"google": "gemini", "local": "ollama"}
_GO_ON = "Continue."
_YOKE_SIGNATURE = "__thought_signature"

Step = tuple[AssistantMessage | None, list[Said]]


class History(Struct):
    """Keeps what it made of all but the last step, so that a long turn does not redo its whole session."""

    target: Identity
    tools: bool
    state: bool = True
    _seen: list[Said] = []
    """The steps that `_sent` was made of, and the reply that began the next."""
    _sent: list[Said] = []
    _used_ids: set[str] = set()

    def prepare(self, said: list[Said]) -> list[Said]:
        start = max(len(self._seen) - 1, 0)
        steps = list(_steps(said[start:]))
        if said[: len(self._seen)] != self._seen or any(_dropped(reply) for reply, _ in steps):
            steps, self._sent, self._used_ids = list(_steps(said)), [], set()
        dropped = max((index for index, (reply, _) in enumerate(steps) if _dropped(reply)), default=-1)
        for index, step in enumerate(steps[:-1]):
            self._add(step, self._sent, self._used_ids, index > dropped)
        self._seen = said[: next((n for n in range(len(said), 0, -1) if _begins_step(said[n - 1])), 0)]
        sent = list(self._sent)
        self._add(steps[-1], sent, set(self._used_ids), len(steps) - 1 > dropped)
        return _framed(sent)

    def _add(self, step: Step, sent: list[Said], used_ids: set[str], with_state: bool) -> None:
        reply, after = step
        calls = reply.calls if reply else []
        results, notes = _paired(calls, after)
        if reply:
            own = made_by(reply, self.target)
            state = own and self.state and with_state
            if self.tools:
                ids = [_free_id(call.id if own else "", self.target, used_ids) for call in calls]
                sendable = _reply(reply, ids, state=state)
                _append(sent, sendable)
                sent += map(_result, results, sendable.calls)
            else:
                _append(sent, _reply(reply, None, state=state and not calls))
                notes = [block for result in results for block in _as_text(result)] + notes
            if reply.noted("paused") and not (calls or notes or _resumable(sent)):
                notes = [TextBlock(_GO_ON)]
        if notes:
            _append(sent, UserMessage(notes, 0))


def made_by(reply: AssistantMessage, target: Identity) -> bool:
    return (
        reply.model == target.model
        and YOKE_PROVIDERS.get(reply.provider, reply.provider) == target.provider
        and reply.noted("api") in (target.api, None)
    )


def unanswered(said: Sequence[Said]) -> list[ToolCall]:
    """The calls of the last reply that have no result, if nobody has said anything since."""
    *_, (reply, after) = _steps(said)
    if not reply or not all(isinstance(message, ToolResultMessage) for message in after):
        return []
    results, _ = _paired(reply.calls, after)
    return [call for call, result in zip(reply.calls, results, strict=True) if result.timestamp < 0]


def _steps(said: Sequence[Said]) -> Iterator[Step]:
    """Each reply that counts, with what follows it."""
    reply: AssistantMessage | None = None
    after: list[Said] = []
    for message in said:
        if not isinstance(message, AssistantMessage):
            after.append(message)
        elif not message.failed:
            if not _asked_again(reply, after):
                yield reply, after
            reply, after = message, []
    yield (None, []) if _asked_again(reply, after) else (reply, after)


def _begins_step(message: Said) -> bool:
    return isinstance(message, AssistantMessage) and not message.failed


def _dropped(reply: AssistantMessage | None) -> bool:
    """Whether it was asked for without the state before it, which had been rejected."""
    return bool(reply and reply.noted("state_dropped"))


def _asked_again(reply: AssistantMessage | None, after: list[Said]) -> bool:
    return reply is not None and reply.stop_reason == "length" and not after and not reply.calls


def _paired(calls: list[ToolCall], after: list[Said]) -> tuple[list[ToolResultMessage], list[Block]]:
    """A result for each call, and all else as the blocks of one user message."""
    waiting: dict[str, list[int]] = {}
    for index, call in reversed(list(enumerate(calls))):
        waiting.setdefault(call.id, []).append(index)
    found: dict[int, ToolResultMessage] = {}
    notes: list[Block] = []
    for message in after:
        if not isinstance(message, ToolResultMessage):
            notes += _visible(message.content)
        elif places := waiting.get(message.tool_call_id):
            found[places.pop()] = message
        else:
            notes += _as_text(message)
    return [found.get(index) or _unknown(call) for index, call in enumerate(calls)], notes


def _unknown(call: ToolCall) -> ToolResultMessage:
    return ToolResultMessage([TextBlock(UNKNOWN_OUTCOME)], call.id, call.name, True, timestamp=-1)


def _free_id(native: str, target: Identity, used: set[str]) -> str:
    chosen, position = native, len(used)
    while chosen in used or not re.fullmatch(target.call_id, chosen):
        # Nine letters and digits: the one form that every provider takes.
        chosen, position = f"c{position:08d}", position + 1
    used.add(chosen)
    return chosen


def _reply(reply: AssistantMessage, ids: list[str] | None, *, state: bool) -> AssistantMessage:
    content: list[Block] = []
    new_ids = iter(ids or ())
    metadata = (reply.metadata or {}) if state else None
    for block in reply.content:
        if isinstance(block, ToolCall):
            arguments = block.arguments
            if _YOKE_SIGNATURE in arguments:
                arguments = {key: value for key, value in arguments.items() if key != _YOKE_SIGNATURE}
            call = ToolCall(next(new_ids, ""), wire_name(block.name), arguments)
            content.append(call if ids is not None else _call_as_text(call))
        elif isinstance(block, ThinkingBlock):
            content += [block] if state and (block.thinking or block.signature) else []
        elif isinstance(block, ImageBlock):
            content.append(TextBlock("[image]"))
        elif not _blank(block.text):
            content.append(block)
        elif content and isinstance(last := content[-1], TextBlock):  # The space between two citations.
            content[-1] = TextBlock(last.text + block.text)
    if not state:
        content.sort(key=lambda block: isinstance(block, ToolCall))
    return replace(reply, content=content, metadata=metadata)


def _result(result: ToolResultMessage, call: ToolCall) -> ToolResultMessage:
    content = _visible(result.content) or [TextBlock("(no output)")]
    return ToolResultMessage(content, call.id, call.name, result.is_error, 0)


def _visible(content: list[Block]) -> list[Block]:
    """What a user message or a result can carry."""
    visible: list[Block] = []
    for block in content:
        if isinstance(block, TextBlock):
            visible += [] if _blank(block.text) else [block]
        elif isinstance(block, ImageBlock):
            usable = block.data and block.mime_type in IMAGE_TYPES
            visible.append(
                block if usable else TextBlock(f"[an image that cannot be shown: {block.mime_type}]")
            )
        elif isinstance(block, ToolCall):
            visible.append(_call_as_text(block))
    return visible


def _blank(text: str) -> bool:
    return not text or text.isspace()


def _call_as_text(call: ToolCall) -> TextBlock:
    return TextBlock(f"\n[Called {call.name} with {msgspec.json.encode(call.arguments).decode()}]")


def _as_text(result: ToolResultMessage) -> list[Block]:
    kind = "Error from" if result.is_error else "Result of"
    images = _visible([block for block in result.content if isinstance(block, ImageBlock)])
    return [TextBlock(f"[{kind} {result.tool_name or 'a tool'}]\n{result.text}"), *images]


def _append(sent: list[Said], message: UserMessage | AssistantMessage) -> None:
    if not _resumable([message]) and all(isinstance(block, ThinkingBlock) for block in message.content):
        return
    last = sent[-1] if sent else None
    if isinstance(last, UserMessage) and isinstance(message, UserMessage):
        sent[-1] = UserMessage(last.content + message.content, 0)
    elif isinstance(last, AssistantMessage) and isinstance(message, AssistantMessage):
        sent[-1] = _merged(last, message)
    else:
        sent.append(message)


def _resumable(sent: Sequence[Said]) -> bool:
    return bool(sent) and isinstance(last := sent[-1], AssistantMessage) and resume_token(last) is not None


def _merged(first: AssistantMessage, second: AssistantMessage) -> AssistantMessage:
    if _resumable([first]):
        metadata = (second.metadata or {}) | {"state": joined(first, second)}
        return replace(second, content=first.content + second.content, metadata=metadata)
    before = list(first.content) if first.metadata is None else _unthinking(first)
    if before and isinstance(last := before[-1], TextBlock):
        before[-1] = TextBlock(last.text + "\n\n")
    before += _unthinking(second)
    return replace(second, content=before, metadata=None)


def _unthinking(reply: AssistantMessage) -> list[Block]:
    return [block for block in reply.content if not isinstance(block, ThinkingBlock)]


def _framed(sent: list[Said]) -> list[Said]:
    if not sent or not isinstance(sent[0], UserMessage):
        sent.insert(0, UserMessage([TextBlock("(The conversation begins.)")], 0))
    if isinstance(sent[-1], AssistantMessage) and not _resumable(sent):
        sent.append(UserMessage([TextBlock(_GO_ON)], 0))
    return sent
