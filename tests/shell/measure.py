"""What each sandbox adds to a command in the current directory. Run it as a script."""

import asyncio
import os
import statistics
import subprocess
import time

from yoke_py.guard.gate import Guard
from yoke_py.guard.policy import Policy
from yoke_py.guard.redact import Redactor
from yoke_py.guard.sandbox import Shell

COMMAND = ["bash", "-c", "true"]


async def measure(sandbox):
    policy = Policy(workspace=os.getcwd(), home=os.path.expanduser("~"), sandbox=sandbox)
    shell, extra = Shell(Guard(policy, Redactor())), []
    for _ in range(101):
        start = time.perf_counter()
        assert (await shell.run(COMMAND, timeout=10)).code == 0
        middle = time.perf_counter()
        subprocess.run(COMMAND, check=True)
        extra.append(1000 * ((middle - start) - (time.perf_counter() - middle)))
    shell.close()
    print(f"{sandbox}: first {extra[0]:.0f} ms, then a median of {statistics.median(extra[1:]):.1f} ms")


if __name__ == "__main__":
    for name in ("bubblewrap", "landlock"):
        asyncio.run(measure(name))
