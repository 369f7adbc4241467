"""One line of a batch: the job that comes in, and the result that goes out."""

import asyncio
from codecs import BOM_UTF8
from collections.abc import Callable, Container
from typing import Any

import msgspec
from msgspec.structs import replace

from yoke_py.agent.run import ending_of
from yoke_py.agent.runner import Runner
from yoke_py.errors import InputError, UsageError, YokerError
from yoke_py.settings.options import Layer, Settings
from yoke_py.stream.messages import Message, Usage
from yoke_py.stream.observations import AgentEnd, Line
from yoke_py.stream.reader import Context, context_in
from yoke_py.stream.values import check_depth, loads_shallow

Key = tuple[str, str | None]


class Job(msgspec.Struct):
    id: str | int | float | None = None
    prompt: str = ""
    messages: list[Any] | None = None
    model: str | None = None


class JobResult(msgspec.Struct, omit_defaults=True, kw_only=True):
    id: Any
    model: str | None = None
    status: str
    exit_code: int
    text: str
    error: str | None = None
    usage: Usage
    messages: list[msgspec.Raw]


_KNOWN_KEYS = {*Job.__struct_fields__, *JobResult.__struct_fields__}


class _Done(msgspec.Struct):
    id: Any
    status: str
    model: str | None = None


def outcome_in(line: bytes) -> _Done | None:
    try:
        return msgspec.json.decode(line.removeprefix(BOM_UTF8), type=_Done)
    except (ValueError, RecursionError):
        return None


def finished_in(path: str, notice: Callable[[str], None]) -> set[Key]:
    """The jobs that went well. A line that cannot be read only means that a job runs again."""
    done, unread = set(), 0
    try:
        with open(path, "rb") as file:
            for line in file:
                if not (result := outcome_in(line)):
                    unread += not line.isspace()
                elif result.status == "ok":
                    done.add((str(result.id), result.model))
    except FileNotFoundError:
        notice(f"warning: {path} does not exist, so no job is skipped")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if unread:
        notice(f"warning: {path}: lines that hold no whole result, and so skip no job: {unread}")
    return done


async def run_job(
    runner: Runner,
    line: bytes,
    number: int,
    done: Container[Key] | None,
    report: Callable[[JobResult | None], None],
) -> None:
    """`report` gets the result, also of a job that is cancelled, or None for one that was done before."""
    job, said, usage = Job(), list[Message](), Usage.of()

    def emit(*lines: Line) -> None:
        nonlocal usage
        for each in lines:
            if isinstance(each, Message):
                said.append(each)
            elif isinstance(each, AgentEnd) and each.usage:
                usage = each.usage

    def result(text: str, error: YokerError | None) -> JobResult:
        return JobResult(
            id=number if job.id is None else job.id,
            model=job.model or runner.settings.model,
            status=error.status if error else "ok",
            exit_code=error.exit_code if error else 0,
            text=text,
            error=str(error) if error else None,
            usage=usage,
            messages=[msgspec.Raw(message.line) for message in said],
        )

    try:
        context = _read(line, number, job, runner.bench.notice)
        if done is not None:
            if job.id is None:  # A line number would stand for another job once the input is edited.
                raise InputError(f"line {number} has no id, which --skip-done goes by")
            if any((str(job.id), model) in done for model in (job.model, job.model or runner.settings.model)):
                return report(None)
        settings = _with_model(runner.settings, job.model) if job.model else runner.settings
        outcome = await runner.turn(
            context, runner.prompt("", job.prompt, settings.file), emit, settings=settings
        )
    except asyncio.CancelledError as cancelled:
        report(result("", ending_of(cancelled)))
        raise
    except YokerError as error:
        return report(result("", error))
    return report(result(outcome.answer, outcome.error))


def _with_model(settings: Settings, model: str) -> Settings:
    return replace(settings, model=model, layers=(Layer("job", "job", {"model": model}), *settings.layers))


def _object(line: bytes) -> dict[str, Any]:
    try:
        return msgspec.convert(loads_shallow(line.removeprefix(BOM_UTF8)), dict[str, Any])
    except ValueError as error:
        cause = getattr(error, "msg", error)  # Without json's own line number, which is always 1.
        raise ValueError(
            f"{cause}; give one JSON object a line, as `jq -c '.[]'` makes of an array"
        ) from None


def _read(line: bytes, number: int, job: Job, notice: Callable[[str], None]) -> Context:
    """Fills the job in as far as the line can be read, so that even a bad one's result has its id."""
    check_depth(line, number)
    try:
        fields = _object(line)
        job.id = fields.get("id")
        for key in fields.keys() - _KNOWN_KEYS:
            notice(f"warning: the key {key!r} of a job is ignored; a job has id, prompt, messages and model")
        given = msgspec.convert({key: value for key, value in fields.items() if value is not None}, Job)
        job.prompt, job.model = given.prompt, given.model
        if not (given.prompt.strip() or given.messages):
            raise ValueError("a job needs a prompt or messages")
    except ValueError as error:
        raise InputError(f"line {number} is no job: {error}") from None
    return context_in(given.messages, number) if given.messages else Context()
