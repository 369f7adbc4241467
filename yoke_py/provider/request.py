"""What is asked, and of whom."""

from typing import Literal, Protocol

from msgspec import Struct

from yoke_py.provider.draft import Draft
from yoke_py.stream.messages import Json, Said
from yoke_py.tool.function import Tool

Api = Literal["anthropic", "openai-responses", "openai-chat", "gemini", "ollama"]
Thinking = Literal["default", "off", "minimal", "low", "medium", "high"]


class Identity(Struct, frozen=True, kw_only=True):
    """The model, as far as a session needs to know it."""

    provider: str
    model: str
    api: str
    custom_url: str | None = None
    """The base URL without credentials, if it is not the vendor's own."""
    call_id: str = ".+"
    """The pattern that a call's id must match."""


class Tuning(Struct, frozen=True):
    """Model settings. None is sent unless it was asked for or the protocol requires it."""

    thinking: Thinking = "default"
    temperature: float | None = None
    max_tokens: int | None = None
    params: Json = {}


class Request(Struct, frozen=True):
    """`messages` have been through the history pass: see `yoke_py.turn.history` for what holds of them."""

    system: str
    messages: list[Said]
    tools: list[Tool] = []
    web_search: bool = False
    tuning: Tuning = Tuning()


class Provider(Protocol):
    @property
    def identity(self) -> Identity: ...

    def searches(self, beside_tools: bool) -> bool:
        """Whether the provider can search the web itself."""

    def describe(self, request: Request) -> tuple[str, Json]:
        """The URL and the body that `reply` would send."""

    async def reply(self, request: Request, draft: Draft) -> None:
        """Send the request once, and write the reply into the draft. Raises ProviderError or Unavailable."""
