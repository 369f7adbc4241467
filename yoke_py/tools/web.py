"""Searching and reading the web."""

from functools import partial
from typing import Annotated, Literal

from yoke_py.errors import ToolError
from yoke_py.guard.fetched import Page
from yoke_py.guard.redact import MARGIN
from yoke_py.stream.images import image_type
from yoke_py.stream.messages import well_formed
from yoke_py.tool.context import ToolContext
from yoke_py.tool.function import tool
from yoke_py.tool.markers import Query, Url
from yoke_py.tool.output import MAX_BYTES, MAX_LINES, NOTE_ROOM, Result, clip
from yoke_py.tool.threads import in_thread

SNIPPET = 1500


@tool(read_only=True)
async def web_search(context: ToolContext, query: Annotated[str, Query()]) -> Result:
    """Search the web. Gives titles, URLs and excerpts."""
    if not query.strip():
        raise ToolError("Give a query.")
    hits = await context.services.web.search(query)
    redact = context.guard.redact
    entries = [
        f"{hit.title}\n{hit.url}\n{clip(' '.join(redact(hit.snippet).split()), SNIPPET)}" for hit in hits
    ]
    sources = [{"url": hit.url, "title": hit.title} for hit in hits]
    return Result("\n\n".join(entries) or "No results.", {"sources": sources})


@tool(read_only=True)
async def web_fetch(
    context: ToolContext,
    url: Annotated[str, Url()],
    format: Literal["markdown", "text", "html"] = "markdown",
    offset: Annotated[int, "Characters to skip"] = 0,
) -> Result:
    """Read a web page."""
    page = await context.fetch(url)
    failed = not 200 <= page.status < 300
    if not failed and not page.cut and image_type(page.body):
        return Result(page.body, {"sources": [{"url": page.url, "title": page.url}]})
    if not failed and ("\0" in page.text[:8192] or page.body.startswith(b"%PDF-")):
        raise ToolError(f"{page.url} is {page.content_type or 'binary'}. Only text and images can be read.")
    title, text, whole = await in_thread(partial(_converted, page, format, offset + MAX_BYTES + MARGIN))
    text = context.guard.redact(well_formed(text))
    if failed:
        raise ToolError(f"{page.url} answered HTTP {page.status}.\n{clip(text, 500)}".rstrip())
    sources = [{"url": page.url, "title": title or page.url}]
    return Result(_part(text, offset, whole, page.cut), {"sources": sources})


def _converted(page: Page, format: str, wanted: int) -> tuple[str, str, bool]:
    """The title, the content as far as it is wanted, and whether that is all of it."""
    if "html" not in (page.content_type or page.text[:100]).lower():
        return "", page.text, True
    from yoke_py.guard.pages import Reading

    if format == "html":
        return Reading(page.text, 1).title, page.text, True
    reading = Reading(page.text, wanted)
    return reading.title, reading.text() if format == "text" else reading.markdown(page.url), reading.whole


def _part(text: str, offset: int, whole: bool, cut: bool) -> str:
    if offset < 0:
        raise ToolError("offset cannot be negative.")
    if offset and offset >= len(text):
        raise ToolError(f"The page has {len(text)} characters, so offset cannot be {offset}.")
    part = text[offset : offset + MAX_BYTES].encode()[: MAX_BYTES - NOTE_ROOM].decode(errors="ignore")
    part = "\n".join(part.split("\n")[: MAX_LINES - 1])
    if (end := offset + len(part)) < len(text) or not whole:
        return f"{part}\n[The page goes on. Continue with offset={end}.]"
    return f"{part}\n[The page is too large to read further.]" if cut else part or "The page is empty."
