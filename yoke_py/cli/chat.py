"""`yoker chat`."""

from functools import cache
from typing import Any

import click

from yoke_py.cli.console import notices
from yoke_py.cli.options import ONE_RUN, Command, settings_from
from yoke_py.cli.runner import command_runner
from yoke_py.cli.signals import Stopper
from yoke_py.settings.options import GROUPS, Settings
from yoke_py.stream.messages import well_formed

EXAMPLES = """\b
Examples:
  yoker chat --tools code     Let it edit files and run commands, asking each time.
  yoker chat -c               Go on with this directory's session."""


@click.command(
    "chat",
    cls=Command,
    settings=GROUPS,
    without={*ONE_RUN} - {"session", "resume", "no_thinking"},
    epilog=EXAMPLES,
)
@click.argument("prompt", nargs=-1)
def command(prompt: tuple[str, ...], **options: Any) -> None:
    """Talk to the agent in the terminal. The session is saved as it goes; /help lists the commands."""
    from yoke_py.ui.questions import require_terminal

    require_terminal("in a pipe, use yoker itself, with -c to keep a session")
    settings = settings_from(options)
    Stopper().run(lambda: _chat(settings, well_formed(" ".join(prompt))))


async def _chat(settings: Settings, first: str) -> None:
    from yoke_py.ui.chat.loop import converse

    # Each turn would say again which model it picked.
    async with command_runner(settings, cache(notices(settings.quiet))) as runner:
        await converse(runner, first)
