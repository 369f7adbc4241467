"""A runner whose remarks, and with `-v` whose log, go to stderr."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from yoke_py.agent.runner import Runner, open_runner
from yoke_py.cli.console import say
from yoke_py.settings.options import Settings


@asynccontextmanager
async def command_runner(settings: Settings, notice: Callable[[str], None]) -> AsyncIterator[Runner]:
    async with open_runner(settings, notice=notice) as runner:
        if settings.verbose:
            logging.getLogger("yoke_py").addHandler(_Stderr(runner.bench.guard.redact))
            logging.getLogger("yoke_py").setLevel(logging.DEBUG)
        yield runner


class _Stderr(logging.Handler):
    def __init__(self, redact: Callable[[str], str]) -> None:
        super().__init__()
        self._redact = redact

    def emit(self, record: logging.LogRecord) -> None:
        say(self._redact(self.format(record)))
