"""`yoker serve`."""

from importlib.util import find_spec
from typing import Any

import click

from yoke_py.cli.console import claim_stdout, notices
from yoke_py.cli.options import ONE_RUN, Command, settings_from
from yoke_py.cli.runner import command_runner
from yoke_py.cli.signals import Stopper
from yoke_py.errors import missing_extra
from yoke_py.settings.options import GROUPS, Settings
from yoke_py.stream.writer import write_all


@click.command("serve", cls=Command, settings=GROUPS, without={*ONE_RUN, "file"} - {"no_thinking"})
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="The port. Default: a free one."
)
def command(port: int, **options: Any) -> None:
    """Serve a chat page for this directory on 127.0.0.1, and print its address.

    The page can choose the model. Tools and permissions are those given here.
    """
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise missing_extra("web")
    stopper, fd, settings = Stopper(), claim_stdout(), settings_from(options)
    stopper.run(lambda: _serve(settings, port, fd))


async def _serve(settings: Settings, port: int, fd: int) -> None:
    from yoke_py.ui.web.server import serve

    notice = notices(settings.quiet)

    def announce(url: str) -> None:
        write_all(fd, f"{url}\n".encode())
        notice("open that address, and keep it to yourself: it holds the token. Ctrl-C stops the server")

    async with command_runner(settings, notice) as runner:
        await serve(runner, port, announce)
