"""Settings as click options, and help that is grouped as they are."""

from collections.abc import Collection, Mapping
from typing import Any

import click

from yoke_py.settings.layers import resolve
from yoke_py.settings.options import CONFIG, DEFAULTS, GROUPS, OPTIONS, Settings, flag

ONE_RUN = ("input", "output", "session", "resume", "rewind", "dry_run", "approve", "deny", "no_thinking")
"""Options that make no sense for a command which runs many turns."""
_ONCE = {"check": "join the commands with &&", "schema": "join the schemas with allOf"}
"""Elsewhere the last of two flags wins. Here that would report success for what was never tested."""


class Command(click.Command):
    """A command that takes settings: those of some groups or by name, less those in `without`."""

    def __init__(
        self, *args: Any, settings: Collection[str] = (), without: Collection[str] = (), **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.context_settings["help_option_names"] = ["-h", "--help"]
        self.context_settings["max_content_width"] = 110
        self.params += [
            _option(name)
            for name, (_, option) in OPTIONS.items()
            if option.where != "file"
            and name not in without
            and (name in settings or option.group in settings or (settings and option.group == CONFIG))
        ]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # click works through every option, given or not. Only help and errors need them all.
        flags = {arg.partition("=")[0] for arg in args if arg.startswith("-")}
        given = [each for each in self.params if each.name not in OPTIONS or flags.intersection(each.opts)]
        every = self.params
        if flags <= {flag for each in given for flag in each.opts}:
            self.params = given
        try:
            rest = super().parse_args(ctx, args)
        finally:
            self.params = every
        ctx.params = {each.name: None for each in every if each.name in OPTIONS} | ctx.params
        return rest

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {title: [] for title in ("Options", *GROUPS)}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                declared = OPTIONS.get(parameter.name or "")
                groups[declared[1].group if declared else "Options"].append(record)
        for title, records in groups.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl([(flags.replace(" [=", "[="), text) for flags, text in records])


def settings_from(options: Mapping[str, Any]) -> Settings:
    """click gives False and () for what was not on the command line."""
    return resolve({name: value for name, value in options.items() if value is not False and value != ()})


def _option(name: str) -> click.Option:
    option, default = OPTIONS[name][1], getattr(DEFAULTS, name)
    flags = [
        name,
        *(a for a in option.aliases if len(a) == 2),
        flag(name),
        *(a for a in option.aliases if len(a) > 2),
    ]
    if isinstance(default, bool):
        return click.Option(flags, is_flag=True, help=option.help)
    shown = ",".join(default) if isinstance(default, tuple) else default
    text = f"{option.help} Default: {shown}." if shown else option.help
    if name in _ONCE:
        return click.Option(flags, metavar=option.metavar, multiple=True, callback=_once, help=text)
    return click.Option(flags, metavar=option.metavar, multiple=isinstance(default, tuple | dict), help=text)


def _once(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> str | None:
    if len(given) > 1:
        raise click.UsageError(f"{option.opts[0]} is given more than once; {_ONCE[str(option.name)]}.")
    return given[0] if given else None
