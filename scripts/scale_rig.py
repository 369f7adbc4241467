"""One run of the real command under a memory cap, with its CPU time and peak memory."""

import os
import subprocess
import sys

from benchmark_programs import WINDOW, Yoker, blocks
from benchmark_rows import answer
from benchmark_trials import confirm, prepared, prose

from tests.fakes import APIS, Raw

MIB = 2**20
# A child's peak starts at its parent's size, so a small process has to stand between.
MEASURE = """
import os, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]),) * 2)
_, status, used = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
peak = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print("\\n", os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, peak, file=sys.stderr)
"""


class Rig:
    def __init__(self, root, server, cap):
        self.root, self.server, self.cap = root, server, cap

    def file(self, name, content):
        (self.root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def run(self, *args, replies=None, stdin="", api=APIS[0], code=0, says=" w19"):
        """Seconds of CPU, and MiB. `says` must be in the end of stdout, or in stderr."""
        replies = replies or [answer()]
        answers = iter(replies if isinstance(replies[0], Raw) else prepared(api, replies))
        self.server.script, self.server.requests = lambda _: next(answers), []
        argv = [sys.executable, "-I", "-S", "-c", MEASURE, str(self.cap * MIB), Yoker.path, *args]
        argv += [*self.server.flags(api), "--context-window", str(WINDOW * 10), "--retries", "0"]
        env = {"HOME": str(self.root), "PATH": os.defpath}
        with (self.root / self.file("in", stdin)).open() as given, (self.root / "out").open("w") as out:
            streams = {"stdin": given, "stdout": out, "stderr": subprocess.PIPE}
            stderr = subprocess.run(argv, cwd=self.root, env=env, text=True, timeout=600, **streams).stderr
        ended, seconds, peak = stderr.split()[-3:]
        confirm(int(ended) == code, f"exit {ended}, not {code}: {stderr[-300:]}")
        confirm(says in stderr or says.encode() in self.stdout[-MIB:], f"no {says!r}: {stderr[-300:]}")
        return float(seconds), float(peak)

    @property
    def stdout(self):
        return (self.root / "out").read_bytes()


def messages(count):
    usage = dict.fromkeys(["input", "output", "cache_read", "cache_write", "total_tokens"], 0)
    reply = {"role": "assistant", "stopReason": "stop", "model": "mock", "provider": "openai", "usage": usage}
    texts = [prose(2400, n) + " é" for n in range(100)]
    return [
        (reply if n % 2 else {"role": "user"})
        | {"content": blocks(f"note{n}x {texts[n % 100]}"), "timestamp": n + 1}
        for n in range(count)
    ]
