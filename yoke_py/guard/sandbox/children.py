"""Child processes and their scratch directory. Neither outlives this process, however it ends."""

import asyncio
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

Spawn = Callable[..., "subprocess.Popen[bytes]"]

# Each line on stdin lists the live sessions, after the output pipe of a command that is being started and
# has no known session yet, or 0. The end of stdin means that yoker is gone, even by SIGKILL.
_WATCHER = r"""
scratch=$1 starting=0
while read -r first rest; do starting=$first sessions=$rest; done
[ "$starting" = 0 ] ||
for process in $(ls -l /proc/[0-9]*/fd/[12] | sed -n "s|.* \(/proc/.*\)/fd/. -> pipe:.$starting]$|\1|p"); do
    read -r stat <"$process/stat" && set -- ${stat##*) } && sessions="$sessions $4"
done
for session in $sessions $sessions; do
    kill -9 "-$session"
    [ -e /proc/self/stat ] || pkill -9 -s "$session"
    for file in /proc/[0-9]*/stat; do
        read -r stat <"$file" || continue
        set -- ${stat##*) }
        [ "$4" = "$session" ] && kill -9 "${stat%% *}"
    done
done
rm -rf "$scratch" || { chmod -R u+rwx "$scratch"; rm -rf "$scratch"; }
"""
_LAST_OUTPUT_WAIT = 0.1


class Children:
    def __init__(self) -> None:
        self.scratch = os.path.realpath(tempfile.mkdtemp(prefix="yoker-"))
        self._sessions: set[int] = set()
        self._lock = threading.Lock()
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHER, "yoker-watcher", self.scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd="/",
            env={"PATH": f"{os.defpath}:/run/current-system/sw/bin"},
            start_new_session=True,
        )

    async def run(
        self,
        argv: Sequence[str],
        take: Callable[[bytes], bool],
        *,
        cwd: str,
        env: Mapping[str, str],
        stdin: bytes | None = None,
        spawn: Spawn = subprocess.Popen,
    ) -> int:
        """The exit code. `take` gets stdout and stderr as they come, and stops the command by saying False.

        Whatever the command leaves running is killed when it ends or this is cancelled.
        """
        reader, writer = os.pipe()
        with open(reader, "rb", buffering=0), ExitStack() as ours:
            ours.callback(os.close, writer)
            source: Any = subprocess.DEVNULL
            if stdin is not None:
                source = ours.enter_context(tempfile.TemporaryFile(dir=self.scratch))
                source.write(stdin)
                source.seek(0)
            # A session of its own has no terminal to read from or type into.
            streams = {"stdin": source, "stdout": writer, "stderr": writer}
            with self._lock, ExitStack() as after:
                self._announce(starting=os.fstat(writer).st_ino)
                after.callback(self._announce)
                process = spawn(argv, cwd=cwd, env=env, start_new_session=True, **streams)
                self._sessions.add(process.pid)
            ours.close()
            code = await self._follow(process, reader, take)
        return code if code >= 0 else 128 - code

    def close(self) -> None:
        assert self._watcher.stdin
        with self._lock:
            self._watcher.stdin.close()
        self._watcher.wait()

    async def _follow(
        self, process: "subprocess.Popen[bytes]", pipe: int, take: Callable[[bytes], bool]
    ) -> int:
        loop = asyncio.get_running_loop()
        exited, drained = asyncio.Event(), asyncio.Event()

        def wait() -> None:
            process.wait()
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(exited.set)

        def read() -> None:
            chunk = os.read(pipe, 2**16)
            if not chunk or not take(chunk):
                loop.remove_reader(pipe)
                drained.set()
                if chunk:
                    _kill_session(process.pid)

        try:
            loop.add_reader(pipe, read)
            threading.Thread(target=wait, daemon=True).start()
            try:
                await exited.wait()
            finally:
                _kill_session(process.pid)
                with self._lock:
                    self._sessions.discard(process.pid)
                    self._announce()
                # A process that left the session can hold the pipe open for ever.
                timer = loop.call_later(_LAST_OUTPUT_WAIT, drained.set)
                await drained.wait()
                timer.cancel()
        finally:
            loop.remove_reader(pipe)
        return process.returncode

    def _announce(self, starting: int = 0) -> None:
        assert self._watcher.stdin
        with suppress(BrokenPipeError, ValueError):
            self._watcher.stdin.write(f"{starting} {' '.join(map(str, self._sessions))}\n".encode())


def _kill_session(session: int) -> None:
    """The whole session, as `timeout` and `set -m` start process groups of their own."""
    with suppress(OSError):
        os.killpg(session, signal.SIGKILL)
    killed: set[int] = set()
    while found := {pid for pid in _processes() if _session_of(pid) == session} - killed:
        killed |= found
        for pid in found:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)


def _processes() -> list[int]:
    if os.path.exists("/proc/self"):
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return [
        int(pid) for pid in subprocess.run(["/bin/ps", "-Ao", "pid="], capture_output=True).stdout.split()
    ]


def _session_of(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None
