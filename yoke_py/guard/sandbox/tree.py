"""Finds entries of interest in directory trees, and keeps up at a cost that grows with the changes only."""

import ctypes
import os
import struct
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")
_MODE_MOVED_CREATED_DELETED = 0x4 | 0x40 | 0x80 | 0x100 | 0x200
_EVENT = struct.Struct("iIII")


class Listing(NamedTuple, Generic[T]):
    found: dict[str, T]
    below: dict[str, int]
    """The directories to go on into, with their inodes."""


def stamp(status: os.stat_result) -> tuple[int, ...] | None:
    """Differs after any change. None while so new that the clock might not have ticked before the next."""
    coarse = status.st_ctime_ns % 10**9 == 0
    settled = time.time_ns() - status.st_ctime_ns > (2 * 10**9 if coarse else 2 * 10**7)
    return (status.st_ino, status.st_ctime_ns, status.st_size) if settled else None


def stamp_of(path: str) -> tuple[int, ...] | None:
    try:
        return stamp(os.lstat(path))
    except OSError:
        return None


class Tree(Generic[T]):
    """Inotify names the directories that changed. Those that it cannot watch are asked one by one."""

    def __init__(self, look: Callable[[str], Listing[T]]) -> None:
        self.found: dict[str, T] = {}
        self._look = look
        self._listings: dict[str, Listing[T]] = {}
        self._watched: dict[int, str] = {}
        self._polled: dict[str, tuple[int, ...] | None] = {}
        self._libc = ctypes.CDLL(None)
        self._events = (
            self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if sys.platform == "linux" else -1
        )

    def add(self, start: str) -> None:
        waiting = [start]
        while waiting:
            folder = waiting.pop()
            self._watch(folder)
            old, new = self._listings.get(folder, Listing({}, {})), self._look(folder)
            for path in old.found:
                self.found.pop(path, None)
            self._forget([path for path, _ in old.below.items() - new.below.items()])
            self._listings[folder] = new
            self.found |= new.found
            waiting += [path for path in new.below if path not in self._listings]

    def refresh(self) -> None:
        changed = {folder for folder, old in self._polled.items() if not old or stamp_of(folder) != old}
        for folder in sorted(changed | self._notified()):
            if folder in self._listings:
                self.add(folder)

    def close(self) -> None:
        if self._events >= 0:
            os.close(self._events)
            self._events = -1

    def _notified(self) -> set[str]:
        watches = set()
        with suppress(BlockingIOError):
            while self._events >= 0:
                events, offset = os.read(self._events, 2**16), 0
                while offset < len(events):
                    watch, _, _, length = _EVENT.unpack_from(events, offset)
                    watches.add(watch)
                    offset += _EVENT.size + length
        if -1 in watches:  # The queue overflowed.
            return set(self._listings)
        return {self._watched[watch] for watch in watches if watch in self._watched}

    def _watch(self, folder: str) -> None:
        watch = -1
        if self._events >= 0:
            watch = self._libc.inotify_add_watch(
                self._events, os.fsencode(folder), _MODE_MOVED_CREATED_DELETED
            )
        if watch < 0:
            self._polled[folder] = stamp_of(folder)
        else:
            self._watched[watch] = folder

    def _forget(self, folders: list[str]) -> None:
        while folders:
            self._polled.pop(folder := folders.pop(), None)
            listing = self._listings.pop(folder, Listing({}, {}))
            folders += listing.below
            for path in listing.found:
                self.found.pop(path, None)
