"""Memories: one JSON file, which runs change in turn and never leave half written."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from yoke_py.errors import ToolError, UsageError
from yoke_py.extensions.files import read_text
from yoke_py.guard.files import replace_file

VERSION = 1
MAX_KEY = 200
MAX_TOTAL = 40 * 1024
"""All of it goes into a system prompt, and must fit one tool result."""


class _Versioned(msgspec.Struct):
    version: int


class _Stored(_Versioned):
    entries: dict[str, str]


class MemoryFile:
    def __init__(self, path: str) -> None:
        self._path = os.path.realpath(path)

    def entries(self) -> dict[str, str]:
        """A damaged file is an error, so that the next change cannot overwrite what is left of it."""
        if not os.path.exists(self._path):
            return {}
        try:
            text = read_text(self._path)
            if not text.strip():
                return {}
            if (version := msgspec.json.decode(text, type=_Versioned).version) != VERSION:
                raise ValueError(f"it has format version {version}, and this yoker reads {VERSION}")
            return msgspec.json.decode(text, type=_Stored).entries
        except (ValueError, RecursionError) as error:
            message = f"cannot read the memories in {self._path}: {error}; mend the file or move it away"
            raise UsageError(message, code="memory") from None

    def remember(self, key: str, value: str) -> None:
        # Plugins call this too, and anything but text would make the file unreadable.
        if not (isinstance(key, str) and isinstance(value, str)):
            raise TypeError("a memory's key and value must be strings")
        if not key.strip() or len(key) > MAX_KEY or not key.isprintable():
            raise ToolError(f"A key is one line of 1 to {MAX_KEY} characters.")
        with self._locked():
            entries = self.entries() | {key: value}
            if len(msgspec.json.encode(entries)) > MAX_TOTAL:
                raise ToolError(
                    f"Memories are limited to {MAX_TOTAL >> 10} KiB. Shorten this or forget some."
                )
            self._write(entries)

    def forget(self, key: str) -> bool:
        with self._locked():
            entries = self.entries()
            if entries.pop(key, None) is None:
                return False
            self._write(entries)
        return True

    def _write(self, entries: dict[str, str]) -> None:
        data = msgspec.json.format(msgspec.json.encode(_Stored(VERSION, entries)))
        replace_file(self._path, data + b"\n", mode=0o600)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """The lock is on a file of its own, because each change replaces the other."""
        os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
        with open(f"{self._path}.lock", "ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
