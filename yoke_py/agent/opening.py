"""How a turn begins: what is kept of the context, what is added, and which calls still wait."""

from collections.abc import Sequence

from msgspec import Struct

from yoke_py.errors import UsageError
from yoke_py.settings.options import Settings
from yoke_py.stream.messages import AssistantMessage, Said, ToolCall, UserMessage, is_prompt, note
from yoke_py.turn.history import unanswered
from yoke_py.turn.transcript import shortened


class Opening(Struct, frozen=True):
    kept: list[Said]
    waiting: list[ToolCall]
    """Calls from the input that `--approve` or `--deny` answers."""
    added: list[UserMessage]


def opening(
    settings: Settings,
    said: list[Said],
    prompt: UserMessage | None,
    skills: Sequence[str],
    notes: Sequence[str],
) -> Opening:
    """`skills` go before the prompt, once a session. `notes` go after it, once a prompt."""
    kept = _rewound(said, settings.rewind) if settings.rewind else said
    visible = shortened(kept)
    waiting = _waiting(settings, visible)
    before = [note(text) for text in skills if not _holds(visible, text)]
    if not (prompt or before):
        _require_unfinished(visible)
    last = max((i for i, each in enumerate(visible) if is_prompt(each)), default=0) if notes else 0
    after = [note(text) for text in notes if prompt or not _holds(visible[last:], text)]
    return Opening(kept, waiting, [*before, *([prompt] if prompt else []), *after])


def _rewound(said: list[Said], count: int) -> list[Said]:
    prompts = [index for index, message in enumerate(said) if is_prompt(message)]
    if count > len(prompts):
        raise UsageError(f"cannot rewind {count}: the input holds {len(prompts)} prompts")
    return said[: prompts[-count] + 1]


def _waiting(settings: Settings, said: list[Said]) -> list[ToolCall]:
    if not settings.approve and settings.deny is None:
        return []
    if settings.approve and settings.deny is not None:
        raise UsageError("give --approve or --deny, not both")
    if not (calls := unanswered(said)):
        raise UsageError("no call in the input waits for --approve or --deny")
    return calls


def _holds(said: Sequence[Said], text: str) -> bool:
    return any(isinstance(each, UserMessage) and each.synthetic and each.text == text for each in said)


def _require_unfinished(said: list[Said]) -> None:
    if not said:
        raise UsageError('nothing to answer; give a prompt: yoker "what files are here?"', code="no_prompt")
    last = said[-1]
    answered = isinstance(last, AssistantMessage) and last.stop_reason in ("stop", "toolUse")
    if (
        isinstance(last, AssistantMessage)
        and answered
        and last.text.strip()
        and not (last.calls or last.noted("paused"))
    ):
        raise UsageError(
            "the session ends in a finished answer; add a prompt, or answer the last one again with --rewind",
            code="no_prompt",
        )
