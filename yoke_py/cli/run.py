"""`yoker run`: one turn, from stdin to stdout."""

import fcntl
import os
import re
from typing import Any

import click

from yoke_py.cli.console import (
    appends_to_stdin,
    claim_stdout,
    is_file,
    notices,
    read_stdin,
    say,
)
from yoke_py.cli.main import COMMANDS
from yoke_py.cli.options import Command, settings_from
from yoke_py.cli.output import Output, error_line
from yoke_py.cli.runner import command_runner
from yoke_py.cli.signals import Stopper, exit_after
from yoke_py.errors import InputError, LimitReached, UsageError, YokerError
from yoke_py.settings.options import GROUPS, Settings
from yoke_py.stream.messages import well_formed
from yoke_py.stream.observations import ErrorLine
from yoke_py.stream.reader import Context, read
from yoke_py.stream.writer import write_all
from yoke_py.version import __version__


class RunCommand(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        # click would take the prompt's first word for the count.
        args = [
            "--rewind=1"
            if at < end and arg == "--rewind" and not "".join(args[at + 1 : at + 2]).isdigit()
            else arg
            for at, arg in enumerate(args)
        ]
        try:
            rest = super().parse_args(ctx, list(args))
        except click.UsageError as error:
            message = error.format_message()
            if isinstance(error, click.NoSuchOption) and not error.possibilities:
                message += " If it is part of the prompt, put -- before the prompt."
            chosen = re.search(r"(?:^|\0)(?:-o|--output)[\0=]?(\w+)", "\0".join(args[:end]))
            error_line(1, chosen and chosen[1], UsageError(message))
            raise click.UsageError(message) from None
        words = " ".join(ctx.params["prompt"] or ())
        if words in COMMANDS and end == len(args) and ctx.info_name == "yoker" and not ctx.params["quiet"]:
            say(f"warning: {words} is taken as the prompt; a command goes first: yoker {words} [OPTIONS]")
        return rest

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from yoke_py.cli.welcome import write_epilog

        write_epilog(formatter)


@click.command("run", cls=RunCommand, settings=GROUPS)
@click.argument("prompt", nargs=-1)
@click.option("-n", "no_input", is_flag=True, help="Do not read stdin, as in a `while read` loop.")
@click.version_option(__version__, message="yoker %(version)s")
def command(prompt: tuple[str, ...], no_input: bool, **options: Any) -> int:
    """Run one agent turn. Context comes in on stdin as JSONL; the whole session goes out on stdout."""
    stopper, fd = Stopper(), claim_stdout()
    output_format = options["output"]
    try:
        settings = settings_from(options | ({"input": "none"} if no_input else {}))
        output_format = settings.output
        if settings.session and is_file(fd, settings.session):
            output_format = "text"  # No error line goes into the file either.
            raise UsageError(
                f"stdout is {settings.session}, which --session writes itself; drop the redirection"
            )
        given = _input(settings, fd)
        if not (prompt or settings.file or settings.session or settings.resume or settings.skill or given):
            if settings.provider and not settings.is_flag("model") and settings.is_flag("provider"):
                from yoke_py.cli.models import show_models

                return stopper.run(lambda: show_models(settings, "", fd))
            if os.isatty(fd) and not settings.layers[0].values:
                from yoke_py.cli.welcome import welcome

                write_all(fd, welcome(settings).encode())
                return 0
    except YokerError as error:
        error_line(fd, output_format, error)
        raise
    output = Output(fd, settings, stopper.stop)
    try:
        stopper.run(lambda: _turn(settings, " ".join(prompt), given, output, stopper))
    finally:
        output.close()
    if output.failure:
        raise output.failure
    return 0


def _input(settings: Settings, fd: int) -> Context | str:
    if settings.input == "none":
        return ""
    data = read_stdin(notices(settings.quiet))
    if not data or data.isspace():
        if appends_to_stdin(fd) and not fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_APPEND:
            raise InputError("the shell emptied the input, as > names the same file; use >> or --session")
        if settings.input != "auto":
            raise InputError(f"--input {settings.input} was given, and stdin is empty")
        return ""
    if not data.endswith(b"\n") and appends_to_stdin(fd):
        write_all(fd, b"\n")
    return read(data, settings.input)


async def _turn(
    settings: Settings, words: str, given: Context | str, output: Output, stopper: Stopper
) -> None:
    context, piped = (given, "") if isinstance(given, Context) else (Context(), given)
    approver = None
    if settings.ask:
        from yoke_py.cli.approval import ask, has_terminal

        approver = ask if has_terminal() else None
    try:
        async with command_runner(settings, output.notice) as runner:
            prompt = runner.prompt(words, piped, settings.file)
            if settings.timeout:
                exit_after(settings.timeout, LimitReached.exit_code)
            outcome = await runner.turn(context, prompt, output, approver=approver)
            stopper.settle()
            if settings.timeout:
                exit_after(settings.timeout, outcome.exit_code)
    except YokerError as error:
        output(ErrorLine(error.code, well_formed(str(error))))
        raise
    if outcome.error:
        raise outcome.error
    output.answer(outcome.answer)
