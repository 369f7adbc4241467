"""Numbered lists, and picking from them."""

from collections.abc import Iterable

from rich.text import Text

from yoke_py.ui.questions import ask
from yoke_py.ui.terminal.layout import columns, literal, marked
from yoke_py.ui.terminal.screen import Screen


async def pick(screen: Screen, question: str, choices: dict[str, str], default: str) -> str:
    """By number, by name, or a name that is not among them."""
    numbered = {str(number): name for number, name in enumerate(choices, 1)}
    while True:
        given = await ask(question, f"[{default}]" if default else "", choices=choices) or default
        if given.isdigit() and choices and not any(given in name for name in (*numbered, *choices)):
            verdict(screen, False, f"The numbers go from 1 to {len(choices)}.")
        elif given:
            return numbered.get(given, given)


def _numbered(names: Iterable[str], first: int) -> list[Text]:
    return [
        Text.assemble((f"{number:>2}  ", "dim"), literal(name, "cyan"))
        for number, name in enumerate(names, first)
    ]


def grid(screen: Screen, choices: dict[str, str]) -> None:
    """Several to a row, so that all fit a small window. A remark is shown as a tick."""
    cells = _numbered(choices, 1)
    for cell, remark in zip(cells, choices.values(), strict=True):
        cell.append(" ✓" * bool(remark), "green")
    width = max(cell.cell_len for cell in cells) + 2
    for cell in cells:
        cell.align("left", width)
    across = max(1, (min(screen.width, 80) - 2) // width)
    rows = [Text.assemble("  ", *cells[at : at + across]) for at in range(0, len(cells), across)]
    legend = [Text.assemble(("      ✓", "green"), (" has a key", "dim"))] * any(choices.values())
    screen.show([*rows, *legend, Text()])


def menu(screen: Screen, choices: dict[str, str], first: int = 1, note: str = "") -> None:
    rows = zip(_numbered(choices, first), (literal(each, "dim") for each in choices.values()), strict=True)
    screen.show(columns(list(rows), screen.width))
    if choices:
        screen.say(f"      {note}\n" if note else "", "dim")


def verdict(screen: Screen, good: bool, text: str) -> None:
    mark, style = ("✓", "green") if good else ("✗", "red")
    screen.show(marked(mark, style, literal(text), screen.width))
