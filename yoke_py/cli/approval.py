"""Asking the person at the terminal, whatever stdin and stdout are."""

import asyncio
import os

from yoke_py.stream.messages import ToolCall
from yoke_py.stream.writer import write_all
from yoke_py.ui.text import argument_text, printable


def has_terminal() -> bool:
    try:
        fd = os.open("/dev/tty", os.O_RDWR)
    except OSError:
        return False
    try:
        return os.tcgetpgrp(fd) == os.getpgrp()  # A background job that read it would be stopped.
    finally:
        os.close(fd)


async def ask(call: ToolCall) -> bool:
    import select
    import termios

    lines = [call.name, *(argument_text(name, value) for name, value in call.arguments.items())]
    described = printable("\n".join(lines))
    fd = os.open("/dev/tty", os.O_RDWR)
    try:
        termios.tcflush(fd, termios.TCIFLUSH)  # What was typed before the question is no answer to it.
        write_all(fd, f"\n{described}\nRun it? [y/N] ".encode())
        # kqueue, and so asyncio on macOS, cannot watch /dev/tty.
        while not select.select([fd], [], [], 0)[0]:
            await asyncio.sleep(0.05)
        return os.read(fd, 4096).strip().lower() in (b"y", b"yes")
    finally:
        os.close(fd)
