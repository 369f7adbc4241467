"""Where a run's lines go: stdout in the chosen format, and warnings and errors to stderr."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from yoke_py.cli.console import say
from yoke_py.errors import Aborted, YokerError
from yoke_py.settings.options import Settings
from yoke_py.stream.messages import Message, well_formed
from yoke_py.stream.observations import Delta, ErrorLine, Line, Retry, WarningLine
from yoke_py.stream.writer import encode, write_all
from yoke_py.ui.text import printable


class Output:
    def __init__(self, fd: int, settings: Settings, stop: Callable[[YokerError], None]) -> None:
        """`stop` is told when stdout can no longer be written."""
        self._fd, self._stop, self._quiet = fd, stop, settings.quiet
        self._format = (
            "jsonl" if settings.dry_run else settings.output or ("pretty" if os.isatty(fd) else "jsonl")
        )
        self.failure: YokerError | None = None
        self._said = False
        self._renderer = None
        if self._format == "pretty":
            from yoke_py.ui.terminal import Renderer

            self._renderer = Renderer(open(fd, "w", encoding="utf-8", closefd=False), settings)  # noqa: SIM115

    def __call__(self, *lines: Line) -> None:
        with self._writing():
            if self.failure or not lines:
                return
            if self._renderer:
                self._renderer(*(line for line in lines if not isinstance(line, ErrorLine | WarningLine)))
            elif self._format == "jsonl":
                write_all(self._fd, encode(lines))
            elif self._format == "context":
                # An error is written only where no message is, so that the next run does not go on blind.
                messages = [line for line in lines if isinstance(line, Message)]
                self._said |= bool(messages)
                errors = [line for line in lines if isinstance(line, ErrorLine) and not self._said]
                write_all(self._fd, encode([*messages, *errors]))
        if not (self._quiet or isinstance(lines[0], Delta)):
            for line in lines:
                if isinstance(line, WarningLine):
                    self.notice(f"warning: {line.message}")
                elif isinstance(line, Retry) and line.attempt and not self._renderer:
                    self.notice(f"{line.message}; trying again in {line.delay_ms / 1000:.1f} s")

    def notice(self, message: str) -> None:
        if not self._quiet:
            say(message)

    def answer(self, text: str) -> None:
        if self._format == "text":
            text = printable(text) if os.isatty(self._fd) else text
            with self._writing():
                write_all(self._fd, text.encode() + b"\n" * (not text.endswith("\n")))

    def close(self) -> None:
        if self._renderer and not self.failure:
            with self._writing():
                self._renderer.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = stdout_failure(error)
            self._stop(self.failure)


def stdout_failure(error: OSError) -> YokerError:
    if isinstance(error, BrokenPipeError | ConnectionResetError):
        return Aborted("stdout is closed", signal=13)
    return YokerError(f"cannot write to stdout: {error.strerror}", code="stdout")


def error_line(fd: int, output_format: str | None, error: YokerError) -> None:
    """So that the next yoker in the pipeline does not go on blind."""
    if output_format in ("jsonl", "context") or not (output_format or os.isatty(fd)):
        with suppress(OSError):
            write_all(fd, encode([ErrorLine(error.code, well_formed(str(error)))]))
