"""Rows for whoever reads them: JSONL in a pipe, a table on a terminal."""

import os
from collections.abc import Sequence
from typing import Any

from yoke_py.stream.messages import Json
from yoke_py.stream.writer import encode_values, write_all
from yoke_py.ui.text import printable


def show(rows: list[Json], columns: Sequence[str], fd: int = 1) -> None:
    """A pipe gets every key; the table has only `columns`."""
    if os.isatty(fd):
        show_table(rows, columns, fd)
    else:
        write_all(fd, encode_values(rows))


def show_table(rows: list[Json], columns: Sequence[str], fd: int = 1) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    for column in columns:
        given = [row[column] for row in rows if row.get(column) is not None]
        numeric = bool(given) and all(type(value) in (int, float) for value in given)
        table.add_column(column.replace("_", " "), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(_cell(row.get(column)))) for column in columns))
    with open(fd, "w", encoding="utf-8", closefd=False) as file:
        Console(file=file, width=None if os.isatty(fd) else 200).print(table)


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.4f}".rstrip("0").rstrip(".")
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)
