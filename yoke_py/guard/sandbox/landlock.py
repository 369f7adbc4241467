"""Landlock, by raw system calls: a throwaway thread restricts itself and starts the command."""

import ctypes
import os
import stat
import struct
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence, Set
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

from yoke_py.guard.policy import Policy
from yoke_py.guard.sandbox.children import Spawn
from yoke_py.guard.sandbox.layout import Access, Layout, access_at, ancestors
from yoke_py.guard.sandbox.seccomp import socket_filter

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICE, _TRUNCATE, _IOCTL_DEVICE, _CONNECT_UNIX = 1 << 6 | 1 << 11, 1 << 14, 1 << 15, 1 << 16
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEVICE | _CONNECT_UNIX
_READ = _EXECUTE | _READ_FILE
_WRITE = (_CONNECT_UNIX - 1) & ~_MAKE_DEVICE
_SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 3
_RIGHTS_BY_VERSION = {2: 14, 3: 15, 5: 16, 9: 17}
"""How many file rights each version of the kernel's interface knows."""
_SCOPES_VERSION, _UNIX_VERSION = 6, 9
# Not all of /dev: root owns the disks there, and the user's terminal is there.
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "shm")
_SET_DUMPABLE, _SET_SECCOMP, _SET_NO_NEW_PRIVILEGES = 4, 22, 38
_CAPABILITIES_VERSION, _DAC_OVERRIDE = 0x20080522, 1 << 1


class Landlock:
    name = "landlock"
    guards_inside = False

    def __init__(self, policy: Policy) -> None:
        if sys.platform != "linux":
            raise OSError("it is part of Linux")
        self._libc = ctypes.CDLL(None, use_errno=True)
        self.version = self._call("syscall", _CREATE_RULESET, 0, 0, 1)
        if self.version < min(_RIGHTS_BY_VERSION):  # The first could not move a file between directories.
            raise OSError("it needs Linux 5.19 or later")

    def confine(self, argv: Sequence[str], layout: Layout) -> tuple[Sequence[str], Spawn]:
        return argv, partial(self._spawn, layout)

    def _spawn(self, layout: Layout, *args: Any, **options: Any) -> "subprocess.Popen[bytes]":
        started: Future[subprocess.Popen[bytes]] = Future()

        def start() -> None:
            try:
                self._restrict(layout)
                started.set_result(subprocess.Popen(*args, **options))
            except BaseException as error:
                started.set_exception(error)

        # While the thread lives it shares the command's domain, and would let it into our memory.
        self._call("prctl", _SET_DUMPABLE, 0, 0, 0, 0)
        thread = threading.Thread(target=start)
        thread.start()
        thread.join()
        return started.result()

    def _restrict(self, layout: Layout) -> None:
        known = 2 ** max(count for since, count in _RIGHTS_BY_VERSION.items() if since <= self.version) - 1
        scopes = _SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS if self.version >= _SCOPES_VERSION else 0
        ruleset = self._call("syscall", _CREATE_RULESET, struct.pack("QQQ", known, 0, scopes), 24, 0)
        try:
            for path, rights in _grants(layout):
                self._grant(ruleset, path, rights & known)
            self._call("prctl", _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
            self._call("syscall", _RESTRICT_SELF, ruleset, 0)
        finally:
            os.close(ruleset)
        program = socket_filter(network=layout.network, unix=self.version >= _UNIX_VERSION)
        code = ctypes.create_string_buffer(program)
        self._call(
            "prctl", _SET_SECCOMP, 2, struct.pack("HP", len(program) // 8, ctypes.addressof(code)), 0, 0
        )
        kept = _DAC_OVERRIDE if layout.foreign_owner else 0
        self._call(
            "capset", struct.pack("Ii", _CAPABILITIES_VERSION, 0), struct.pack("6I", kept, kept, 0, 0, 0, 0)
        )

    def _grant(self, ruleset: int, path: str, rights: int) -> None:
        try:
            descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            return
        try:
            mode = os.fstat(descriptor).st_mode
            if not stat.S_ISDIR(mode):
                rights &= _FOR_FILES
            if rights and not stat.S_ISLNK(mode):
                with suppress(OSError):  # Some pseudo file systems take no rules, and so stay closed.
                    self._call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
        finally:
            os.close(descriptor)

    def _call(self, function: str, *arguments: int | bytes) -> int:
        words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
        result: int = getattr(self._libc, function)(*words)
        if result < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return result


def _grants(layout: Layout) -> Iterator[tuple[str, int]]:
    rules = layout.rules
    # Nothing can be kept from a directory that must take new files; the ledger makes up for that.
    closed = {
        path
        for path, access in rules.items()
        if access is not Access.WRITE
        and (path in layout.firm or access_at(os.path.dirname(path), rules) is not Access.WRITE)
    }
    hidden = {path for path in closed if rules[path] is Access.NONE}
    yield "/", _READ_DIR
    for root in ("/", *(path for path in closed if rules[path] is Access.READ)):
        yield from ((path, _READ) for path in _around(root, hidden | {"/dev"}))
    yield from ((f"/dev/{name}", _WRITE) for name in _DEVICES)
    for root in (path for path, access in rules.items() if access is Access.WRITE):
        rights = _WRITE if os.path.isdir(root) else _WRITE | _CONNECT_UNIX
        yield from ((path, rights) for path in _around(root, closed | {"/dev", "/proc", "/sys"}))


def _around(root: str, holes: Set[str]) -> Iterator[str]:
    """Landlock only grants, so all but a hole is the siblings of the hole and of each of its ancestors."""
    above = {folder for hole in holes for folder in ancestors(hole)}
    waiting = [root]
    while waiting:
        if (path := waiting.pop()) in above and path not in holes:
            with suppress(OSError):
                waiting += [os.path.join(path, name) for name in os.listdir(path)]
        elif path not in holes:
            yield path
