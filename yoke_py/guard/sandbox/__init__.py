"""Commands, confined by the policy.

The `git` tool and MCP servers use small parts of this package, so the sandboxes are imported on use.
"""

import asyncio
import subprocess
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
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
        policy, capture = self._guard.policy, Capture(self._guard.redact, on_output)
        environment = child_environment(policy) | {"PWD": policy.workspace}
        spawn: Spawn = subprocess.Popen
        code, notes, limit = _KILLED, [], None
        if self._sandbox:
            confinement = self._confinement or await asyncio.to_thread(self._confine, self._sandbox, children)
            layout = await confinement.enter()
        try:
            if self._sandbox:
                argv, spawn = self._sandbox.confine(argv, layout)
                environment |= confinement.environment
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout) as limit:
                    code = await children.run(
                        argv, capture.take, cwd=policy.workspace, env=environment, stdin=stdin, spawn=spawn
                    )
        except FileNotFoundError as error:
            code, notes = 127, [f"{error.filename}: not found"]
        finally:
            if self._sandbox and (report := confinement.leave()):
                notes.append(report)
        if capture.size > MOST_OUTPUT:
            code = code or _KILLED
            notes.append(f"[Stopped after {MOST_OUTPUT >> 20} MiB of output.]")
        output = capture.finish()
        if notes:
            output = "\n".join([output.removesuffix("\n"), *notes]).lstrip("\n")
        return Finished(code, output, bool(limit and limit.expired()))

    def close(self) -> None:
        if self._children:
            self._children.close()
        if self._confinement:
            self._confinement.close()
        self._children = self._confinement = None

    def _confine(self, sandbox: "Sandbox", children: Children) -> "Confinement":
        """Walks the workspace, which can take seconds, so it is called off the event loop."""
        from yoke_py.guard.sandbox.confinement import Confinement

        with self._surveying:
            self._confinement = self._confinement or Confinement(self._guard, sandbox, children)
            return self._confinement
