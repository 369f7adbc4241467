"""The session during a turn: everything that was said, and the part of it that the model is sent."""

from collections.abc import Callable, Sequence

import msgspec

from yoke_py.stream.messages import AssistantMessage, Message, Said, Summarised, UserMessage
from yoke_py.stream.observations import Emit


class Transcript:
    def __init__(
        self, said: Sequence[Said], emit: Emit, store: Callable[[Sequence[Message]], None] | None = None
    ) -> None:
        self.said = list(said)
        self.visible = shortened(self.said)
        self._emit, self._store = emit, store

    def add(self, *messages: Said) -> None:
        self.said += messages
        self.visible = shortened(self.said) if any(map(is_summary, messages)) else [*self.visible, *messages]
        try:
            if self._store:  # First, so that whoever sees a line on stdout knows it is on disk.
                self._store(messages)
        finally:
            self._emit(*messages)

    def answer(self) -> str:
        """The last reply's text, after that of the paused replies which it resumed."""
        pieces = [self.said[-1].text]
        for message in reversed(self.said[:-1]):
            if isinstance(message, AssistantMessage) and message.noted("paused"):
                pieces.append(message.text)
            elif not (is_summary(message) or (isinstance(message, AssistantMessage) and message.failed)):
                break
        return "".join(reversed(pieces))


def is_summary(message: Said) -> bool:
    return isinstance(message, UserMessage) and message.compaction is not None


def shortened(said: Sequence[Said]) -> list[Said]:
    """The newest summary that still holds, in place of what it stands for."""
    summaries = [(at, m) for at, m in enumerate(said) if isinstance(m, UserMessage) and m.compaction]
    for at, summary in reversed(summaries):
        count = summary.compaction.messages if summary.compaction else 0
        if 0 < count <= at and summarised(said[:count]) == summary.compaction:
            return [summary, *(message for message in said[count:] if not is_summary(message))]
    return [message for message in said if not is_summary(message)] if summaries else list(said)


def summarised(said: Sequence[Said]) -> Summarised:
    """Taken over the meaning and not the bytes, so that passing through `jq` is no edit."""
    import hashlib

    digest = hashlib.sha256()
    for message in said:
        digest.update(msgspec.json.encode((message.__struct_config__.tag, message.content), order="sorted"))
    return Summarised(len(said), digest.hexdigest()[:16])
