"""The standard streams, as a well-behaved filter treats them."""

import os
import stat
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress

from yoke_py.errors import Aborted, InputError, UsageError
from yoke_py.stream.reader import MAX_INPUT
from yoke_py.stream.writer import write_all
from yoke_py.tool.threads import in_thread
from yoke_py.ui.text import printable

PATIENCE = 3


def say(message: str) -> None:
    with suppress(OSError):
        write_all(2, f"yoker: {printable(message)}\n".encode(errors="replace"))


def notices(quiet: bool) -> Callable[[str], None]:
    return (lambda _: None) if quiet else say


def claim_stdout() -> int:
    """The real stdout, for protocol lines alone. From here on, any `print` lands on stderr."""
    if sys.stdout is None:
        raise Aborted("stdout is closed", signal=13)
    if sys.stderr is None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    fd = os.dup(1)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return fd


def read_stdin(notice: Callable[[str], None]) -> bytes:
    """All of it, however slowly it comes. A terminal is never read."""
    if sys.stdin is None or os.isatty(0):
        return b""
    if stat.S_ISDIR(os.fstat(0).st_mode):
        raise InputError("stdin is a directory")
    import select

    if not select.select([0], [], [], PATIENCE)[0]:
        notice("waiting for stdin; if there is none, use --input none")
    return b"".join(chunks_of(0))


def chunks_of(fd: int) -> Iterator[bytes]:
    """Input as it comes, up to the limit. A file comes in one piece."""
    import select

    total, size = 0, os.fstat(fd).st_size
    while max(total, size) <= MAX_INPUT:
        select.select([fd], [], [])
        if not (chunk := os.read(fd, max(2**20, size - total))):
            return
        total += len(chunk)
        yield chunk
    raise InputError(f"the input is over {MAX_INPUT >> 20} MiB")


async def stdin_lines() -> AsyncIterator[bytes]:
    """Lines as they come, in bounded memory, without their line breaks."""
    partial: list[bytes] = []
    size = 0
    while sys.stdin is not None and (chunk := await in_thread(_read_some)):
        *whole, rest = chunk.split(b"\n")
        if whole:
            whole[0], partial, size = b"".join([*partial, whole[0]]), [], 0
        for line in whole:
            yield line
        partial.append(rest)
        if (size := size + len(rest)) > MAX_INPUT:
            raise InputError(f"a line of the input is over {MAX_INPUT >> 20} MiB")
    if size:
        yield b"".join(partial)


def _read_some() -> bytes:
    import select

    select.select([0], [], [])
    return os.read(0, 2**16)


def is_file(fd: int, path: str) -> bool:
    return os.path.exists(path) and os.path.samestat(os.fstat(fd), os.stat(path))


def appends_to_stdin(fd: int) -> bool:
    """As in `yoker < s.jsonl >> s.jsonl`."""
    return sys.stdin is not None and os.path.sameopenfile(0, fd) and stat.S_ISREG(os.fstat(fd).st_mode)


def require_own_output(fd: int) -> None:
    """For a command whose output is no continuation of its input."""
    if appends_to_stdin(fd):
        raise UsageError("stdin and stdout are the same file; write to another")
