"""Signals end a command by cancelling its work, so that the work can say how it ended."""

import asyncio
import os
import signal
from collections.abc import Callable, Coroutine
from types import FrameType
from typing import Any, TypeVar

from yoke_py.errors import Aborted, YokerError

T = TypeVar("T")
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
GRACE = 5
"""Seconds to wind down in. A reader that has stopped reading would otherwise hold the process for ever."""


class Stopper:
    """Runs a command's work, and stops it for a signal or for any other reason."""

    def __init__(self) -> None:
        self.reason: YokerError | None = None
        self._task: asyncio.Task[Any] | None = None
        self._settled = False
        for number in SIGNALS:
            if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
                signal.signal(number, self._on_signal)

    def run(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Raises the reason, if the work was stopped."""
        if early := self.reason:  # Python drops an exception that is raised in an import's finalizer.
            raise early
        loop = asyncio.new_event_loop()
        # A signal that lands on another thread must still wake the loop.
        loop.add_signal_handler(signal.SIGUSR2, lambda: None)
        task = loop.create_task(work())
        self._task = task
        try:
            return loop.run_until_complete(task)
        except asyncio.CancelledError:
            raise self.reason or Aborted() from None

    def stop(self, reason: YokerError) -> None:
        if self.reason is None:
            self.reason = reason
            if self._task and not self._settled:
                self._task.cancel(reason)

    def settle(self) -> None:
        """The work has said how it ended, and the exit code must agree: from here on nothing stops it."""
        self._settled = True

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        reason = Aborted(f"stopped by {signal.Signals(number).name}", signal=number)
        if self._task is None:
            self.reason = reason
            raise reason
        if self.reason is None:
            exit_after(0, reason.exit_code)
        self._task.get_loop().call_soon_threadsafe(self.stop, reason)


def exit_after(seconds: float, code: int) -> None:
    """End the process if it is still there after this long and the grace, whatever it is blocked in."""
    signal.signal(signal.SIGALRM, lambda *_: os._exit(code))
    signal.setitimer(signal.ITIMER_REAL, min(seconds + GRACE, 1e8))
