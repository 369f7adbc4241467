"""The entries of a tree that git does not ignore and the guard does not hide."""

import os
import pathlib
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

import rignore

from yoke_py.errors import ToolError
from yoke_py.guard.paths import hidden_entry, hidden_part, hidden_places, within
from yoke_py.stream.messages import well_formed
from yoke_py.tool.context import ToolContext
from yoke_py.tools import globs

Entry = os.DirEntry[str]
MAX_RULES = 2**20
_IN_RIGNORE = threading.Lock()
"""It reports a name that is not UTF-8 while it holds stderr. Two threads that do so at once deadlock."""


def walk(root: str, context: ToolContext, glob: str, depth: int | None) -> Iterator[Entry]:
    """What lies below a directory. Symlinks are listed and never followed."""
    return _matching(_Tree(root, context, depth=depth).entries(), root, glob, context)


def sifted_files(
    root: str, context: ToolContext, glob: str, sift: Callable[[list[str]], Iterator[str]]
) -> Iterator[str]:
    """The files of `walk`, in order, that `sift` lets through. It also sees some that git ignores.

    Asking rignore about a file costs as much as searching it, so only those that get through are asked about.
    """
    entries = _matching(_Tree(root, context, files_unjudged=True).entries(), root, glob, context)
    files = sorted(entry.path for entry in entries if entry.is_file(follow_symlinks=False))
    if glob and not files:
        raise ToolError(f"No file matches {glob!r}, so nothing was searched. {globs.ADVICE}")
    passed, size = sift(files), 200
    while batch := list(islice(passed, size)):
        ways = {str(each) for path in batch for each in pathlib.PurePath(path).parents}
        kept = {entry.path for entry in _Tree(root, context, only={*batch, *ways}).entries()}
        yield from filter(kept.__contains__, batch)
        size *= 4


def _matching(entries: Iterator[Entry], root: str, glob: str, context: ToolContext) -> Iterator[Entry]:
    if not glob:
        return entries
    workspace, negated = context.guard.policy.workspace, glob.startswith("!")
    matches = globs.matcher(glob.removeprefix("!").removeprefix(f"{workspace}/"))
    # A glob may start from the directory that is walked, or from the workspace.
    starts = {len(each.rstrip("/")) + 1 for each in (root, workspace) if within(root, each)}
    return (each for each in entries if any(matches(each.path[start:]) for start in starts) != negated)


class _Tree:
    """rignore says what git ignores, and `os.scandir` what kind each entry is, which saves a stat of each.

    Where rignore cannot be let in, the walk goes on without it, and nothing there is ignored.
    """

    def __init__(
        self,
        root: str,
        context: ToolContext,
        *,
        depth: int | None = None,
        files_unjudged: bool = False,
        only: set[str] | None = None,
    ) -> None:
        self._root, self._depth, self._files_unjudged, self._only = root, depth, files_unjudged, only
        self._policy, self._cancelled = context.guard.policy, context.cancelled
        self._suspects, self._hidden = set(hidden_places(self._policy)), set[str]()
        self._listed: dict[str, Entry] = {}
        self._found: list[Entry] = []
        self._by_hand: list[Entry] = []

    def entries(self) -> Iterator[Entry]:
        above = [self._root, *map(str, pathlib.PurePath(self._root).parents)]
        if _is_garbled(self._root) or any(map(_has_unruly_rules, above)):
            self._by_hand += self._children(self._root)
        elif self._enter(self._root):
            yield from self._not_ignored(any(os.path.lexists(f"{each}/.git") for each in above))
        while self._by_hand:
            if self._take(entry := self._by_hand.pop()):
                self._by_hand += self._children(entry.path)
        yield from self._found

    def _not_ignored(self, in_repository: bool) -> Iterator[Entry]:
        walker = rignore.walk(
            pathlib.Path(self._root),
            ignore_hidden=False,
            read_ignore_files=False,
            # Rules from above count within a repository, and only as far as its root.
            read_parents_ignores=in_repository,
            require_git=in_repository,
            # Given a glob to keep, rignore drops the files that do not match it, and no directory.
            overrides=["/.git/none"] if self._files_unjudged else None,
            should_exclude_entry=self._visit,
        )
        more = True
        while more:
            with _IN_RIGNORE, suppress(OSError):  # One unreadable directory should not hide the rest.
                more = next(walker, None) is not None
            yield from self._found
            self._found = []

    def _visit(self, path: pathlib.Path) -> bool:
        """Called for each entry that git does not ignore. True keeps rignore out of it."""
        entry = self._listed.pop(str(path), None)
        return not (entry and self._take(entry) and self._enter(entry.path))

    def _take(self, entry: Entry) -> bool:
        """Notes the entry unless it is hidden, and says whether to go into it."""
        path, policy = entry.path, self._policy
        if self._only and path not in self._only:
            return False
        # The whole rule is slow, so it is asked only about the few entries that it could hide.
        if (path in self._suspects or hidden_entry(path)) and hidden_part(path, policy):
            self._hidden.add(path)
            if not any(within(each, path) for each in policy.named):
                return False
        else:
            self._found.append(entry)
        if not entry.is_dir(follow_symlinks=False) or self._cancelled.is_set():
            return False
        return self._depth is None or path.count("/", len(self._root.rstrip("/"))) < self._depth

    def _enter(self, directory: str) -> bool:
        """Whether rignore may. It reads the rules of each directory in there, even of those it skips."""
        children = self._children(directory)
        if any(_has_unruly_rules(each.path) for each in children if each.is_dir(follow_symlinks=False)):
            self._by_hand += children
            return False
        for entry in children:
            if self._files_unjudged and not entry.is_dir(follow_symlinks=False):
                self._take(entry)
            elif not entry.name.isascii() and _is_garbled(entry.name):
                self._by_hand.append(entry)
            else:
                self._listed[entry.path] = entry
        return True

    def _children(self, directory: str) -> list[Entry]:
        try:
            children = [entry for entry in os.scandir(directory) if entry.name != ".git"]
        except OSError:
            return []
        if directory in self._hidden or directory == self._policy.home:
            self._suspects.update(entry.path for entry in children)
        return children


def _is_garbled(name: str) -> bool:
    """rignore gives U+FFFD for each byte of a name that is not UTF-8, so it cannot be told from others."""
    return "\ufffd" in well_formed(name)


def _has_unruly_rules(directory: str) -> bool:
    """rignore reads a `.gitignore` to its end, even one that is a link to /dev/zero or into /proc."""
    try:
        status = os.stat(path := f"{directory}/.gitignore")
    except OSError:
        return False
    if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_RULES:
        return True
    return not status.st_size and os.path.islink(path)
