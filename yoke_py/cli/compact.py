"""`yoker compact`."""

from typing import Any

import click
from msgspec.structs import replace

from yoke_py.agent.runner import open_runner
from yoke_py.cli.console import claim_stdout, notices, read_stdin
from yoke_py.cli.options import Command, settings_from
from yoke_py.cli.output import error_line
from yoke_py.cli.signals import Stopper
from yoke_py.errors import YokerError
from yoke_py.settings.options import MODEL, Settings
from yoke_py.stream.messages import Message, UserMessage
from yoke_py.stream.observations import Line, WarningLine
from yoke_py.stream.reader import read_context
from yoke_py.stream.writer import encode, write_all


@click.command("compact", cls=Command, settings=(MODEL, "retries", "timeout", "max_cost", "quiet"))
def command(**options: Any) -> None:
    """Print the session on stdin with a summary in place of its older steps.

    A summary that the session already holds is used as it is. Otherwise the model writes one.
    """
    stopper, fd = Stopper(), claim_stdout()
    try:
        settings = replace(settings_from(options), session=None, resume=False)
        data = read_stdin(notices(settings.quiet))
        messages = stopper.run(lambda: _compacted(settings, data))
    except YokerError as error:
        error_line(fd, "jsonl", error)
        raise
    write_all(fd, encode(messages))


async def _compacted(settings: Settings, data: bytes) -> list[Message]:
    notice = notices(settings.quiet)

    def emit(*lines: Line) -> None:
        for line in lines:
            if isinstance(line, WarningLine):
                notice(f"warning: {line.message}")

    async with open_runner(settings, notice=notice) as runner:
        outcome = await runner.compact(read_context(data), emit, reuse=True)
    if outcome.error:
        raise outcome.error
    # What the summary stood for is gone from this output, so it becomes a message like any other.
    return [
        replace(message, compaction=None)
        if isinstance(message, UserMessage) and message.compaction
        else message
        for message in outcome.shortened.messages
    ]
