"""Applies the policy to the files that are there now."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from msgspec.structs import replace

from yoke_py.errors import Refused
from yoke_py.guard import paths
from yoke_py.guard.paths import within, within_any
from yoke_py.guard.policy import Policy
from yoke_py.guard.sandbox.git_controls import CONTROLS, is_git_dir
from yoke_py.guard.sandbox.layout import Access, access_at, ancestors
from yoke_py.guard.sandbox.repository import find_repository
from yoke_py.guard.sandbox.tree import Listing, Tree

Kind = Literal["hidden", "protected", "git"]
KEPT_PREFIX = "yoker-kept-"
# Installed packages bring test keys and `.npmrc` files that are nobody's secrets, and must be replaceable.
_PACKAGES = frozenset({"node_modules", "site-packages", "__pycache__"})
_GIT_DATA = frozenset({"objects", "refs", "logs", "lfs", "rr-cache"})


class Survey:
    def __init__(self, policy: Policy, scratch: str) -> None:
        self._policy = policy
        self._holds_home = within(policy.home, policy.workspace)
        self._unwalked = {scratch, "/proc", "/sys", "/dev"}
        self._places: dict[str, Kind] = dict.fromkeys(policy.own_files, "protected")
        self._places.update(dict.fromkeys(paths.hidden_places(policy), "hidden"))
        self.roots = [policy.workspace, *policy.allow_write, *_git_directory(policy)]
        self._walked = [*self.roots, *policy.skill_dirs]
        # Elsewhere only these are looked into: a whole disk cannot be searched for every run.
        nearby = [policy.home, os.path.dirname(scratch), *ancestors(policy.workspace)]
        self._begun = False
        self.tree = Tree(self._look)
        for folder in dict.fromkeys([*self._walked, *nearby]):
            self.tree.add(folder)
        self._begun = True

    def entries(self) -> dict[str, Kind]:
        """Every hidden or protected path that exists, less what the user has opened."""
        self.tree.refresh()
        found = dict(self.tree.found)
        for place, kind in self._places.items():
            if os.path.lexists(place) and place not in self.roots:
                found[place] = "hidden" if kind == "hidden" else found.get(place, "protected")
        for path, kind in list(found.items()):
            target = os.path.realpath(path) if path in self._places or os.path.islink(path) else path
            if target != path and self._can_cover(target):
                found[target] = "hidden" if kind == "hidden" else found.get(target, "protected")
        return {path: left for path, kind in found.items() if (left := self._left_of(path, kind))}

    def rules(self, entries: dict[str, Kind]) -> dict[str, Access]:
        named = {*self._policy.allow_read}
        rules: dict[str, Access] = {}
        for path in sorted({*self.roots, *named, *entries}):
            around, kind = access_at(path, rules), entries.get(path)
            if path in self.roots:
                access = Access.WRITE
            elif kind == "hidden":
                access = Access.NONE
            elif (kind and around is Access.WRITE) or (path in named and around is Access.NONE):
                access = Access.READ
            else:
                continue
            # A named root stays a rule of its own: it may be a socket, which only its name opens.
            # A file does not: git and `sed -i` rename over it, which a mount point forbids.
            if (access is not around or (path in self.roots and not os.path.isfile(path))) and _is_real(path):
                rules[path] = access
        return rules

    def is_firm(self, path: str) -> bool:
        """Whether it is one of the home directory's stores, which are too large and too dear to copy."""
        home, workspace = self._policy.home.rstrip("/"), self._policy.workspace
        store = path in self._places or os.path.dirname(path) == self._policy.home
        return store and path.startswith(f"{home}/.") and (self._holds_home or not within(path, workspace))

    def _left_of(self, path: str, kind: Kind) -> Kind | None:
        policy = self._policy
        named = [path, os.path.realpath(path)] if policy.named else []
        if any(each in policy.allow_write for each in named):
            return None
        if kind == "git" and any(
            within(path, root) and ".git" in root.split("/") for root in policy.allow_write
        ):
            return None
        return "protected" if kind == "hidden" and any(each in policy.allow_read for each in named) else kind

    def _can_cover(self, target: str) -> bool:
        holds_root = any(within(root, target) for root in self.roots)
        template = target.endswith(paths.TEMPLATES)
        return (os.path.isfile(target) or os.path.isdir(target)) and not holds_root and not template

    def _look(self, folder: str) -> Listing[Kind]:
        prefix = folder.rstrip("/") + "/"
        walked = within_any(folder, self._walked)
        # A command could lock a directory to keep us from seeing into it, and unlock it in the next.
        if walked and self._begun and os.path.realpath(folder) == folder:
            unlock(folder, stat.S_IRUSR | stat.S_IXUSR)
        names, folders = _list(folder)
        git_dir = walked and is_git_dir(folder, names)
        dots_hidden = self._holds_home and folder == self._policy.home
        found: dict[str, Kind] = {}
        for name in names:
            path = prefix + name
            if (dots_hidden and name[0] == ".") or name.startswith(KEPT_PREFIX):
                found[path] = "hidden"
            elif paths.hidden_entry(path):
                if not (name == ".env" and _is_environment(path)):
                    found[path] = "hidden"
            elif walked and name.lower() in paths.PROTECTED_NAMES:
                found[path] = "protected"
            elif (git_dir and name.lower() in CONTROLS) or (
                walked and name == ".git" and name not in folders
            ):
                found[path] = "git"
        skipped = _PACKAGES | _GIT_DATA if git_dir and "/.git/" in prefix else _PACKAGES
        below = {prefix + name: inode for name, inode in folders.items() if walked and name not in skipped}
        closed = (found, self._unwalked, self._places)
        return Listing(
            found, {path: below[path] for path in below if not any(path in each for each in closed)}
        )


def _list(folder: str) -> tuple[set[str], dict[str, int]]:
    """All names, and the inode of each directory."""
    try:
        with os.scandir(folder) as listing:
            entries = list(listing)
        folders = {each.name: each.inode() for each in entries if each.is_dir(follow_symlinks=False)}
        return {each.name for each in entries}, folders
    except OSError:
        return set(), {}


def unlock(path: str, bits: int = stat.S_IRWXU) -> None:
    """Gives the owner these permissions back."""
    with suppress(OSError):
        status = os.lstat(path)
        if status.st_mode & bits != bits and not stat.S_ISLNK(status.st_mode):
            os.chmod(path, stat.S_IMODE(status.st_mode) | bits)


def _is_environment(path: str) -> bool:
    return os.path.isfile(f"{path}/pyvenv.cfg") or os.path.isdir(f"{path}/conda-meta")


def _is_real(path: str) -> bool:
    return os.path.exists(path) and os.path.realpath(path) == path


def _git_directory(policy: Policy) -> Iterator[str]:
    """It lies outside the workspace for a subdirectory, a linked worktree or a submodule."""
    with suppress(Refused):
        repository = find_repository(policy.workspace, replace(policy, allow_read=()))
        if repository and not within(repository.common_dir, policy.workspace):
            yield repository.common_dir
