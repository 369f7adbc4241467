"""The files through which a git directory makes git run a program."""

import os
import re
from collections.abc import Set

from yoke_py.guard.files import small_text

CONTROLS = frozenset({"config", "config.worktree", "commondir", "hooks"})
_PLAIN_KEYS = {
    "core": "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks"
    " autocrlf eol worktree",
    "extensions": "objectformat refstorage",
    "user": "name email",
    "remote": "url fetch tagopt",
    "branch": "remote merge",
    "submodule": "url active",
    "commit": "gpgsign",
    "init": "defaultbranch",
}


def is_git_dir(folder: str, names: Set[str]) -> bool:
    return folder.endswith("/.git") or (
        "HEAD" in names and ("commondir" in names or names >= {"objects", "refs"})
    )


def is_inert(path: str) -> bool:
    """Whether this is no more than what `git init`, `git clone` or `git worktree add` leave behind."""
    folder, name = os.path.split(path)
    try:
        if os.path.islink(path) or os.path.getsize(path) > 2**16:
            return False
        if name == "hooks":
            return all(each.endswith(".sample") for each in os.listdir(path))
    except OSError:
        return False
    if not os.access(path, os.R_OK):
        return False
    text = small_text(path)
    if name == "commondir":
        return text == "../.." and os.path.dirname(folder).endswith("/.git/worktrees")
    if name == ".git":
        target = os.path.realpath(os.path.join(folder, text.removeprefix("gitdir: ")))
        return bool(re.search(r"/\.git/(worktrees|modules)/", target))
    return _is_plain_config(text)


def _is_plain_config(text: str) -> bool:
    keys: list[str] = []
    for line in filter(None, text.split("\n")):
        if section := re.fullmatch(r'\[(\w+)( "[^"\\]*")?\]', line):
            keys = _PLAIN_KEYS.get(section[1].lower(), "").split()
        elif not (setting := re.fullmatch(r"\s*(\w+) = [^\\]*", line)) or setting[1].lower() not in keys:
            return False
    return True
