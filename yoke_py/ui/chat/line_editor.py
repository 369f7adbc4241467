"""The line that prompts are typed on: history, several lines, completion."""

import os
from collections.abc import Iterator

from prompt_toolkit import PromptSession
from prompt_toolkit.application import get_app
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_focus
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from yoke_py.agent.vendors import vendors
from yoke_py.settings import places
from yoke_py.ui.chat.commands import COMMANDS
from yoke_py.ui.chat.conversation import Conversation
from yoke_py.ui.questions import STYLE
from yoke_py.ui.summary import one_line
from yoke_py.ui.text import printable


class Completions(Completer):
    def __init__(self, chat: Conversation) -> None:
        self._chat = chat

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        word = document.get_word_before_cursor(WORD=True)
        before = document.text_before_cursor.removesuffix(word)
        known = {name: text for name, text in self._after(before).items() if word.lower() in name.lower()}
        for name in sorted(known, key=lambda name: not name.startswith(word)):
            if name.startswith(word) or before:
                yield Completion(printable(name), -len(word), display_meta=printable(known[name]))
        if event.completion_requested and word and not known:
            yield from PathCompleter(expanduser=True).get_completions(Document(word), event)

    def _after(self, before: str) -> dict[str, str]:
        if not before:
            skills = self._chat.runner.bench.extras.skills
            described = {f"/{name}": each.help for name, each in COMMANDS.items()}
            for name, skill in skills.items():
                described.setdefault(f"/{name}", one_line(skill.description))
            return described
        if before.strip() == "/model":
            return self._chat.models | {f"{name}/": "" for name in vendors(self._chat.settings)}
        command = COMMANDS.get(before.strip()[1:]) if before.startswith("/") else None
        return dict.fromkeys(command.choices if command else (), "")


def line_editor(chat: Conversation) -> PromptSession[str]:
    def mark() -> StyleAndTextTuples:
        modes = "plan " * chat.planning + "agent " * chat.unattended
        return [("ansiyellow", modes), ("class:mark", "› ")]

    return PromptSession(
        mark,
        history=_history(),
        completer=Completions(chat),
        complete_while_typing=Condition(lambda: get_app().current_buffer.text.startswith("/")),
        key_bindings=_keys(),
        prompt_continuation=lambda width, *_: " " * width,
        enable_suspend=True,
        style=STYLE,
    )


def _history() -> FileHistory:
    os.makedirs(places.state_dir(), mode=0o700, exist_ok=True)
    path = f"{places.state_dir()}/chat_history"
    os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))  # prompt_toolkit would let anyone read it.
    return FileHistory(path)


def _keys() -> KeyBindings:
    keys, typing = KeyBindings(), has_focus("DEFAULT_BUFFER")
    continued = Condition(lambda: get_app().current_buffer.document.text_before_cursor.endswith("\\"))

    @keys.add("escape", "enter", filter=typing)
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    @keys.add("enter", filter=typing & continued)
    def continue_line(event: KeyPressEvent) -> None:
        event.current_buffer.delete_before_cursor()
        new_line(event)

    return keys
