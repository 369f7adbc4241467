"""Holds the commands of one run to the policy: what to tell the sandbox before, what to put back after."""

import asyncio
import os

from yoke_py.guard.gate import Guard
from yoke_py.guard.paths import shown
from yoke_py.guard.sandbox.children import Children
from yoke_py.guard.sandbox.git_controls import is_inert
from yoke_py.guard.sandbox.git_view import GitView
from yoke_py.guard.sandbox.layout import Access, Layout, Sandbox, access_at
from yoke_py.guard.sandbox.ledger import Ledger
from yoke_py.guard.sandbox.secrets import secrets_at
from yoke_py.guard.sandbox.survey import KEPT_PREFIX, Kind, Survey
from yoke_py.guard.sandbox.tree import stamp_of

_MOST_NAMED = 10


class Confinement:
    def __init__(self, guard: Guard, sandbox: Sandbox, children: Children) -> None:
        self._guard, self._policy = guard, guard.policy
        self._private, self._system_tmp = f"{children.scratch}/private", os.path.dirname(children.scratch)
        self._survey = Survey(guard.policy, children.scratch)
        self._ledger = Ledger(sandbox.guards_inside, guard.policy.own_files)
        self._git = GitView(guard.policy, children)
        self._entering = asyncio.Lock()
        self._running = 0
        self._entries: dict[str, Kind] = {}
        self._rules: dict[str, Access] = {}
        self._read: dict[str, tuple[int, ...] | None] = {}
        self._new_controls: set[str] = set()
        """Of repositories that commands made. They may change and go, for as long as they run nothing."""
        for name in ("tmp", "cache"):
            os.makedirs(f"{self._private}/{name}", exist_ok=True)

    @property
    def environment(self) -> dict[str, str]:
        temporary, cache = f"{self._private}/tmp", f"{self._private}/cache"
        places = {"TMPDIR": temporary, "XDG_CACHE_HOME": cache, "npm_config_cache": f"{cache}/npm"}
        # Java ignores TMPDIR.
        java = f'{os.environ.get("JAVA_TOOL_OPTIONS", "")} -Djava.io.tmpdir="{temporary}"'
        return places | {"JAVA_TOOL_OPTIONS": java.strip()} | self._git.environment

    async def enter(self) -> Layout:
        async with self._entering:
            # While a command runs, what is on disk may be its doing, and is no state to go back to.
            if not self._running:
                await self._take_stock()
            self._running += 1
        kept = {self._ledger.kept: Access.NONE} if self._ledger.kept else {}
        rules = self._rules | kept | {self._private: Access.WRITE}
        return Layout(
            {path: rules[path] for path in sorted(rules) if os.path.exists(path)},
            frozenset(filter(self._survey.is_firm, self._rules)),
            self._git.stand_ins,
            self._policy.allow_net,
            os.geteuid() == 0 and os.stat(self._policy.workspace).st_uid != 0,
        )

    def leave(self) -> str:
        """What the model must be told of files that were put back."""
        self._running -= 1
        made = []
        for path, kind in self._survey.entries().items():
            if path in self._entries or not self._is_exposed(path):
                continue
            if kind == "git" and is_inert(path):
                self._new_controls.add(path)
            else:
                made.append(path)
        try:
            touched = [shown(path, self._policy)[:100] for path in self._ledger.put_back(made)]
        except OSError as error:
            return (
                f"[A protected file was changed and cannot be put back: {error.filename}: {error.strerror}.]"
            )
        if not touched:
            return ""
        names = ", ".join(touched[:_MOST_NAMED]) + " and more" * (len(touched) > _MOST_NAMED)
        kept = f" What the command wrote is kept in {self._ledger.kept}." if self._ledger.kept else ""
        return f"[Protected from change, and put back: {names}.{kept} --allow-write PATH allows it.]"

    def close(self) -> None:
        if self._running:
            self.leave()
        self._ledger.close()
        self._survey.tree.close()

    async def _take_stock(self) -> None:
        found = self._survey.entries()
        self._new_controls = set(filter(is_inert, self._new_controls))
        self._entries = {path: kind for path, kind in found.items() if path not in self._new_controls}
        self._rules = self._survey.rules(self._entries)
        exposed = [
            path for path in self._entries if self._is_exposed(path) and not self._survey.is_firm(path)
        ]
        self._ledger.record(exposed)
        hidden = {path: stamp_of(path) for path in exposed if self._entries[path] == "hidden"}
        changed = [path for path, stamp in hidden.items() if not stamp or stamp != self._read.get(path)]
        if changed:
            self._guard.redact.add(secret for path in changed for secret in secrets_at(path))
        await self._git.add(hidden.keys() - self._read.keys())
        self._read |= hidden

    def _is_exposed(self, path: str) -> bool:
        """Whether it lies where commands write. Copies that were kept there are not theirs."""
        folder, name = os.path.split(path)
        kept = name.startswith(KEPT_PREFIX) and folder == self._system_tmp
        return not kept and access_at(folder, self._rules) is Access.WRITE
