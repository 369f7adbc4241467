"""Read a prompt, obey it, and again."""

import asyncio
import signal
import sys
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.text import Text

from yoke_py.agent.runner import Runner
from yoke_py.errors import YokerError
from yoke_py.stream.messages import is_prompt, well_formed
from yoke_py.ui.chat.commands import Leave, model_name, obey
from yoke_py.ui.chat.conversation import Conversation
from yoke_py.ui.chat.line_editor import line_editor
from yoke_py.ui.terminal import Renderer
from yoke_py.ui.terminal.layout import literal, marked, wrapped
from yoke_py.ui.terminal.screen import Screen
from yoke_py.version import __version__

TURNS_SHOWN = 5


async def converse(runner: Runner, first: str) -> None:
    screen = Screen(sys.stdout)
    chat = Conversation(runner, screen)
    await _greet(chat)
    session = line_editor(chat)
    with suppress(Leave, EOFError):
        while True:
            screen.say("")
            try:
                line = await session.prompt_async(
                    default=first, accept_default=bool(first), handle_sigint=False
                )
            except KeyboardInterrupt:
                if not session.default_buffer.text:
                    screen.say("Ctrl-D or /exit leaves.", "dim")
                line = ""
            first = ""
            if line := well_formed(line).strip():
                screen.say("")
                await _stoppable(chat, line)


async def _greet(chat: Conversation) -> None:
    screen, said = chat.screen, chat.saved.read().said
    facts = f" · {model_name(await chat.endpoint())} · /help lists the commands"
    # A tool or a file that does not exist is an error now, and not at each prompt.
    chat.asking()
    chat.runner.prompt("", files=chat.settings.file)
    screen.show(wrapped(Text.assemble((f"yoker {__version__}", "bold"), literal(facts, "dim")), screen.width))
    if not said:
        if chat.runner.settings.resume:
            screen.say("There is nothing to resume in this directory, so this is a new session.", "dim")
        return
    prompts = [index for index, message in enumerate(said) if is_prompt(message)]
    start = prompts[-TURNS_SHOWN] if len(prompts) > TURNS_SHOWN else 0
    screen.say(f"{start:,} earlier messages are not shown; yoker render has them.\n" if start else "", "dim")
    renderer = Renderer(sys.stdout, chat.settings, replay=True)
    renderer(*said[start:])
    renderer.close()


async def _stoppable(chat: Conversation, line: str) -> None:
    """Ctrl-C cancels this task alone. Any other signal cancels the caller, and with it this task."""

    def stop() -> None:
        if not task.cancelling():  # A second time would cut short the closing of its calls.
            task.cancel()

    chat.screen.measure()
    task, loop = asyncio.create_task(obey(chat, line)), asyncio.get_running_loop()
    # This stays after the task, so that a Ctrl-C too many does nothing.
    signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(stop))
    try:
        with _unechoed():
            await task
    except asyncio.CancelledError:
        if (caller := asyncio.current_task()) and caller.cancelling():
            raise
    except YokerError as error:
        text = literal(chat.runner.bench.guard.redact(str(error)), "red")
        chat.screen.show(marked("✗", "red", text, chat.screen.width))


@contextmanager
def _unechoed() -> Iterator[None]:
    """What is typed during a turn waits for the next prompt, and stays out of the answer."""
    before = termios.tcgetattr(0)
    termios.tcsetattr(0, termios.TCSANOW, [*before[:3], before[3] & ~termios.ECHO, *before[4:]])
    try:
        yield
    finally:
        with suppress(termios.error):  # The terminal has hung up.
            termios.tcsetattr(0, termios.TCSANOW, before)
