"""A scripted model, for testing tools through a real turn with no network."""

from collections.abc import Sequence
from typing import Any

import msgspec

from yoke_py.errors import ProviderError
from yoke_py.provider.draft import Draft
from yoke_py.provider.request import Identity, Request
from yoke_py.stream.messages import Json, ToolResultMessage
from yoke_py.tool.function import wire_name

__all__ = ["Call", "ScriptedProvider"]


class Call:
    """A tool call for the model to make."""

    def __init__(self, name: str, /, **arguments: Any) -> None:
        self.name, self.arguments = name, arguments


class ScriptedProvider:
    """Gives its replies in order: text, a call, or a list of them. Pass it as an Agent's `model`."""

    identity = Identity(provider="scripted", model="scripted", api="scripted")

    def __init__(self, *replies: str | Call | Sequence[str | Call]) -> None:
        self.requests: list[Request] = []
        self._replies = list(replies)

    @property
    def results(self) -> list[ToolResultMessage]:
        """The tool results that the model was last shown."""
        messages = self.requests[-1].messages if self.requests else []
        return [each for each in messages if isinstance(each, ToolResultMessage)]

    def searches(self, beside_tools: bool) -> bool:
        return False

    def describe(self, request: Request) -> tuple[str, Json]:
        return "scripted:", {"system": request.system, "messages": msgspec.to_builtins(request.messages)}

    async def reply(self, request: Request, draft: Draft) -> None:
        self.requests.append(request)
        if not self._replies:
            raise ProviderError("the script has no reply left")
        reply = self._replies.pop(0)
        for index, item in enumerate([reply] if isinstance(reply, str | Call) else reply):
            if isinstance(item, str):
                draft.text(item)
            else:
                part = draft.call(index)
                part.name = wire_name(item.name)
                draft.add(part, msgspec.json.encode(item.arguments).decode())
        draft.finish = "stop"
