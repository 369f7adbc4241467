"""What a session has cost, read from its messages alone."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from yoke_py.stream.messages import AssistantMessage, Said, Usage


class Spent(msgspec.Struct):
    """One model call. Those of subagents and summaries have no line, and stand in `metadata.spent`."""

    provider: str
    model: str
    usage: Usage


def spending(said: Iterable[Said]) -> Iterator[Spent]:
    for message in said:
        if isinstance(message, AssistantMessage):
            # yoke leaves the total at 0.
            yield Spent(message.provider, message.model, message.usage + Usage.of())
        elif message.metadata and "spent" in message.metadata:
            with suppress(msgspec.ValidationError):
                yield from msgspec.convert(message.metadata["spent"], list[Spent])
