"""Keeps `git add -A` working beside hidden files, and keeps them out of what it adds."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from yoke_py.errors import ToolError
from yoke_py.guard.files import small_text
from yoke_py.guard.paths import hidden_part
from yoke_py.guard.policy import Policy
from yoke_py.guard.sandbox.children import Children
from yoke_py.guard.sandbox.inert_git import InertGit, glob_escaped
from yoke_py.guard.sandbox.repository import Repository, find_repository


class GitView:
    """An untracked hidden file is ignored. A tracked one is shown as git has it, which is no secret from a
    shell; an empty mask would be committed as the file's new content.
    """

    def __init__(self, policy: Policy, children: Children) -> None:
        self.stand_ins: dict[str, str] = {}
        self.environment: dict[str, str] = {}
        self._policy, self._children = policy, children
        self._folder = f"{children.scratch}/tracked"

    async def add(self, hidden: Iterable[str]) -> None:
        by_repository: dict[Repository, list[str]] = defaultdict(list)
        for path in hidden:
            with suppress(ToolError):
                if repository := find_repository(os.path.dirname(path), self._policy):
                    by_repository[repository].append(os.path.relpath(path, repository.top))
        for repository, names in by_repository.items():
            with suppress(ToolError):  # No git, or a broken repository: then no `git add` will run either.
                git = InertGit(repository, self._policy, self._children)
                await git.open()
                self._ignore(names, git.settings.get("core.excludesfile"))
                await self._check_out(git, names)

    def _ignore(self, names: list[str], users_file: str | None) -> None:
        lines = [f"/{glob_escaped(name)}" for name in names]
        path = f"{self._children.scratch}/ignored"
        if not self.environment:
            config = os.environ.get("XDG_CONFIG_HOME") or f"{self._policy.home}/.config"
            users_file = os.path.realpath(os.path.expanduser(users_file or f"{config}/git/ignore"))
            # The repository's configuration may be the one that names it.
            lines.insert(0, "" if hidden_part(users_file, self._policy) else small_text(users_file))
            quoted = path.replace("'", r"'\''")
            self.environment["GIT_CONFIG_PARAMETERS"] = f"'core.excludesfile={quoted}'"
        with open(path, "ab") as file:
            file.write(os.fsencode("\n".join([*lines, ""])))

    async def _check_out(self, git: InertGit, names: list[str]) -> None:
        top = git.repository.top
        listed = await git.run("--literal-pathspecs", "ls-files", "--stage", "-z", "--", *names)
        # Regular files only: a sandbox would follow a link.
        files = [each.partition(b"\t")[2] for each in listed.output.split(b"\0") if each.startswith(b"100")]
        if files:
            prefix = f"--prefix={self._folder}{top}/"
            await git.run("checkout-index", "--force", prefix, "-z", "--stdin", stdin=b"\0".join(files))
        for path in (os.path.join(top, name) for name in names):
            copy = self._folder + path
            if os.path.exists(copy) and os.path.isdir(copy) == os.path.isdir(path):
                self.stand_ins[path] = copy
