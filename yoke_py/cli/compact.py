"""`yoker compact`."""

from typing import Any

import click
from msgspec.structs import replace

from yoke_py.agent.run import Outcome
from yoke_py.agent.runner import open_runner
from yoke_py.cli.console import claim_stdout, notices, read_stdin, require_own_output
from yoke_py.cli.options import Command, settings_from
from yoke_py.cli.output import error_line
from yoke_py.cli.signals import Stopper
from yoke_py.errors import YokerError
from yoke_py.settings.options import MODEL, Settings
from yoke_py.stream.messages import AssistantMessage, Message, TextBlock, Usage, UserMessage, now
from yoke_py.stream.observations import Line, WarningLine
from yoke_py.stream.reader import read_context
from yoke_py.stream.writer import encode, write_all


@click.command("compact", cls=Command, settings=(MODEL, "retries", "timeout", "max_cost", "quiet"))
def command(**options: Any) -> None:
    """Print the session on stdin with a summary in place of its older steps.

    A summary that the session already holds is used as it is. Otherwise the model writes one.
    """
    stopper, fd = Stopper(), claim_stdout()
    require_own_output(fd)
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
    return _standing_alone(outcome)


def _standing_alone(outcome: Outcome) -> list[Message]:
    short = outcome.shortened
    if isinstance(summary := short.said[0], UserMessage) and summary.compaction:
        # What the summary stood for is gone from this output, so it becomes a message like any other.
        short.said[0] = replace(summary, compaction=None)
    replies = [each for each in outcome.context.said if isinstance(each, AssistantMessage)]
    if replies and not any(isinstance(each, AssistantMessage) for each in short.said):
        # The last reply is what keeps a follow-up with the same model, at the same address.
        held = {key: value for key in ("api", "base_url") if (value := replies[-1].noted(key))}
        who = replies[-1].model, replies[-1].provider
        reply = AssistantMessage([TextBlock("Noted.")], "stop", *who, Usage.of(), now(), metadata=held)
        short.said.insert(1, reply)
    return short.messages
