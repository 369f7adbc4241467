"""Finding the git repository that a directory belongs to."""

import os
import re
from typing import NamedTuple

from yoke_py.errors import Refused
from yoke_py.guard.files import small_text
from yoke_py.guard.paths import within_any
from yoke_py.guard.policy import Policy


class Repository(NamedTuple):
    top: str
    git_dir: str
    common_dir: str
    """Differs from `git_dir` in a linked worktree."""


def find_repository(start: str, policy: Policy) -> Repository | None:
    """Raises Refused if `.git` leads to a repository elsewhere that does not know this work tree."""
    top = start
    while not (os.path.isfile(f"{top}/.git") or os.path.lexists(f"{top}/.git/HEAD")):
        if top == "/":
            return None
        top = os.path.dirname(top)
    entry = os.path.join(top, ".git")
    git_dir = os.path.realpath(os.path.join(top, small_text(entry).removeprefix("gitdir: ") or ".git"))
    common_dir = os.path.realpath(os.path.join(git_dir, small_text(f"{git_dir}/commondir")))
    ours = (entry, policy.workspace, *policy.named)
    foreign = [path for path in (common_dir, git_dir) if not within_any(path, ours)]
    if foreign and not _points_back(Repository(top, git_dir, common_dir)):
        raise Refused(f".git leads outside the working directory; --allow-read {foreign[0]} opens that.")
    return Repository(top, git_dir, common_dir)


def _points_back(repository: Repository) -> bool:
    top, git_dir, common_dir = repository
    if git_dir != common_dir:
        back = os.path.realpath(os.path.join(git_dir, small_text(f"{git_dir}/gitdir")))
        return os.path.dirname(git_dir) == f"{common_dir}/worktrees" and back == os.path.join(top, ".git")
    submodule = re.search(r"^\s*worktree = (.+)$", small_text(f"{git_dir}/config"), re.MULTILINE)
    return bool(submodule and os.path.realpath(os.path.join(git_dir, submodule[1])) == top)
