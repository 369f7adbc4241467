"""Finds the sandbox that works here, by running it."""

import subprocess
from collections.abc import Callable

from yoke_py.errors import UsageError
from yoke_py.guard.policy import Policy
from yoke_py.guard.sandbox.bubblewrap import Bubblewrap
from yoke_py.guard.sandbox.landlock import Landlock
from yoke_py.guard.sandbox.layout import Layout, Sandbox
from yoke_py.guard.sandbox.seatbelt import Seatbelt

_SANDBOXES: dict[str, Callable[[Policy], Sandbox]] = {
    "bubblewrap": Bubblewrap,
    "landlock": Landlock,
    "seatbelt": Seatbelt,
}


def choose(policy: Policy) -> Sandbox:
    failures = []
    for name in _SANDBOXES if policy.sandbox == "auto" else [policy.sandbox]:
        try:
            return _tried(_SANDBOXES[name](policy), policy)
        except (OSError, subprocess.TimeoutExpired) as error:
            failures.append(f"{name}: {error}")
    raise UsageError(
        f"no sandbox works here ({'; '.join(failures)}). --sandbox off runs commands unconfined.",
        code="no_sandbox",
    )


def _tried(sandbox: Sandbox, policy: Policy) -> Sandbox:
    argv, spawn = sandbox.confine(["/bin/sh", "-c", ":"], Layout({}, network=policy.allow_net))
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with spawn(argv, cwd="/", env={}, **streams) as process:
        try:
            complaint = process.communicate(timeout=10)[1].decode(errors="replace").strip()
        finally:
            process.kill()
    if process.returncode:
        raise OSError(complaint or f"exit {process.returncode}")
    return sandbox
