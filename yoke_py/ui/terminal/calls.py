"""The rows of a tool call: while it runs, and once it has a result."""

import time
from dataclasses import dataclass

from rich.text import Text

from yoke_py.stream.messages import Block, ImageBlock, Json
from yoke_py.ui.summary import call_summary, duration, result_summary, result_text
from yoke_py.ui.terminal.layout import beside, chopped, clipped, literal, wrapped

TAIL_ROWS = 4
TAIL_CHARACTERS = 2000
DIFF_LINES = 60
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim cyan"}
_INDENT = Text("  ")


@dataclass
class Call:
    name: str
    args: Json
    started: float | None = None
    tail: str = ""
    announced: bool = False
    """Its line is written already, above what its subagent did."""

    def title(self) -> Text:
        name, _, subject = call_summary(self.name, {} if self.announced else self.args).partition(" ")
        return Text.assemble(literal(name, "bold"), literal(f" {subject}".rstrip()))

    def progress(self, text: str) -> None:
        self.tail = (self.tail + text)[-TAIL_CHARACTERS:]

    def line(self, mark: Text, remark: Text, width: int) -> list[Text]:
        """The remark goes on the same row if there is room, and the title gives way to a short one."""
        title = Text.assemble(mark, " ", self.title())
        if title.cell_len + remark.cell_len + 2 <= width or remark.cell_len <= width // 3:
            return [
                Text.assemble(clipped(title, width - remark.cell_len - 2), "  " if remark else "", remark)
            ]
        return [clipped(title, width), *beside(_INDENT, _INDENT, wrapped(remark, width - 2))]

    def running(self, width: int) -> list[Text]:
        tail = _output_rows(self.tail.rstrip().split("\n")[-TAIL_ROWS:], width)
        return self.line(spinner(), elapsed(self.started), width) + tail

    def ended(self, content: list[Block], is_error: bool, details: Json | None, width: int) -> list[Text]:
        text = result_text(content)
        image = any(isinstance(block, ImageBlock) for block in content)
        if is_error:
            return self._failed(text.strip(), width)
        if diff := self._diff(details):
            added, removed = (sum(line.startswith(sign) for line in diff) for sign in "+-")
            remark = Text.assemble((f"+{added}", "green"), " ", (f"-{removed}", "red"))
        else:  # A subagent's answer stands just above.
            said = "done" if self.announced else result_summary(text or "an image" * image, False)
            remark = clipped(literal(said, "dim"), max(width // 3, width - self.title().cell_len - 4))
        return self.line(Text("✓", "green"), remark, width) + _diff_rows(diff, width)

    def _failed(self, text: str, width: int) -> list[Text]:
        """A tool names the cause first, and a command last."""
        mark, lines = Text("✗", "red"), text.split("\n")
        if len(lines) == 1:
            return self.line(mark, literal(result_summary(text, True), "red"), width)
        if len(lines) > TAIL_ROWS + 2:
            lines[1:-TAIL_ROWS] = [f"… {len(lines) - TAIL_ROWS - 1:,} more lines"]
        return self.line(mark, Text("failed", "red"), width) + _output_rows(lines, width)

    def _diff(self, details: Json | None) -> list[str]:
        """Without the header, whose lines would pass for changes."""
        diff, old, new = (details or {}).get("diff"), self.args.get("old_text"), self.args.get("new_text")
        if isinstance(diff, str) and diff:
            lines = diff.removesuffix("\n").split("\n")
            start = next((at for at, line in enumerate(lines) if line.startswith("@@")), 0)
            return [line.removesuffix("\r") for line in lines[start:]]
        if isinstance(old, str) and isinstance(new, str):  # A session file keeps no details.
            return [*(f"-{line}" for line in old.splitlines()), *(f"+{line}" for line in new.splitlines())]
        return []


def spinner() -> Text:
    return Text(_SPINNER[int(time.monotonic() * 10) % len(_SPINNER)], "cyan")


def elapsed(since: float | None) -> Text:
    seconds = int(time.monotonic() - since) if since else 0
    return Text(duration(seconds * 1000).replace(".0", "") if seconds else "", "dim")


def _output_rows(lines: list[str], width: int) -> list[Text]:
    # A progress bar draws over itself with carriage returns.
    drawn = (line.rstrip("\r").rpartition("\r")[2] for line in lines)
    return [clipped(literal(f"  {line[:width]}", "dim"), width) for line in drawn if line]


def _diff_rows(diff: list[str], width: int) -> list[Text]:
    lines = [literal(line[: 4 * width], _DIFF_STYLES.get(line[:1], "dim")) for line in diff[:DIFF_LINES]]
    if len(diff) > DIFF_LINES:
        lines.append(Text(f"… {len(diff) - DIFF_LINES:,} more lines", "dim"))
    return beside(_INDENT, _INDENT, [row for line in lines for row in chopped(line, width - 2)])
