"""Asking the person at the terminal, whatever stdin and stdout are."""

import asyncio
import os

import msgspec

from yoke_py.stream.messages import ToolCall
from yoke_py.stream.writer import write_all
from yoke_py.ui.text import printable


def has_terminal() -> bool:
    try:
        fd = os.open("/dev/tty", os.O_RDWR)
    except OSError:
        return False
    try:
        return os.tcgetpgrp(fd) == os.getpgrp()  # A background job that read it would be stopped.
    finally:
        os.close(fd)


def described(call: ToolCall) -> str:
    """All of the call: what is cut from the question is approved unseen."""
    lines = [
        f"  {name}: {value if isinstance(value, str) else msgspec.json.encode(value).decode()}"
        for name, value in call.arguments.items()
    ]
    return printable("\n".join([call.name, *(line.replace("\n", "\n    ") for line in lines)]))


async def ask(call: ToolCall) -> bool:
    import select
    import termios

    fd = os.open("/dev/tty", os.O_RDWR)
    try:
        termios.tcflush(fd, termios.TCIFLUSH)  # What was typed before the question is no answer to it.
        write_all(fd, f"\n{described(call)}\nRun it? [y/N] ".encode())
        while not select.select([fd], [], [], 0)[
            0
        ]:  # kqueue, and so asyncio on macOS, cannot watch /dev/tty.
            await asyncio.sleep(0.05)
        return os.read(fd, 4096).strip().lower() in (b"y", b"yes")
    finally:
        os.close(fd)
