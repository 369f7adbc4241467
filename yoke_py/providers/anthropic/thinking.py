"""What each generation of Claude takes for thinking and for the length of a reply."""

import re

from yoke_py.errors import ProviderError
from yoke_py.provider.request import Thinking
from yoke_py.providers.shapes import version_in
from yoke_py.stream.messages import Json

ADAPTIVE_SINCE = (4, 6)
BUDGETS = {"minimal": 1024, "low": 4096, "medium": 12288, "high": 24576}


def generation(model: str) -> tuple[int, int]:
    return version_in(model, r"claude-(?:[a-z]+-)?(\d{1,2})(?!\d)(?:[-.](\d{1,2})(?!\d))?")


def longest_reply(model: str) -> int:
    """`max_tokens` is required, and more than the model can write is refused."""
    age = generation(model)
    if age < (3, 7):
        return 4096 if age < (3, 5) else 8192
    return 64000 if age >= (4, 5) and "claude" in model else 32000


def settings(model: str, level: Thinking, max_tokens: int, messages: list[Json]) -> Json:
    if level == "default":
        return {}
    if level == "off":
        return _least(model)
    if generation(model) >= ADAPTIVE_SINCE:
        # Without `display`, recent models send a signature and no text.
        thinking = {"type": "adaptive", "display": "summarized"}
        return {"thinking": thinking, "output_config": {"effort": "low" if level == "minimal" else level}}
    if _began_unthinking(messages):
        return {}
    budget = max(BUDGETS["minimal"], min(BUDGETS[level], max_tokens * 4 // 5))
    if budget >= max_tokens:
        advice = "raise it, or leave out --thinking"
        raise ProviderError(
            f"{model} thinks only with --max-tokens over {budget}; {advice}", code="bad_request"
        )
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}


def _least(model: str) -> Json:
    age = generation(model)
    if "sonnet" in model and age == (5, 5):
        return {"thinking": {"type": "between_tools"}}
    optional = age <= (5, 0) or ("haiku" in model and age == (5, 5)) or "claude" not in model
    if optional and not re.search("fable|mythos", model):
        return {"thinking": {"type": "disabled"}}
    return {"output_config": {"effort": "low"}}


def _began_unthinking(messages: list[Json]) -> bool:
    """Under a budget, the tool loop in progress must have begun with thinking."""
    opening = None
    for message in reversed(messages):
        kind = message["content"][0]["type"]
        if message["role"] == "assistant":
            opening = kind
        elif kind != "tool_result":
            break
    return opening not in (None, "thinking", "redacted_thinking")
