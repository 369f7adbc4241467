"""`yoker batch`."""

import asyncio
import os
import stat
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import click
from msgspec.structs import replace

from yoke_py.cli.batch.jobs import JobResult, Key, finished_in, outcome_in, run_job
from yoke_py.cli.console import (
    claim_stdout,
    is_file,
    notices,
    require_own_output,
    say,
    stdin_lines,
)
from yoke_py.cli.options import ONE_RUN, Command, settings_from
from yoke_py.cli.output import stdout_failure
from yoke_py.cli.runner import command_runner
from yoke_py.cli.signals import Stopper
from yoke_py.errors import UsageError, YokerError
from yoke_py.settings.options import GROUPS, Settings
from yoke_py.stream.writer import encode_values, write_all


@click.command("batch", cls=Command, settings=GROUPS, without=ONE_RUN)
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, 512),
    default=8,
    metavar="N",
    help="How many run at once. Default: 8.",
)
@click.option("--skip-done", metavar="FILE", help="Skip the jobs that went well in this file of results.")
def command(jobs: int, skip_done: str | None, **options: Any) -> int:
    """Run the jobs on stdin, one a line, and write a result a line as each ends.

    A job has an id, a prompt or messages or both, and optionally a model. Limits hold for each job.
    """
    stopper, fd = Stopper(), claim_stdout()
    settings = replace(settings_from(options), session=None, resume=False)
    if os.isatty(0):
        raise UsageError('pipe the jobs in, one a line: {"id": 1, "prompt": "…"}')
    require_own_output(fd)
    done = finished_in(skip_done, notices(settings.quiet)) if skip_done else None
    if skip_done:
        _end_torn_line(skip_done, fd)
    codes: Counter[int] = Counter()
    unwritten: list[YokerError] = []
    causes: dict[int, str] = {}
    with _progress(settings.quiet or os.isatty(fd)) as advance:

        def report(result: JobResult | None) -> None:
            try:
                if result and not unwritten:
                    codes[result.exit_code] += 1
                    if result.error:
                        causes.setdefault(result.exit_code, f"job {result.id}: {result.error}")
                    write_all(fd, encode_values([result]))
            except OSError as error:
                unwritten.append(stdout_failure(error))
                stopper.stop(unwritten[0])
            advance(codes.total() - codes[0])

        stopper.run(lambda: _run(settings, jobs, done, report))
    if unwritten:
        raise unwritten[0]
    if not (failed := {code: count for code, count in codes.items() if code}):
        return 0
    for cause in causes.values():
        say(cause)
    say(f"{sum(failed.values())} of {codes.total()} jobs failed; run those again with --skip-done RESULTS")
    return next(iter(failed)) if len(failed) == 1 else 1


async def _run(
    settings: Settings, width: int, done: set[Key] | None, report: Callable[[JobResult | None], None]
) -> None:
    running: set[asyncio.Task[None]] = set()
    places, number = asyncio.Semaphore(width), 0

    def ended(task: asyncio.Task[None]) -> None:
        places.release()
        if task.cancelled() or not task.exception():  # One that raised stays, to be raised below.
            running.discard(task)

    async with command_runner(settings, cache(notices(settings.quiet))) as runner:
        try:
            async for line in stdin_lines():
                number += 1
                if line.strip(b" \t\r\xef\xbb\xbf"):
                    await places.acquire()
                    running.add(task := asyncio.create_task(run_job(runner, line, number, done, report)))
                    task.add_done_callback(ended)
            if running:
                await asyncio.wait(running)
        except asyncio.CancelledError as cancelled:
            for task in running:
                task.cancel(*cancelled.args)
            raise
        finally:
            if running:
                await asyncio.wait(running)
        for task in running:
            task.result()


def _end_torn_line(path: str, fd: int) -> None:
    """With `--skip-done FILE >> FILE`, half a result is shed: in the middle, it would be a bad line."""
    size = os.fstat(fd).st_size
    if not (size and is_file(fd, path)):
        return
    with open(path, "rb") as file:
        if os.pread(file.fileno(), 1, size - 1) == b"\n":
            return
        last = deque(file, maxlen=1)[0]
    if b'{"id":'.startswith(last[:6]) and not outcome_in(last):
        os.ftruncate(fd, size - len(last))
    else:
        write_all(fd, b"\n")


@contextmanager
def _progress(quiet: bool) -> Iterator[Callable[[int], None]]:
    """Gives a function to call after each job, with the count of failures so far."""
    if quiet or not os.isatty(2):
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    total = None
    if stat.S_ISREG(os.fstat(0).st_mode):
        start = os.lseek(0, 0, os.SEEK_CUR)
        with open(0, "rb", closefd=False) as file:
            total = sum(1 for line in file if line.strip())
        os.lseek(0, start, os.SEEK_SET)
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("[red]{task.description}")
    with Progress(*columns, console=Console(stderr=True)) as progress:
        task = progress.add_task("", total=total)
        yield lambda failed: progress.update(task, advance=1, description=f"{failed} failed" * bool(failed))
