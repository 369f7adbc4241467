"""`yoker stdio`."""

from typing import Any

import click

from yoke_py.cli.console import claim_stdout, notices, stdin_lines
from yoke_py.cli.options import ONE_RUN, Command, settings_from
from yoke_py.cli.output import stdout_failure
from yoke_py.cli.runner import command_runner
from yoke_py.cli.signals import Stopper
from yoke_py.settings.layers import with_options
from yoke_py.settings.options import GROUPS, Settings
from yoke_py.stream.writer import encode_values, write_all
from yoke_py.ui.editor_protocol import Send, serve


@click.command("stdio", cls=Command, settings=GROUPS, without=(*ONE_RUN, "file", "ask"))
def command(**options: Any) -> None:
    """Serve an editor plugin: one JSON object a line on stdin, the answers on stdout.

    \b
    {"messages":[{"role":"user","content":"hello"}]}  gets  {"content":"...","done":true}
    Add "stream":true for pieces, or send it as the params of the JSON-RPC 2.0 method chat.
    """
    stopper, fd = Stopper(), claim_stdout()
    # A session that a variable or a file names would carry one request over into the next.
    settings = with_options(settings_from(options), {"session": None, "resume": None})

    def send(value: Any) -> None:
        try:
            write_all(fd, encode_values([value]))
        except OSError as error:
            stopper.stop(stdout_failure(error))

    stopper.run(lambda: _serve(settings, send))


async def _serve(settings: Settings, send: Send) -> None:
    async with command_runner(settings, notices(settings.quiet)) as runner:
        await serve(runner, stdin_lines, send)
