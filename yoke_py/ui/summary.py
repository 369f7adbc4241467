"""The short forms that every face shows: a call, its result, its sources and a turn's totals.

Each is plain text from a model or a tool, which the face must still escape.
"""

from collections.abc import Iterable, Sequence

from yoke_py.agent.pricing import price
from yoke_py.settings.options import Settings
from yoke_py.stream.messages import Block, Json, Said, TextBlock, Usage
from yoke_py.stream.spending import Spent, spending
from yoke_py.ui.text import as_text

WIDTH = 200
_SUBJECTS = ("command", "operation", "args", "pattern", "query", "url", "path", "key", "name", "prompt")
"""The arguments that say what a call is about, as they read best after the tool's name."""


def call_summary(name: str, args: Json) -> str:
    """Such as `read_file src/app.py`: the tool's name first, then a space."""
    subjects = [_words(args[key]) for key in _SUBJECTS if args.get(key)]
    pairs = (f"{key}={_words(value)}" for key, value in args.items())
    return one_line(" ".join([name, *(subjects or pairs)]))


def result_text(content: Iterable[Block]) -> str:
    return "\n".join(block.text for block in content if isinstance(block, TextBlock))


def result_summary(text: str, is_error: bool) -> str:
    text = text.strip()
    if not text:
        return "failed" if is_error else "no output"
    count = text.count("\n") + 1
    if count == 1:
        return one_line(text)
    first = text.partition("\n")[0]
    return f"{one_line(first)} ({count:,} lines)" if is_error else f"{count:,} lines"


def footer(said: Sequence[Said], settings: Settings, duration_ms: int | None = None) -> str:
    """The models, tokens, cost and time of these messages. Slow the first time that a price is looked up."""
    calls = [call for call in spending(said) if call.model]
    models = dict.fromkeys(model_name(call.provider, call.model) for call in calls)
    usage = sum((call.usage for call in calls), Usage.of())
    parts = [", ".join(models), _tokens(usage), _cost(calls, settings)]
    return " · ".join(filter(None, [*parts, "" if duration_ms is None else duration(duration_ms)]))


def sources(said: Iterable[Said]) -> dict[str, str]:
    """Titles by URL. A title may be empty, and a URL may have any scheme."""
    found: dict[str, str] = {}
    for message in said:
        noted = message.metadata or {}
        # yoke keeps Gemini's grounding as it came.
        grounding = _objects([chunk.get("web") for chunk in _objects(noted.get("groundingChunks"))])
        for source in _objects(noted.get("sources")) or grounding:
            if isinstance(url := source.get("url", source.get("uri")), str):
                found[url] = found.get(url) or one_line(str(source.get("title") or ""))
    return found


def model_name(provider: str, model: str) -> str:
    """As `-m` takes it. A foreign session may name no provider."""
    return f"{provider}/{model}" if provider else model


def model_facts(model: Json) -> str:
    """The window and the price of a listed model, as far as they are known."""
    facts = [f"{model['window']:,} tokens"] if "window" in model else []
    if "input_price" in model:
        facts.append(f"${model['input_price']:g} in, ${model['output_price']:g} out")
    return " · ".join(facts)


def duration(ms: float) -> str:
    seconds = ms / 1000
    return f"{seconds:.1f} s" if seconds < 60 else f"{seconds // 60:.0f} min {seconds % 60 // 1:.0f} s"


def one_line(text: str) -> str:
    words = " ".join(text[: 8 * WIDTH].split())
    return words if len(words) <= WIDTH else f"{words[: WIDTH - 1]}…"


def _objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _words(value: object) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return " ".join(value)
    return as_text(value)


def _tokens(usage: Usage) -> str:
    if not usage.total_tokens:
        return ""
    cached = f" ({usage.cache_read:,} cached)" if usage.cache_read else ""
    return f"{usage.total_tokens - usage.output:,} in{cached}, {usage.output:,} out"


def _cost(calls: Sequence[Spent], settings: Settings) -> str:
    """Nothing unless every call has a price, since a part would pass for the whole."""
    total = 0.0
    for call in calls:
        if call.usage.total_tokens:
            if not (known := price(settings, call.provider, call.model)):
                return ""
            total += known(call.usage)
    if not total:
        return ""
    return "<$0.0001" if total < 0.0001 else f"${total:.{2 if total >= 1 else 4}f}"
