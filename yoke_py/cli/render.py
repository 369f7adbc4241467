"""`yoker render`."""

import os
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from typing import Any

import click

from yoke_py.cli.console import chunks_of, claim_stdout
from yoke_py.cli.options import Command, settings_from
from yoke_py.cli.signals import Stopper
from yoke_py.errors import InputError, UsageError
from yoke_py.settings import places
from yoke_py.stream.observations import Line
from yoke_py.stream.reader import read_lines
from yoke_py.stream.values import Broken, Torn
from yoke_py.stream.writer import write_all
from yoke_py.ui.replay import Unrepeated, without_retried

CHEAP_TO_RETRY = 2**16
"""Past this many bytes, an unfinished value is read again only once it has doubled."""
EXAMPLES = """\b
Examples:
  yoker "explain this repository" | tee s.jsonl | yoker render
  yoker render s.jsonl
  yoker render --html s.jsonl > s.html"""


@click.command("render", cls=Command, settings=("no_thinking", "resume"), epilog=EXAMPLES)
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option("--html", is_flag=True, help="Write one self-contained page.")
def command(files: tuple[str, ...], html: bool, **options: Any) -> None:
    """Show a live stream or saved sessions to a person. With no FILE, or with -, read stdin."""
    Stopper()  # A signal is then an exception, and the cursor is put back.
    settings, fd = settings_from(options), claim_stdout()
    own = [places.own_session(settings.workspace)] if options["resume"] else []
    batches = _batches([*own, *files] or ["-"])
    if html:
        from yoke_py.ui.html import page

        lines = without_retried([line for batch in batches for line in batch])
        return write_all(fd, page(lines, settings).encode())
    from yoke_py.ui.terminal import Renderer

    renderer = Renderer(open(fd, "w", encoding="utf-8", closefd=False), settings, replay=True)  # noqa: SIM115
    try:
        for batch in batches:
            renderer(*batch)
    finally:
        renderer.close()


def _batches(paths: Sequence[str]) -> Iterator[list[Line]]:
    unrepeated = Unrepeated()
    for path in paths:
        if path == "-" and os.isatty(0):
            raise UsageError("there is nothing to show: name a session file, or pipe a run in")
        name, empty = "stdin" if path == "-" else path, True
        try:
            with open(0 if path == "-" else path, "rb", buffering=0, closefd=path != "-") as file:
                for lines in _arriving(file.fileno()):
                    empty = empty and not lines
                    yield unrepeated(lines)
        except OSError as error:
            raise UsageError(f"cannot read {name}: {error.strerror}") from None
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        if empty:
            raise InputError(f"{name} holds no session")
        yield unrepeated.end()


def _arriving(fd: int) -> Iterator[list[Line]]:
    """Whole lines, as soon as they are there. A value laid out over several lines waits for its end."""
    pending, number, tried = bytearray(), 1, 0
    for chunk in chunks_of(fd):
        pending += chunk
        if b"\n" not in chunk or CHEAP_TO_RETRY < len(pending) < 2 * tried:
            continue
        whole = bytes(pending[: pending.rindex(b"\n") + 1])
        try:
            lines = list(read_lines(whole, number))
        except InputError as error:
            if not (isinstance(error, Broken) and whole.removeprefix(BOM_UTF8).lstrip()[:1] in b"{["):
                break
            tried = len(pending)
            continue
        if lines and isinstance(lines[-1], Torn):  # Only what follows can tell.
            tried = len(pending)
            continue
        yield [_shown(line) for line in lines]
        del pending[: len(whole)]
        number, tried = number + whole.count(b"\n"), 0
    rest: list[Line] = []
    try:
        rest.extend(map(_shown, read_lines(bytes(pending), number)))
    except InputError:
        yield rest
        raise
    yield rest


def _shown(line: Line | Torn) -> Line:
    return line.warning if isinstance(line, Torn) else line
