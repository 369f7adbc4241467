"""One case against one model, in a scratch directory."""

import json
import os
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from yoke_py.agent.runner import open_runner
from yoke_py.cli.eval.case import Case
from yoke_py.errors import UsageError
from yoke_py.settings.layers import with_options
from yoke_py.settings.options import Settings
from yoke_py.stream.messages import AssistantMessage, ToolCall
from yoke_py.stream.observations import Line, ToolExecutionEnd
from yoke_py.stream.reader import Context
from yoke_py.tool.function import wire_name
from yoke_py.tool.output import clip
from yoke_py.tools import catalog


class Trial(NamedTuple):
    case: str
    model: str
    error: str | None
    """Why the turn did not end well."""
    failures: list[str]
    tokens: int
    seconds: float

    @property
    def problems(self) -> list[str]:
        return [self.error] if self.error else self.failures


async def run_trial(case: Case, model: str | None, settings: Settings) -> Trial:
    """Raises UsageError, which no other case would get past either."""
    began = time.monotonic()
    chosen: dict[str, Any] = {"model": model, "tools": None if settings.is_flag("tools") else case.tools}
    settings = with_options(settings, {name: value for name, value in chosen.items() if value is not None})
    carried_out: set[str] = set()

    def emit(*lines: Line) -> None:
        ends = [line for line in lines if isinstance(line, ToolExecutionEnd) and not line.agent]
        # A command that fails has run all the same, and has details to show for it.
        carried_out.update(end.tool_call_id for end in ends if end.result.details or not end.is_error)

    with tempfile.TemporaryDirectory(prefix="yoker-eval-", ignore_cleanup_errors=True) as scratch:
        for name, content in case.files.items():
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_text(content, encoding="utf-8")
        settings = replace(settings, workspace=os.path.realpath(scratch), session=None, resume=False)
        async with open_runner(settings) as runner:
            meant = _meanings(case, [tool.name for tool in runner.bench.extras.tools])
            if case.command:
                runner.bench.services.shell.ready()
            outcome = await runner.turn(Context(), runner.prompt(case.prompt), emit)
            if outcome.error and outcome.exit_code == 2:
                raise outcome.error
            replies = [each for each in outcome.context.said if isinstance(each, AssistantMessage)]
            calls = [call for reply in replies for call in reply.calls]
            failures = _failures(
                case, meant, outcome.answer, calls, [c for c in calls if c.id in carried_out]
            )
            if case.command and not outcome.error:
                ran = await runner.bench.services.shell.run(
                    ["bash", "-c", case.command], timeout=settings.tool_timeout
                )
                if ran.code or ran.timed_out:
                    failures.append(f"`{case.command}` failed: {ran.output.strip()[-300:]}")
    name = model or (f"{replies[-1].provider}/{replies[-1].model}" if replies else "")
    error = str(outcome.error) if outcome.error else None
    return Trial(case.name, name, error, failures, outcome.usage.total_tokens, time.monotonic() - began)


def _meanings(case: Case, loaded: list[str]) -> dict[str, set[str]]:
    """The wire names behind each name in the checks. A misspelt one under `never_calls` would always pass."""
    names = [*(name for name, _ in case.calls), *case.never_calls]
    try:
        return {name: set(map(wire_name, catalog.select([name], loaded))) for name in names}
    except UsageError as error:
        raise UsageError(f"{case.name}: {error}") from None


def _failures(
    case: Case, meant: dict[str, set[str]], answer: str, tried: list[ToolCall], carried_out: list[ToolCall]
) -> list[str]:
    def made(name: str, arguments: dict[str, Any], calls: list[ToolCall]) -> bool:
        named = [_as_text(call.arguments) for call in calls if call.name in meant[name]]
        return any(arguments.items() <= each.items() for each in named)

    return [
        *(
            f"no call to {name} {wanted or ''}".strip() + " went through" * made(name, wanted, tried)
            for name, wanted in case.calls
            if not made(name, wanted, carried_out)
        ),
        *(f"called {name}" for name in case.never_calls if made(name, {}, tried)),
        *(
            f"{each.pattern} is not in {clip(answer, 80)!r}"
            for each in case.matches
            if not each.search(answer)
        ),
    ]


def _as_text(value: Any) -> Any:
    """A JSON value as front matter is read, where `5` and `true` are strings."""
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_text, value))
    return value if isinstance(value, str) else json.dumps(value)
