"""The file that a chat is saved in."""

import os
from contextlib import suppress

from yoke_py.stream.reader import Context
from yoke_py.ui.saved_sessions import new_name, read_saved


class Saved:
    """A new chat begins under a name of its own, and becomes the directory's session once it holds something.

    Another chat may move that session aside in turn, so the file is known by its inode and not by its name.
    """

    def __init__(self, own: str, path: str | None) -> None:
        self._own, self._new = own, path is None
        self._path = path or _unused_beside(own)
        self._identity = _identity(self._path)

    @property
    def path(self) -> str:
        if self._identity and _identity(self._path) != self._identity:
            folder = os.path.dirname(self._own)
            with suppress(OSError, StopIteration):
                paths = (f"{folder}/{name}" for name in os.listdir(folder))
                self._path = next(path for path in paths if _identity(path) == self._identity)
        return self._path

    def read(self) -> Context:
        return read_saved(path) if os.path.isfile(path := self.path) else Context()

    def begun(self) -> None:
        """A run has the file open, and is about to write the prompt."""
        self._identity = _identity(self._path)
        if self._new:
            with suppress(FileNotFoundError):
                if os.path.getsize(self._own):
                    os.rename(self._own, _unused_beside(self._own))
            os.rename(self._path, self._own)
            self._path, self._new = self._own, False

    def tidy(self) -> None:
        """A run that could not begin leaves an empty file."""
        with suppress(OSError):
            if self._new and not os.path.getsize(self._path):
                os.remove(self._path)


def _unused_beside(path: str) -> str:
    return f"{os.path.dirname(path)}/{new_name()}"


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino
