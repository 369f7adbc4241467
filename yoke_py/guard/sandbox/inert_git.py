"""Reading a git repository without obeying its configuration."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from typing import NamedTuple

from yoke_py.errors import ToolError
from yoke_py.guard.policy import Policy
from yoke_py.guard.sandbox.children import Children
from yoke_py.guard.sandbox.environment import child_environment, trusted_program
from yoke_py.guard.sandbox.repository import Repository

_HARMLESS_SETTING = re.compile(
    r"core\.(filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|abbrev|excludesfile|sparsecheckout\w*)"
    r"|index\.sparse|branch\..+\.(remote|merge)|remote\..+\.fetch|diff\.(algorithm|renames)"
)
_SHARED = ("objects", "refs", "packed-refs", "reftable", "logs", "shallow", "worktrees", "info/exclude")


class Reply(NamedTuple):
    code: int
    output: bytes
    cut: bool


class InertGit:
    """Git on a stand-in for the repository's directory: its objects and refs, a copy of its index, and
    only those settings that name no program. There is no hook, filter, driver, pager or remote to run.
    """

    def __init__(self, repository: Repository, policy: Policy, children: Children) -> None:
        if not (program := trusted_program("git", policy)):
            raise ToolError("git is not installed.")
        self.repository, self._program, self._children = repository, program, children
        self.settings: dict[str, str] = {}
        inherited = child_environment(policy).items()
        self._env = {k: v for k, v in inherited if not k.startswith("GIT_") or k.startswith("GIT_CONFIG_")}
        self._env |= {"GIT_DIR": repository.git_dir, "GIT_WORK_TREE": repository.top, "LC_ALL": "C"}

    async def open(self, attributes: Iterable[str] = ()) -> None:
        """`attributes` are lines that overrule the repository's own."""
        listed = await self.run("config", "--list", "-z")
        if listed.code:
            raise ToolError(f"git cannot read its configuration: {os.fsdecode(listed.output)[-300:]}")
        entries = [entry.partition("\n") for entry in os.fsdecode(listed.output).split("\0")]
        settings = [(key, value if given else "true") for key, given, value in entries]
        self.settings = dict(settings)
        stand_in = self._stand_in(attributes)
        kept = [(key, value) for key, value in settings if _HARMLESS_SETTING.fullmatch(key)]
        kept += [("core.quotepath", "false"), ("core.splitindex", "false")]
        for index, (key, value) in enumerate(kept):
            self._env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        self._env |= {
            "GIT_CONFIG_COUNT": str(len(kept)),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_COMMON_DIR": stand_in,
            "GIT_INDEX_FILE": f"{stand_in}/index",
            "GIT_OPTIONAL_LOCKS": "0",
            # Git finds no gpg for `%G?`, and no git to start in a submodule.
            "GIT_EXEC_PATH": os.devnull,
            "PATH": os.devnull,
        }

    async def run(self, *args: str, cwd: str = "", stdin: bytes | None = None, limit: int = 2**24) -> Reply:
        output = bytearray()

        def take(chunk: bytes) -> bool:
            output.extend(chunk)
            return len(output) <= limit

        argv, cwd = [self._program, "--no-pager", *args], cwd or self.repository.top
        code = await self._children.run(argv, take, cwd=cwd, env=self._env, stdin=stdin)
        return Reply(code, bytes(output), len(output) > limit)

    def _stand_in(self, attributes: Iterable[str]) -> str:
        folder = tempfile.mkdtemp(dir=self._children.scratch)
        os.mkdir(f"{folder}/info")
        for name in _SHARED:
            if os.path.exists(real := f"{self.repository.common_dir}/{name}"):
                os.symlink(real, f"{folder}/{name}")
        if os.path.isfile(index := f"{self.repository.git_dir}/index"):
            shutil.copy2(index, f"{folder}/index")  # `git diff` rewrites it, optional locks or not.
        formats = [
            (key, self.settings.get(f"extensions.{key}", "")) for key in ("objectformat", "refstorage")
        ]
        with open(f"{folder}/config", "w") as file:
            file.write("[core]\nrepositoryformatversion = 1\n[extensions]\n")
            file.writelines(f"{key} = {value}\n" for key, value in formats if value.isalnum())
        with open(f"{folder}/info/attributes", "wb") as lines:
            lines.write(os.fsencode("\n".join(attributes)))
        return folder


def glob_escaped(path: str) -> str:
    """As a pattern for git's ignore and attribute files, where blanks and line ends have a meaning."""
    return re.sub(r"\s", "?", re.sub(r"([*?\[\\\"])", r"\\\1", path))
