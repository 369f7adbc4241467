"""The web, under the URL and query rules. Built-in tools and plugins reach it the same way."""

import re
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from yoke_py.errors import Refused, ToolError
from yoke_py.guard import search
from yoke_py.guard.download import download, pinned
from yoke_py.guard.fetched import Hit, Page
from yoke_py.guard.gate import Guard
from yoke_py.guard.urls import check_domain, check_url

MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_ACCEPT = {"Accept": "text/html, text/markdown, text/plain;q=0.9, */*;q=0.8"}


class GuardedWeb:
    def __init__(self, guard: Guard, backend: str | None, url: str | None) -> None:
        self._guard, self._backend, self._url = guard, backend, url

    async def fetch(self, url: str) -> Page:
        policy = self._guard.policy
        self._guard.url(url, sending=True)
        for hop in range(MAX_REDIRECTS + 1):
            try:
                target = check_url(url, policy)
                reply = await download(await pinned(target, _ACCEPT, policy), target.host)
            except Refused as refusal:
                if not hop:
                    raise
                raise Refused(f"The page redirects, and that is refused. {refusal}") from None
            if not (reply.status in _REDIRECTS and reply.location):
                text = _decoded(reply.body, reply.content_type)
                return Page(target.url, reply.status, reply.content_type, reply.body, text, reply.cut)
            url = reply.location
        raise ToolError(f"The page redirects more than {MAX_REDIRECTS} times.")

    async def exchange(self, url: str, messages: Sequence[str], replies: int) -> list[str]:
        from yoke_py.guard.websocket import converse

        policy = self._guard.policy
        target = check_url(self._guard.url(re.sub(r"(?i)^ws(s?:)", r"http\1", url), sending=True), policy)
        for message in messages:
            self._guard.no_secret(message, "message")
        return await converse(await pinned(target, {}, policy), target, messages, replies)

    async def search(self, query: str) -> list[Hit]:
        self._guard.query(query, sending=True)
        hits = []
        for found in await search.ask(*search.chosen(self._backend, self._url), query):
            with suppress(Refused, ValueError):
                if found.url:
                    check_domain(urlsplit(found.url).hostname or "", self._guard.policy)
                    hits.append(Hit(found.title or found.url, found.url, found.content or ""))
        return hits[: search.MAX_HITS]

    def html_to_text(self, html: str) -> str:
        from yoke_py.guard.pages import Reading

        return Reading(html).text()


def _decoded(body: bytes, content_type: str) -> str:
    """In the character set that the header or the page's own `<meta>` declares, else UTF-8."""
    meta = re.findall(r"(?i)<meta[^>]*>", body[:2048].decode("latin-1")) if "html" in content_type else []
    declared = re.search(r"(?i)charset\s*=\s*[\"']?([\w-]+)", " ".join([content_type, *meta]))
    if declared and declared[1].lower() != "punycode":  # Python has that codec, and it is quadratic.
        with suppress(LookupError, ValueError):
            return body.decode(declared[1], "replace").removeprefix("\ufeff")
    return body.decode("utf-8-sig", "replace")
