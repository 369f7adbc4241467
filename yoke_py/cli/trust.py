"""`yoker trust`."""

import os

import click

from yoke_py.cli.config import entries
from yoke_py.cli.console import say
from yoke_py.cli.options import Command
from yoke_py.cli.tables import show
from yoke_py.errors import UsageError
from yoke_py.guard.redact import Redactor
from yoke_py.settings.layers import find_project, read_file, workspace_at
from yoke_py.settings.options import Layer
from yoke_py.settings.trust import Project


@click.command("trust", cls=Command)
@click.option("--revoke", is_flag=True, help="Take the trust back.")
def command(revoke: bool) -> None:
    """Trust this repository's yoker.toml and .yoker/, and show what that covers. Read them first.

    Trust ends when any of it changes.
    """
    toml, directory = find_project(workspace_at(None))
    if not (toml or directory):
        raise UsageError("there is no yoker.toml or .yoker/ here, nor above in this git repository")
    if revoke:
        # A file that no longer parses must not keep its trust.
        project = Project(Layer("file", toml, {}) if toml else None, directory)
        say(f"{project.root} {'is no longer' if project.revoke() else 'was not'} trusted")
        return
    project = Project(read_file(toml) if toml else None, directory)
    redact = Redactor(environment=os.environ)
    rows = [
        row for name, value in project.settings().items() for row in entries(name, value, redact).values()
    ]
    rows += [{"key": "code", "value": os.path.relpath(path, project.root)} for path in project.code()]
    project.grant()
    show(rows, ("key", "value"))
    say(f"{project.root} is trusted until any of this changes; yoker trust --revoke undoes it")
