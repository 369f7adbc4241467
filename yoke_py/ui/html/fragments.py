"""Pieces of markup. Each function takes untrusted values and gives trusted HTML."""

import re
from collections.abc import Iterable, Mapping

from yoke_py.stream.images import IMAGE_TYPES
from yoke_py.stream.messages import Block, ImageBlock, Json, TextBlock
from yoke_py.tools.diff import unified
from yoke_py.ui.html.markdown import link_tag
from yoke_py.ui.html.tree import escape
from yoke_py.ui.text import as_text

_DIFF_KINDS = {"+": "added", "-": "removed", "@": "hunk"}


def plain(content: Iterable[Block]) -> str:
    """Text as it was typed or printed, and images."""
    return "".join(
        f'<div class="plain">{escape(block.text)}</div>' if isinstance(block, TextBlock) else image(block)
        for block in content
        if isinstance(block, TextBlock | ImageBlock)
    )


def image(block: ImageBlock) -> str:
    if block.mime_type not in IMAGE_TYPES:
        return f"<p>[image: {escape(block.mime_type)}]</p>"
    return f'<img alt="An attached image" src="data:{block.mime_type};base64,{escape(block.data)}">'


def folded(title: str, text: str, kind: str = "aside") -> str:
    body = f'<div class="plain">{escape(text)}</div>'
    return f'<details class="{kind}"><summary>{escape(title)}</summary>{body}</details>'


def notice(kind: str, text: str) -> str:
    return f'<p class="notice {kind}">{escape(text)}</p>'


def arguments(args: Json) -> str:
    rows = "".join(
        f"<dt>{escape(name)}</dt><dd>{escape(as_text(value))}</dd>" for name, value in args.items()
    )
    return f'<dl class="arguments">{rows}</dl>' if rows else ""


def totals(text: str) -> str:
    """In parts, so that a narrow window breaks the line between two of them."""
    parts = " · ".join(f"<span>{escape(part)}</span>" for part in text.split(" · "))
    return f'<span class="usage">{parts}</span>'


def source_list(titles: Mapping[str, str]) -> str:
    items = "".join(f"<li>{link_tag(url)}{escape(title or url)}</a></li>" for url, title in titles.items())
    return f'<ol class="sources" aria-label="Sources">{items}</ol>' if items else ""


def diff(text: str) -> str:
    lines = text.removesuffix("\n").split("\n")
    if len(lines) > 1 and lines[0].startswith("--- ") and lines[1].startswith("+++ "):
        del lines[:2]
    rows = "".join(
        f'<span class="{_DIFF_KINDS.get(line[:1], "same")}">{escape(line + chr(10))}</span>' for line in lines
    )
    return f'<pre class="diff"><code>{rows}</code></pre>' if text else ""


def diff_of_call(name: str, args: Json) -> str:
    """A session keeps no diffs, so this shows the change that a call asked for."""
    old, new = ("", args.get("content")) if name == "write_file" else map(args.get, ("old_text", "new_text"))
    if name not in ("write_file", "edit_file") or not (isinstance(old, str) and isinstance(new, str)):
        return ""
    before, after = (text.removesuffix("\n").encode() + b"\n" * bool(text) for text in (old, new))
    # The line numbers go: they count from the start of the excerpt, and not of the file.
    hunks = re.split(r"(?m)^@@.*\n", unified("", before, after))
    return diff(hunks[0] + "@@\n".join(hunks[1:]))
