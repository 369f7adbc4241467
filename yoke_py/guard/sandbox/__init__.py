"""Commands, confined by the policy.

The `git` tool and MCP servers use small parts of this package, so the sandboxes are imported on use.
"""

import asyncio
import os
import subprocess
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from yoke_py.errors import ToolError
from yoke_py.guard.gate import Guard
from yoke_py.guard.sandbox.capture import MOST_OUTPUT, Capture
from yoke_py.guard.sandbox.children import Children, Spawn
from yoke_py.guard.sandbox.environment import child_environment

if TYPE_CHECKING:
    from yoke_py.guard.sandbox.confinement import Confinement
    from yoke_py.guard.sandbox.layout import Sandbox

_KILLED = 137


class Finished(NamedTuple):
    code: int
    output: str
    """Redacted, and cut to its head and tail if long. It also says what was put back."""
    timed_out: bool


class Shell:
    """Runs that share a workspace should share one of these, so that it knows whose changes it sees."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._sandbox: Sandbox | None = None
        self._children: Children | None = None
        self._confinement: Confinement | None = None
        self._surveying = threading.Lock()

    def ready(self) -> str:
        """The sandbox's name. Raises UsageError if none works."""
        if not self._sandbox and self._guard.policy.sandbox != "off":
            from yoke_py.guard.sandbox.choice import choose

            self._sandbox = choose(self._guard.policy)
        return self._sandbox.name if self._sandbox else "off"

    async def run(
        self,
        argv: Sequence[str],
        *,
        timeout: float,
        stdin: bytes | None = None,
        on_output: Callable[[str], None] | None = None,
    ) -> Finished:
        if any("\0" in word for word in argv):
            raise ToolError("A command cannot hold a NUL character.")
        self.ready()
        children = self._children = self._children or Children()
        capture = Capture(self._guard.redact, on_output)
        start = partial(self._start, children, capture, timeout, stdin)
        if not self._sandbox:
            return await start(argv, subprocess.Popen, {})
        confinement = self._confinement or await asyncio.to_thread(self._confine, self._sandbox, children)
        layout = await confinement.enter()
        try:
            confined, spawn = self._sandbox.confine(argv, layout)
            finished = await start(confined, spawn, confinement.environment)
        finally:
            report = confinement.leave()
        if _lost_a_path(confined[: -len(argv)], finished):
            return await self.run(argv, timeout=timeout, stdin=stdin, on_output=on_output)
        return finished._replace(output=_noted(finished.output, report))

    def close(self) -> None:
        if self._children:
            self._children.close()
        if self._confinement:
            self._confinement.close()
        self._children = self._confinement = None

    async def _start(
        self,
        children: Children,
        capture: Capture,
        timeout: float,
        stdin: bytes | None,
        argv: Sequence[str],
        spawn: Spawn,
        variables: dict[str, str],
    ) -> Finished:
        cwd = self._guard.policy.workspace
        env = child_environment(self._guard.policy) | variables | {"PWD": cwd}
        try:
            async with asyncio.timeout(timeout):
                code = await children.run(argv, capture.take, cwd=cwd, env=env, stdin=stdin, spawn=spawn)
        except TimeoutError:
            return Finished(_KILLED, capture.finish(), True)
        except FileNotFoundError as error:
            return Finished(127, f"{error.filename}: not found", False)
        if capture.size > MOST_OUTPUT:
            note = f"[Stopped after {MOST_OUTPUT >> 20} MiB of output.]"
            return Finished(_KILLED, _noted(capture.finish(), note), False)
        return Finished(code, capture.finish(), False)

    def _confine(self, sandbox: "Sandbox", children: Children) -> "Confinement":
        """Walks the workspace, which can take seconds, so it is called off the event loop."""
        from yoke_py.guard.sandbox.confinement import Confinement

        with self._surveying:
            self._confinement = self._confinement or Confinement(self._guard, sandbox, children)
            return self._confinement


def _noted(output: str, note: str) -> str:
    return "\n".join(filter(None, [output.removesuffix("\n"), note])) if note else output


def _lost_a_path(options: Sequence[str], finished: Finished) -> bool:
    """Bubblewrap starts nothing if a path to cover has just gone, as other programs' sockets often do."""
    if finished.code != 1 or not finished.output.startswith("bwrap: ") or finished.output.count("\n") > 1:
        return False
    return any(word[0] == "/" and word in finished.output and not os.path.lexists(word) for word in options)
