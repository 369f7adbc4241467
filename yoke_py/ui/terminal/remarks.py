"""The rows of all that is neither a reply nor a call."""

import re

from rich.style import Style
from rich.text import Text

from yoke_py.stream.messages import ImageBlock, UserMessage
from yoke_py.stream.observations import Check, Compaction, ErrorLine, Retry, WarningLine
from yoke_py.ui.summary import duration, one_line
from yoke_py.ui.terminal.layout import clipped, literal, marked, wrapped

PROMPT_LINES = 20
CHECK_LINES = 8
LONGEST = 4000
LONGEST_URL = 160
Remark = Check | Compaction | ErrorLine | Retry | WarningLine


def prompt(message: UserMessage, width: int) -> list[Text]:
    if message.synthetic:
        return [clipped(literal(f"· {one_line(message.text)}", "dim"), width)]
    whole = message.text.strip()
    shown = "\n".join(whole[:LONGEST].split("\n")[:PROMPT_LINES])
    text = literal(shown, "bold")
    if len(shown) < len(whole):
        text.append(f"\n… {len(whole) - len(shown):,} more characters", "dim")
    text.append(" [image]" * sum(isinstance(block, ImageBlock) for block in message.content), "dim")
    return marked("›", "bold cyan", text, width)


def remark(line: Remark, width: int) -> list[Text]:
    match line:
        case WarningLine():
            return marked("!", "yellow", literal(line.message[:LONGEST], "yellow"), width)
        case ErrorLine():
            return marked("✗", "red", literal(line.message[:LONGEST], "red"), width)
        case Retry():
            wait = f" in {duration(line.delay_ms)}" if line.delay_ms else ""
            return marked(
                "↻", "yellow", literal(f"{one_line(line.message)}; trying again{wait}", "dim"), width
            )
        case Compaction():
            sizes = f"about {line.tokens_before:,} tokens to {line.tokens_after:,}"
            return marked("≡", "blue", Text(f"summarised {line.messages:,} messages, {sizes}", "dim"), width)
        case Check():
            return _check(line, width)


def sources(titles: dict[str, str], width: int, *, links: bool) -> list[Text]:
    rows = [Text("Sources", "dim bold")]
    for number, (url, title) in enumerate(titles.items(), 1):
        mark, address = f"{number}.", literal(" ".join(url.split()), "dim")
        indent = " " * (len(mark) + 1)
        if links and re.fullmatch(r"https?://[!-~]+", url):
            # Gemini's are redirects of several rows each.
            address = clipped(address, width - len(indent)) if len(url) > LONGEST_URL else address
            address.stylize(Style(link=url))
        head = Text.assemble((mark, "dim"), " ", literal(title), "  " if title else "")
        # An address is left for the terminal to wrap, so that it can be copied whole.
        if not title or head.cell_len + address.cell_len <= width:
            rows.append(Text.assemble(head, address))
        else:
            rows += [*marked(mark, "dim", literal(title), width), Text.assemble(indent, address)]
    return rows


def totals(text: str, width: int) -> list[Text]:
    """Broken between its parts."""
    rows: list[str] = []
    for part in text.split(" · "):
        if rows and len(rows[-1]) + len(part) + 3 <= width:
            rows[-1] += f" · {part}"
        else:
            rows.append(part)
    return [row for each in rows for row in wrapped(literal(each, "dim"), width)]


def _check(check: Check, width: int) -> list[Text]:
    name = Text("schema" if check.kind == "schema" else "check", "bold")
    if check.passed:
        return marked("✓", "green", Text.assemble(name, ("  passed", "dim")), width)
    tail = check.output.rstrip()[-LONGEST:].splitlines()[-CHECK_LINES:]
    rows = marked("✗", "red", Text.assemble(name, ("  failed", "red")), width)
    return rows + [clipped(literal(f"  {line}", "dim"), width) for line in tail]
