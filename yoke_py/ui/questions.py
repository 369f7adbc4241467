"""Questions that are answered on one line of the terminal."""

import asyncio
import os
import signal
import termios
from collections.abc import Mapping

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.output import create_output
from prompt_toolkit.styles import Style

from yoke_py.errors import UsageError
from yoke_py.ui.text import printable

STYLE = Style.from_dict(
    {
        "mark": "bold ansicyan",
        "question": "bold",
        "hint": "ansibrightblack",
        "completion-menu": "bg:default fg:default",
        "completion-menu.completion.current": "bg:default fg:ansicyan bold noreverse",
        "completion-menu.meta.completion": "bg:default fg:ansibrightblack",
        "completion-menu.meta.completion.current": "bg:default fg:default",
        "scrollbar.background": "bg:default",
        "scrollbar.button": "bg:ansibrightblack",
    }
)


def require_terminal(instead: str) -> None:
    if not (os.isatty(0) and os.isatty(1)):
        raise UsageError(f"this needs a terminal; {instead}")


async def ask(
    question: str,
    hint: str = "",
    *,
    choices: Mapping[str, str] | None = None,
    secret: bool = False,
    afresh: bool = False,
) -> str:
    """Raises EOFError. With `afresh`, what was typed before the question is no answer to it."""
    completer = choices and WordCompleter(
        list(choices), ignore_case=True, meta_dict=choices, sentence=True, match_middle=True
    )
    end = " " if question.endswith("?") else ": "
    session = PromptSession[str](
        [("class:question", printable(question)), ("class:hint", f" {printable(hint)}".rstrip()), ("", end)],
        completer=completer or None,
        reserve_space_for_menu=6,
        is_password=secret,
        # With its default output, prompt_toolkit echoes a password on a dumb terminal.
        output=create_output() if secret else None,
        style=STYLE,
    )
    if afresh:
        termios.tcflush(0, termios.TCIFLUSH)
        clear_typeahead(session.input)
    try:
        return (await session.prompt_async(handle_sigint=False)).strip()
    except KeyboardInterrupt:
        # The key is read as a character here. It shall do what it does at any other time: cancel the work.
        signal.raise_signal(signal.SIGINT)
        if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
            raise
        return await asyncio.Future[str]()


async def choose(question: str, *answers: str) -> str:
    """One of the answers, by any start of it. Enter alone and Ctrl-D give `no`."""
    while True:
        try:
            given = await ask(question, " / ".join(f"[{each[0]}]{each[1:]}" for each in answers), afresh=True)
        except EOFError:
            return "no"
        if chosen := [each for each in answers if each.startswith(given.lower() or "no")]:
            return chosen[0]


async def confirm(question: str) -> bool:
    return await choose(question, "yes", "no") == "yes"
