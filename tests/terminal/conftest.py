import fcntl
import os
import select
import signal
import struct
import subprocess
import termios
import time

import pyte
import pytest

PATIENCE = 60


class Terminal:
    """A process on a real pseudo-terminal, and the screen that a person would see."""

    def __init__(self, argv, env, cwd, columns=80, rows=24, stdin=None):
        self.screen = pyte.HistoryScreen(columns, rows, history=100_000)
        self.screen.write_process_input = self.type  # Answers a request for the cursor's position.
        self._stream, self.raw = pyte.ByteStream(self.screen), b""
        self.fd, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

        def take_terminal():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            fcntl.ioctl(1, termios.TIOCSCTTY, 0)

        self.process = subprocess.Popen(
            argv,
            stdin=stdin or theirs,
            stdout=theirs,
            stderr=theirs,
            env={"TERM": "xterm-256color"} | env,
            cwd=cwd,
            start_new_session=True,
            preexec_fn=take_terminal,
        )
        os.close(theirs)

    @property
    def cells(self):
        """Every row, also those that have scrolled away."""
        rows = [*self.screen.history.top, *(self.screen.buffer[y] for y in range(self.screen.lines))]
        return [[row[x] for x in range(self.screen.columns)] for row in rows]

    @property
    def text(self):
        return "\n".join("".join(cell.data for cell in row).rstrip() for row in self.cells).rstrip()

    def cell_of(self, words):
        for row in self.cells:
            if (at := "".join(cell.data or " " for cell in row).find(words)) >= 0:
                return row[at]
        raise AssertionError(f"{words!r} is not in:\n{self.text}")

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def until(self, holds):
        deadline = time.monotonic() + PATIENCE
        while not holds():
            assert self._read(deadline), f"it ended, showing:\n{self.text}"
        return self

    def sees(self, words, times=1):
        return self.until(lambda: self.text.count(words) >= times)

    def asks(self, question):
        """Waits for the cursor to stand after this, with the keys read one by one."""

        def waiting():
            cursor = self.screen.cursor
            before = "".join(self.screen.buffer[cursor.y][x].data for x in range(cursor.x))
            return before.rstrip().endswith(question) and not termios.tcgetattr(self.fd)[3] & termios.ICANON

        return self.until(waiting)

    def answer(self, question, keys):
        self.asks(question)
        before = self.raw.count(b"\x1b[?2004l")  # prompt_toolkit's last word on each prompt.
        self.type(f"{keys}\r")
        return self.until(lambda: self.raw.count(b"\x1b[?2004l") > before)

    def say(self, line):
        """In a chat: what comes between this line and the next prompt."""
        start = len(self.asks("›").text)
        return self.answer("›", line).asks("›").text[start:]

    def ends(self, code=0):
        deadline = time.monotonic() + PATIENCE
        while self._read(deadline):
            pass
        assert self.process.wait(PATIENCE) == code, self.text
        assert "Traceback" not in self.text and not self.screen.cursor.hidden, self.text
        return self.text

    def close(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.fd)

    def _read(self, deadline):
        ready = select.select([self.fd], [], [], max(0, deadline - time.monotonic()))[0]
        assert ready and time.monotonic() < deadline, f"still waiting, at:\n{self.text}"
        try:
            data = os.read(self.fd, 2**16)
        except OSError:
            return False
        self.raw += data
        self._stream.feed(data)
        return bool(data)


@pytest.fixture
def terminal(yoker):
    """Starts yoker, or with `program` something else, on a terminal."""
    started = []

    def start(*args, program="yoker", env=None, **options):
        started.append(
            Terminal([program, *map(str, args)], yoker.env | (env or {}), yoker.workspace, **options)
        )
        return started[-1]

    yield start
    for each in started:
        each.close()
