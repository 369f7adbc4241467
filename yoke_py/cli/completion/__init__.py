"""`yoker completion`. The scripts hold every word themselves, so a Tab starts no Python."""

import click

from yoke_py.cli.completion.scripts import SCRIPTS
from yoke_py.cli.completion.words import commands
from yoke_py.cli.options import Command

EXAMPLES = """\b
Install it once, and again after an upgrade:
  yoker completion bash > ~/.yoker.bash; echo '. ~/.yoker.bash' >> ~/.bashrc
  yoker completion zsh > ~/.yoker.zsh; echo '. ~/.yoker.zsh' >> ~/.zshrc
  yoker completion fish > ~/.config/fish/completions/yoker.fish"""


@click.command("completion", cls=Command, epilog=EXAMPLES)
@click.argument("shell", type=click.Choice(list(SCRIPTS)))
def command(shell: str) -> None:
    """Print a completion script for a shell."""
    click.echo(SCRIPTS[shell](commands()))
