"""`yoker stats`."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import click
import msgspec

from yoke_py.agent.pricing import price
from yoke_py.agent.prompts import read_bytes
from yoke_py.cli.console import read_stdin, say
from yoke_py.cli.options import Command, settings_from
from yoke_py.cli.tables import show
from yoke_py.errors import InputError, UsageError
from yoke_py.settings.options import CONFIG, Settings
from yoke_py.stream.messages import AssistantMessage, Json, Said, Usage
from yoke_py.stream.reader import MAX_INPUT, read_lines
from yoke_py.stream.spending import spending
from yoke_py.stream.values import Torn

COLUMNS = ("provider", "model", "steps", "tool_calls", "input", "cache_read", "output", "cache_share", "cost")


@click.command("stats", cls=Command, settings=(CONFIG,))
@click.argument("files", nargs=-1)
def command(files: tuple[str, ...], **options: Any) -> None:
    """Count steps, tool calls, tokens, cache share and cost (USD) by model.

    Reads sessions or batch results from FILES, or stdin. What one run echoed of another counts once.
    """
    settings = settings_from(options)
    if not files and os.isatty(0):
        raise UsageError("name session files, or pipe a session in")
    usages: dict[tuple[str, str], list[Usage]] = defaultdict(list)
    calls: Counter[tuple[str, str]] = Counter()
    for message in _distinct(files or ["-"]):
        for spent in spending([message]):
            usages[spent.provider, spent.model].append(spent.usage)
        if isinstance(message, AssistantMessage):
            calls[message.provider, message.model] += len(message.calls)
    rows = [_row(*who, each, calls[who], _cost(settings, *who, each)) for who, each in usages.items()]
    if os.isatty(1) and len(rows) > 1:
        costs = [row["cost"] for row in rows]
        every = [usage for each in usages.values() for usage in each]
        rows.append(_row("total", "", every, calls.total(), None if None in costs else sum(costs)))
    show(rows, COLUMNS)


def _distinct(paths: Sequence[str]) -> Iterator[Said]:
    seen: set[int] = set()
    for path in paths:
        data = read_stdin(say) if path == "-" else read_bytes(path, MAX_INPUT)
        try:
            for line in read_lines(data, only=()):
                if isinstance(line, Torn):
                    say(f"warning: {path}: {line.warning.message}")
                elif isinstance(line, AssistantMessage) or (isinstance(line, Said) and line.metadata):
                    # `yoker compact` prints a summary without its `compaction`.
                    same = line if isinstance(line, AssistantMessage) else (line.timestamp, line.content)
                    identity = hash(msgspec.json.encode(same, order="sorted"))
                    if identity not in seen:
                        seen.add(identity)
                        yield line
        except InputError as error:
            raise InputError(f"{'stdin' if path == '-' else path}: {error}") from None


def _cost(settings: Settings, provider: str, model: str, usages: list[Usage]) -> float | None:
    """Call by call, since some prices rise with the size of the request."""
    known = price(settings, provider, model)
    return sum(known(usage) * times for usage, times in Counter(usages).items()) if known else None


def _row(provider: str, model: str, usages: list[Usage], calls: int, cost: float | None) -> Json:
    total = sum(usages, Usage.of())
    sent = total.total_tokens - total.output
    return {
        "provider": provider,
        "model": model,
        "steps": len(usages),
        "tool_calls": calls,
        **msgspec.to_builtins(total),
        "cache_share": round(total.cache_read / sent, 4) if sent else 0.0,
        "cost": cost and round(cost, 6),
    }
