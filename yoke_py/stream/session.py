"""A session file: context lines that only grow, locked for the length of a run."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

from yoke_py.errors import InputError, UsageError, YokerError
from yoke_py.stream.messages import Message
from yoke_py.stream.reader import MAX_INPUT, Context, is_context, read_context
from yoke_py.stream.writer import encode, write_all


class SessionFile:
    def __init__(self, path: str, fd: int) -> None:
        self._path, self._fd = path, fd
        size = os.fstat(fd).st_size
        if size > MAX_INPUT:
            raise InputError(f"{path} is over {MAX_INPUT >> 20} MiB; go on from its last lines, with tail")
        with open(fd, "rb", closefd=False) as file:
            data = file.read()
        try:
            self.context: Context = read_context(data)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        torn_at_once = b'{"role":'.startswith(data[:8])
        if data.strip() and not (self.context.messages or torn_at_once or is_context(data)):
            raise InputError(f"{path} is not a session, so nothing is added to it")
        self._size = size - self.context.torn_tail
        self._separator = b"" if data[: self._size][-1:] in (b"", b"\n") else b"\n"

    def append(self, messages: Sequence[Message]) -> None:
        data = self._separator + encode(messages)
        try:
            # This sheds a torn line, which in the middle of the file would be a bad one.
            os.ftruncate(self._fd, self._size)
            write_all(self._fd, data)
            os.fsync(self._fd)
        except OSError as error:
            raise YokerError(f"cannot write {self._path}: {error.strerror}", code="session") from None
        self._size, self._separator = self._size + len(data), b""


@asynccontextmanager
async def open_session(path: str, on_wait: Callable[[], None]) -> AsyncIterator[SessionFile]:
    try:
        os.makedirs(os.path.dirname(os.path.abspath(path)), mode=0o700, exist_ok=True)
        fd = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
    except OSError as error:
        raise UsageError(f"cannot open the session {path}: {error.strerror}") from None
    try:
        if not os.path.isfile(path):
            raise UsageError(f"the session {path} is not a regular file")
        if not _lock(fd):
            on_wait()
            while not _lock(fd):
                await asyncio.sleep(0.02)
        yield SessionFile(path, fd)
    finally:
        os.close(fd)


def _lock(fd: int) -> bool:
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
