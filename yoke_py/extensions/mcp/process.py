"""A server's process. The SDK's own launcher would leave it running after a SIGKILL of ours."""

import asyncio
import os
import signal
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from yoke_py.guard.sandbox.children import Children

MAX_MESSAGE = 32 * 2**20
_GRACE = 1.0
_STDERR_KEPT = 4096


class ServerProcess:
    def __init__(self) -> None:
        self._stderr, self._overflow = b"", ""

    async def start(self, children: Children, argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> None:
        """Raises OSError or ValueError."""
        loop = asyncio.get_running_loop()
        spawned: asyncio.Future[subprocess.Popen[bytes]] = loop.create_future()

        def spawn(argv: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            spawned.set_result(subprocess.Popen(argv, **options | pipes))
            return spawned.result()

        self._exited = asyncio.create_task(children.run(argv, self._keep, cwd=cwd, env=env, spawn=spawn))
        first: list[asyncio.Future[Any]] = [spawned, self._exited]
        await asyncio.wait(first, return_when=asyncio.FIRST_COMPLETED)
        if not spawned.done():
            await self._exited
        process = spawned.result()
        self._pid, self._output = process.pid, asyncio.StreamReader(MAX_MESSAGE)
        reading = asyncio.StreamReaderProtocol(self._output)
        self._reading, _ = await loop.connect_read_pipe(lambda: reading, process.stdout)
        self._input, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)

    def send(self, line: str) -> None:
        if not self._input.is_closing():
            self._input.write(f"{line}\n".encode())

    async def lines(self) -> AsyncIterator[str]:
        try:
            async for line in self._output:
                yield line.decode(errors="replace")
        except ValueError:
            self._overflow = f"; it sent a message of over {MAX_MESSAGE >> 20} MiB"

    async def stop(self) -> None:
        """In the protocol's order: close its input, then SIGTERM, then SIGKILL."""
        try:
            self._input.close()
            if not await self._ends_soon():
                with suppress(OSError):
                    os.killpg(self._pid, signal.SIGTERM)
                await self._ends_soon()
        finally:
            self._reading.close()
            self._exited.cancel()
            await asyncio.wait([self._exited])

    async def last_words(self) -> str:
        """How it ended, if it has, and the end of its stderr."""
        ended = await self._ends_soon(0.3) and not self._exited.cancelled()
        lines = self._stderr.decode(errors="replace").splitlines()
        if len(self._stderr) == _STDERR_KEPT:
            del lines[0]  # It is cut, and could hold the tail of a secret that no redaction would know.
        said = " | ".join([line.strip() for line in lines if line.strip()][-2:])
        code = f"; it exited with code {self._exited.result()}" if ended else ""
        return self._overflow + code + (f"; its stderr ends: {said}" if said else "")

    async def _ends_soon(self, seconds: float = _GRACE) -> bool:
        await asyncio.wait([self._exited], timeout=seconds)
        return self._exited.done()

    def _keep(self, chunk: bytes) -> bool:
        self._stderr = (self._stderr + chunk)[-_STDERR_KEPT:]
        return True
