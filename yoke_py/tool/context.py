"""What a running tool may ask of yoker."""

import threading
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct, field

from yoke_py.guard.fetched import Hit, Page
from yoke_py.guard.gate import Guard

if TYPE_CHECKING:
    from yoke_py.guard.sandbox import Shell


class Web(Protocol):
    async def fetch(self, url: str) -> Page: ...
    async def exchange(self, url: str, messages: Sequence[str], replies: int) -> list[str]: ...
    async def search(self, query: str) -> list[Hit]: ...
    def html_to_text(self, html: str) -> str: ...


class Memory(Protocol):
    def entries(self) -> dict[str, str]: ...
    def remember(self, key: str, value: str) -> None: ...
    def forget(self, key: str) -> bool: ...


class Nushell(Struct, frozen=True):
    plugins: Sequence[str]
    include_paths: Sequence[str]
    config: str | None


class Services(Protocol):
    """Each of these is made when it is first used."""

    @property
    def web(self) -> Web: ...
    @property
    def memory(self) -> Memory: ...
    @property
    def shell(self) -> "Shell": ...
    @property
    def nushell(self) -> Nushell: ...


class ToolContext(Struct):
    """Ask for it with a parameter of this type. The model never sees that parameter."""

    guard: Guard
    services: Services
    timeout: float
    progress: Callable[[str], None]
    """Shows live output as a `progress_message` line. Any thread may call it."""
    spawn: Callable[[str, str | None], Awaitable[str]]
    """Runs a subagent on a prompt, under an agent definition's name or none, and gives its answer."""
    cancelled: threading.Event = field(default_factory=threading.Event)
    """Set once nobody waits for the result. A thread cannot be killed, so a blocking tool should look."""

    @property
    def workspace(self) -> str:
        return self.guard.policy.workspace

    @property
    def memory(self) -> Memory:
        return self.services.memory

    async def fetch(self, url: str) -> Page:
        """GET a page under the URL rules, which hold at each redirect."""
        return await self.services.web.fetch(url)

    async def websocket(self, url: str, *messages: str, replies: int = 1) -> list[str]:
        """Connect under the URL rules, send the messages, and wait for so many replies."""
        return await self.services.web.exchange(url, messages, replies)

    def html_to_text(self, html: str) -> str:
        return self.services.web.html_to_text(html)
