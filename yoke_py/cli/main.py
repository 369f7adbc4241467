"""Finds the command, and turns whatever ends it into an exit code and one line on stderr."""

import gc
import os
import sys
from importlib import import_module

import click

from yoke_py.cli.console import say
from yoke_py.errors import YokerError, unforeseen

COMMANDS = {
    "run": "Run one turn. This is what yoker does when no command is named.",
    "chat": "Talk to the agent in the terminal.",
    "render": "Show a stream or a session to a person, or as HTML.",
    "serve": "Serve the web page.",
    "stdio": "Serve an editor plugin over stdin and stdout.",
    "batch": "Run many jobs in one process.",
    "eval": "Run Markdown test cases against models.",
    "compact": "Print a session with its older steps summarised.",
    "stats": "Count steps, tokens and cost in sessions.",
    "models": "List a provider's models.",
    "tools": "List the tools, and whether each can run here.",
    "config": "Show each setting and where it comes from.",
    "trust": "Trust this repository's settings and code.",
    "init": "Choose a provider and a model, and save the key.",
    "completion": "Print a shell completion script.",
    "schema": "Print the JSON Schema of every line.",
}


def load(name: str) -> click.Command:
    """Each command's module has a `command`, whose callback returns the exit code or None."""
    command: click.Command = import_module(f"yoke_py.cli.{name}").command
    return command


def run(args: list[str]) -> int:
    named = bool(args) and args[0] in COMMANDS
    name, rest = (args[0], args[1:]) if named else ("run", args)
    try:
        command = load(name)
        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()
        with command.make_context(f"yoker {name}" if named else "yoker", rest) as context:
            code = command.invoke(context)
        if sys.stdout:
            sys.stdout.flush()
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        say(f"{error.format_message()} See {f'yoker {name}' if named else 'yoker'} --help.")
        return 2
    except (click.Abort, KeyboardInterrupt):
        return 130
    except BrokenPipeError:
        return 141
    except YokerError as error:
        if error.exit_code != 141:
            say(str(error))
        return error.exit_code
    except Exception as error:
        if "-v" in args or "--verbose" in args or os.environ.get("YOKER_VERBOSE"):
            raise
        say(f"{error}" if isinstance(error, OSError) else unforeseen(error))
        return 1
    return code or 0
