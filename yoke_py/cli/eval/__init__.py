"""`yoker eval`."""

import os
from typing import Any

import click

from yoke_py.cli.console import claim_stdout, notices, say
from yoke_py.cli.options import ONE_RUN, Command, settings_from
from yoke_py.cli.signals import Stopper
from yoke_py.cli.tables import show_table
from yoke_py.errors import UsageError
from yoke_py.settings.options import GROUPS


@click.command("eval", cls=Command, settings=GROUPS, without=(*ONE_RUN, "model", "file", "verbose"))
@click.argument("cases", nargs=-1, required=True, metavar="CASE.md...")
@click.option(
    "-m", "--model", "models", multiple=True, metavar="[PROVIDER/]MODEL", help="A model to try. Repeatable."
)
@click.option("--junit", "report", metavar="FILE", help="Also write JUnit XML.")
def command(cases: tuple[str, ...], models: tuple[str, ...], report: str | None, **options: Any) -> int:
    """Run each case against each model in a scratch directory. Exits 1 if any fails."""
    from yoke_py.cli.eval.case import read_case
    from yoke_py.cli.eval.junit import junit
    from yoke_py.cli.eval.trial import Trial, run_trial

    stopper, fd, settings = Stopper(), claim_stdout(), settings_from(options)
    read, notice = [read_case(path) for path in cases], notices(settings.quiet or not os.isatty(2))
    trials: list[Trial] = []
    if report:
        _write_report(report, junit(trials))  # A path that is no good is found before anything is paid for.

    async def run_all() -> None:
        for model in models or [None]:
            for case in read:
                notice(f"{len(trials) + 1}/{len(read) * (len(models) or 1)} {case.name} {model or ''}")
                trials.append(await run_trial(case, model, settings))

    try:
        stopper.run(run_all)
    finally:  # What was paid for is reported, whatever ended the run.
        rows = [
            each._asdict()
            | {"result": "FAIL" if each.problems else "pass", "why": "; ".join(each.problems)}
            | {"seconds": round(each.seconds, 1)}
            for each in trials
        ]
        if rows:
            show_table(rows, ("case", "model", "result", "tokens", "seconds", "why"), fd)
        if report:
            _write_report(report, junit(trials))
    if failed := sum(bool(trial.problems) for trial in trials):
        say(f"{failed} of {len(trials)} failed")
    return 1 if failed else 0


def _write_report(path: str, report: bytes) -> None:
    if path.lower().endswith(".md"):  # As in `--junit cases/*.md`.
        raise UsageError(f"--junit would overwrite {path}; name the report first: --junit report.xml")
    try:
        with open(path, "wb") as file:
            file.write(report)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
