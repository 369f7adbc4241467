"""What comes back from the web."""

from msgspec import Struct


class Page(Struct, frozen=True):
    """A fetched page. `url` is where the redirects ended; `cut` says that the body was longer."""

    url: str
    status: int
    content_type: str
    body: bytes
    text: str
    cut: bool


class Hit(Struct, frozen=True):
    title: str
    url: str
    snippet: str
