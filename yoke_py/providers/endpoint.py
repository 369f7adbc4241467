"""A model at an address, and the contract that each wire protocol's module fulfils."""

import re
from collections.abc import Callable
from importlib import import_module
from typing import Protocol, cast

from msgspec import Struct

from yoke_py.provider.draft import Draft
from yoke_py.provider.request import Api, Request
from yoke_py.providers.table import Vendor
from yoke_py.stream.messages import Json


class Endpoint(Struct, frozen=True):
    vendor: Vendor
    model: str
    api: Api
    base_url: str
    """With no slash at the end."""
    key: str | None = None
    key_env: str | None = None
    """The variable to name when the key is missing or refused."""
    custom: bool = False
    """The base URL is not the vendor's own."""
    window: int | None = None
    params: Json = {}

    @property
    def custom_url(self) -> str | None:
        """What a session records of the address."""
        return public_url(self.base_url) if self.custom else None


class Call(Struct, frozen=True):
    url: str
    headers: dict[str, str]
    body: Json


class Events(Protocol):
    """Reads one response into a draft."""

    done: bool
    """The protocol's end marker has come."""

    def feed(self, payload: bytes) -> None:
        """Take one event: an SSE `data` value, or a line of NDJSON."""

    def end(self) -> None:
        """The body is over. If `draft.finish` is still None after this, the stream was broken."""


class Wire(Protocol):
    """A module in this package, named after its `--api` value."""

    Reader: Callable[[Endpoint, Draft], Events]

    def call(self, endpoint: Endpoint, request: Request) -> Call: ...
    def call_id(self, endpoint: Endpoint) -> str: ...
    def searches(self, endpoint: Endpoint, beside_tools: bool) -> bool: ...


def wire_of(api: Api) -> Wire:
    return cast(Wire, import_module(f"yoke_py.providers.{api.replace('-', '_')}"))


def public_url(url: str) -> str:
    """Without the user and password."""
    return re.sub(r"^(\w+://)[^/]*@", r"\1", url) if "@" in url else url
