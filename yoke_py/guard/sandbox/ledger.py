"""Puts back the protected files that a command changed, removed or made."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from yoke_py.guard.sandbox.layout import ancestors
from yoke_py.guard.sandbox.survey import KEPT_PREFIX, unlock
from yoke_py.guard.sandbox.tree import stamp

_LARGEST_COPY = 64 * 2**20


class State(NamedTuple):
    mode: int
    content: bytes | None
    """A file's bytes or a link's target. None if too large to hold, or unreadable."""
    inode: int
    stamp: tuple[int, ...] | None

    def is_like(self, other: "State") -> bool:
        if self.content is None and self.stamp and self.stamp != other.stamp:
            return False  # With no copy to compare, only the stamp can show a change.
        return self.mode == other.mode and self.content == other.content


class Ledger:
    def __init__(self, guarded: bool, own_files: Iterable[str]) -> None:
        """`guarded` says that the sandbox stops a command from changing a file where it lies."""
        self.kept = ""
        """The directory with what commands wrote, once there is any."""
        self._guarded, self._own_files = guarded, set(own_files)
        self._states: dict[str, dict[str, State]] = {}
        self._parents: dict[str, int] = {}
        self._open: dict[str, int] = {}
        self._replaced: set[str] = set()

    def record(self, paths: Iterable[str]) -> None:
        self._states = {path: _states(path, self._states.get(path, {})) for path in paths}
        self._close_parents()
        for parent in {os.path.dirname(path) for path in self._states}:
            with suppress(OSError):
                self._parents[parent] = os.open(parent, getattr(os, "O_PATH", os.O_RDONLY))
        for path in self._own_files & self._states.keys() - self._open.keys():
            if os.path.isfile(path):
                with suppress(OSError):
                    self._open[path] = os.open(path, os.O_RDONLY)

    def put_back(self, made: Iterable[str]) -> list[str]:
        """The paths that had been touched. Raises OSError, after doing what it can, if one stays so."""
        touched, failure = [], None
        for path in (*self._states, *made):
            try:
                if self._restore(path) if path in self._states else self._set_aside(path):
                    touched.append(path)
            except OSError as error:
                failure = OSError(error.errno, error.strerror or str(error), path)
        if failure:
            raise failure
        return touched

    def close(self) -> None:
        # The session is written through a descriptor. If its file was removed, the later lines went there.
        for path, descriptor in self._open.items():
            with open(descriptor, "rb") as original, suppress(OSError):
                if path in self._replaced and not os.path.samestat(os.fstat(descriptor), os.lstat(path)):
                    with open(os.open(path, os.O_WRONLY | os.O_TRUNC | os.O_NOFOLLOW), "wb") as file:
                        shutil.copyfileobj(original, file)
        self._open.clear()
        self._close_parents()

    def _close_parents(self) -> None:
        while self._parents:
            os.close(self._parents.popitem()[1])

    def _restore(self, top: str) -> bool:
        before = self._states[top]
        moved = self._fetch_moved(top)
        # What changed under a guard, the user changed.
        if top not in before or (self._guarded and not moved and not stat.S_ISLNK(before[top].mode)):
            return moved
        now = _states(top, before)
        changed = [path for path in before if path not in now or not before[path].is_like(now[path])]
        for path in changed:
            self._rewrite(path, before[path])
        made = []
        if changed or len(now) > len(before):
            made = sorted(_states(top, before).keys() - before.keys())
        for path in made:
            self._set_aside(path)
        return bool(moved or changed or made)

    def _fetch_moved(self, path: str) -> bool:
        """A file travels with its directory, perhaps to where nobody looks for it."""
        parent, name = os.path.split(path)
        if (descriptor := self._parents.get(parent)) is None:
            return False
        with suppress(OSError):
            if os.path.samestat(os.fstat(descriptor), os.stat(parent)) and os.path.realpath(parent) == parent:
                return False
        self._make_way(path)
        self._set_aside(path)
        with suppress(OSError):
            os.chmod(f"/dev/fd/{descriptor}", stat.S_IMODE(os.fstat(descriptor).st_mode) | stat.S_IRWXU)
        with suppress(OSError):
            os.rename(name, path, src_dir_fd=descriptor)
        return True

    def _make_way(self, path: str) -> None:
        """Real directories all the way down: we are not confined, and a link could lead anywhere."""
        for folder in reversed(list(ancestors(path))):
            unlock(folder, stat.S_IXUSR)
            if os.path.islink(folder) or not os.path.isdir(folder):
                self._set_aside(folder)
                unlock(os.path.dirname(folder))
                os.mkdir(folder)
        unlock(os.path.dirname(path))

    def _rewrite(self, path: str, state: State) -> None:
        if state.content is None:
            raise OSError("no copy of it was held")
        self._make_way(path)
        status = os.lstat(path) if os.path.lexists(path) else None
        same_kind = status and stat.S_IFMT(status.st_mode) == stat.S_IFMT(state.mode)
        if status and same_kind and stat.S_ISREG(state.mode) and status.st_ino == state.inode:
            os.chmod(path, 0o600)
            shutil.copyfile(path, self._place_for(path))
        elif not (same_kind and stat.S_ISDIR(state.mode)):
            self._set_aside(path)
            self._replaced.add(path)
        if stat.S_ISLNK(state.mode):
            os.symlink(state.content, path)
            return
        if stat.S_ISDIR(state.mode):
            os.makedirs(path, exist_ok=True)
        else:
            with open(
                os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o600), "wb"
            ) as file:
                file.write(state.content)
        os.chmod(path, stat.S_IMODE(state.mode))

    def _set_aside(self, path: str) -> bool:
        parent = os.path.dirname(path)
        if not os.path.lexists(path) or os.path.realpath(parent) != parent:
            return False
        unlock(parent)
        unlock(path, stat.S_IRWXU if os.path.isdir(path) else stat.S_IRUSR)
        try:
            shutil.move(path, self._place_for(path))
        except OSError:  # A FIFO or a full disk must not keep it in place.
            (shutil.rmtree if stat.S_ISDIR(os.lstat(path).st_mode) else os.unlink)(path)
        return True

    def _place_for(self, path: str) -> str:
        self.kept = self.kept or os.path.realpath(tempfile.mkdtemp(prefix=KEPT_PREFIX))
        return f"{self.kept}/{len(os.listdir(self.kept)) + 1}-{os.path.basename(path)[:200]}"


def _states(top: str, known: dict[str, State]) -> dict[str, State]:
    """Parents first. Only files that have changed are read again."""
    states = {}
    for path, status in _walk(top):
        old, now = known.get(path), stamp(status)
        if old and now and old.stamp == now:
            states[path] = old
        else:
            states[path] = State(status.st_mode, _content(path, status), status.st_ino, now)
    return states


def _walk(top: str) -> Iterator[tuple[str, os.stat_result]]:
    waiting = [top]
    while waiting:
        with suppress(OSError):
            status = os.lstat(path := waiting.pop())
            yield path, status
            if stat.S_ISDIR(status.st_mode):
                waiting += [f"{path}/{name}" for name in os.listdir(path)]


def _content(path: str, status: os.stat_result) -> bytes | None:
    with suppress(OSError):
        if stat.S_ISDIR(status.st_mode):
            return b""
        if stat.S_ISLNK(status.st_mode):
            return os.fsencode(os.readlink(path))
        if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_COPY:
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
                return file.read(_LARGEST_COPY)
    return None
