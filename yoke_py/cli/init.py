"""`yoker init`."""

import click

from yoke_py.cli.options import Command
from yoke_py.cli.signals import Stopper
from yoke_py.errors import Aborted
from yoke_py.settings import places
from yoke_py.settings.layers import resolve

UNSAVED = "stopped; nothing was saved"


@click.command("init", cls=Command)
def command() -> None:
    """Choose a provider and a model, try them, and save them with the key in your configuration.

    Whatever else the file holds is kept, and only you can read it.
    """
    from yoke_py.ui.first_run.dialogue import set_up
    from yoke_py.ui.questions import require_terminal

    require_terminal(f"without one, set a provider's variable or write {places.config_file()}")
    settings = resolve({"no_project": True})
    try:
        Stopper().run(lambda: set_up(settings))
    except EOFError:
        raise Aborted(UNSAVED) from None
    except Aborted as error:
        error.args = (UNSAVED,)
        raise
