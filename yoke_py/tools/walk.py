"""The entries of a tree that git does not ignore and the guard does not hide."""

import os
import pathlib
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress

import rignore

from yoke_py.errors import ToolError
from yoke_py.guard.paths import hidden_entry, hidden_part, hidden_places, shown, within
from yoke_py.tool.context import ToolContext

MAX_RULES = 2**20
_GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(?:", "}": ")"}


def walk(root: str, context: ToolContext, glob: str, depth: int | None) -> Iterator[os.DirEntry[str]]:
    """What lies below a directory. Symlinks are listed and never followed."""
    policy = context.guard.policy
    wanted, start = _matcher(glob), len(root.rstrip("/")) + 1
    for entry in _Tree(context).below(root, depth):
        if not wanted or wanted(entry.path[start:]) or wanted(shown(entry.path, policy)):
            yield entry


class _Tree:
    """rignore says what git ignores, and `os.scandir` what kind each entry is, which saves a stat of each."""

    def __init__(self, context: ToolContext) -> None:
        self._policy, self._cancelled = context.guard.policy, context.cancelled
        self._places, self._hidden = set(hidden_places(self._policy)), set[str]()
        self._listed: dict[str, os.DirEntry[str]] = {}
        self._found: list[os.DirEntry[str]] = []
        self._unruly: list[str] = []
        self._ignoring = True

    def below(self, root: str, depth: int | None) -> Iterator[os.DirEntry[str]]:
        above = [root, *map(str, pathlib.PurePath(root).parents)]
        yield from self._walked(root, depth, above, ignoring=not any(map(_has_unruly_rules, above)))
        while self._unruly:
            top = self._unruly.pop()
            yield from self._walked(top, depth and depth - top[len(root) :].count("/"), [], ignoring=False)

    def _walked(
        self, top: str, depth: int | None, above: list[str], *, ignoring: bool
    ) -> Iterator[os.DirEntry[str]]:
        self._ignoring = ignoring
        # Within a repository, the rules of the directories above its root do not count.
        in_repository = any(os.path.lexists(f"{each}/.git") for each in above)
        self._list(top)
        walker = rignore.walk(
            pathlib.Path(top),
            ignore_hidden=False,
            read_ignore_files=False,
            read_git_ignore=ignoring,
            read_parents_ignores=in_repository,
            require_git=in_repository,
            max_depth=depth,
            should_exclude_entry=self._visit,
        )
        more = True
        while more:
            with suppress(OSError):  # One unreadable directory should not hide the rest.
                more = next(walker, None) is not None
            yield from self._found
            self._found = []

    def _visit(self, given: pathlib.Path) -> bool:
        """Takes note of an entry that git does not ignore. True keeps the walker out of it."""
        path = str(given)
        if not (entry := self._listed.pop(path, None)) or entry.name.lower() == ".git":
            return True
        if self._is_hidden(path):
            self._hidden.add(path)
            if not any(within(each, path) for each in self._policy.allow_read + self._policy.allow_write):
                return True
        else:
            self._found.append(entry)
        if not entry.is_dir(follow_symlinks=False) or self._cancelled.is_set():
            return True
        if self._ignoring and _has_unruly_rules(path):
            self._unruly.append(path)
            return True
        self._list(path)
        return False

    def _is_hidden(self, path: str) -> bool:
        # The whole rule is slow, so it is asked only about the few entries that it could hide.
        parent = path.rpartition("/")[0]
        suspect = parent in self._hidden or parent == self._policy.home or path in self._places
        return (suspect or hidden_entry(path)) and hidden_part(path, self._policy) is not None

    def _list(self, directory: str) -> None:
        with suppress(OSError), os.scandir(directory) as entries:
            self._listed.update({entry.path: entry for entry in entries})


def _has_unruly_rules(directory: str) -> bool:
    """rignore reads a `.gitignore` to its end, even one that is a link to /dev/zero. Git follows no link."""
    try:
        status = os.lstat(f"{directory}/.gitignore")
    except OSError:
        return False
    return not stat.S_ISREG(status.st_mode) or status.st_size > MAX_RULES


def _matcher(glob: str) -> Callable[[str], object] | None:
    """As in `.gitignore`, a glob with no slash matches a name at any depth."""
    if not glob:
        return None
    import re2

    parts, braces = ["" if "/" in glob else "(?:.*/)?"], 0
    for token in re.findall(r"\*\*/?|\[[^]]+\]|.", glob.removeprefix("./"), re.DOTALL):
        braces += (token == "{") - (token == "}")
        if token == ",":
            parts.append("|" if braces else ")|(?:.*/)?(?:")
        elif len(token) > 2 and token.startswith("["):
            parts.append(token.replace("[!", "[^", 1))
        else:
            parts.append(_GLOB_PARTS.get(token) or re2.escape(token))
    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(f"(?:{''.join(parts)})".encode(), options)
    except re2.error:
        raise ToolError(f"{glob!r} is not a valid glob. Try one like *.py or src/**/*.{{ts,tsx}}.") from None
    return lambda path: compiled.fullmatch(os.fsencode(path))
