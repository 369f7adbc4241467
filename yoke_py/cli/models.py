"""`yoker models`."""

from typing import Any

import click

from yoke_py.agent.choice import NO_MODEL, named_vendor
from yoke_py.agent.endpoints import endpoint_of
from yoke_py.agent.models import Listing, available, offered
from yoke_py.agent.services import guard_for
from yoke_py.agent.vendors import split, vendor_named, vendors
from yoke_py.cli.console import claim_stdout, say
from yoke_py.cli.options import Command, settings_from
from yoke_py.cli.signals import Stopper
from yoke_py.cli.tables import show
from yoke_py.errors import UsageError, YokerError
from yoke_py.http import Transport
from yoke_py.settings.options import Settings
from yoke_py.settings.values import nearest
from yoke_py.ui.text import printable


@click.command("models", cls=Command, settings=("provider", "base_url", "api", "key_env"))
@click.argument("filter", default="")
@click.option("--pull", metavar="MODEL", help="Have Ollama download this model, instead of listing.")
def command(filter: str, pull: str | None, **options: Any) -> int:
    """List the models of every provider that is set up, with window and price (USD a million tokens).

    FILTER keeps those whose PROVIDER/ID holds it. A provider's name lists that provider alone.
    """
    settings, fd = settings_from(options), claim_stdout()
    return Stopper().run(lambda: _pull(settings, pull) if pull else show_models(settings, filter, fd))


async def show_models(settings: Settings, word: str, fd: int) -> int:
    transport, redact = Transport(), guard_for(settings).redact
    only = named_vendor(settings) if settings.is_flag("provider") or settings.is_flag("base_url") else None
    provider, rest = split(word.lower().rstrip("/") + "/", settings)
    if not only and provider and not rest:
        only, word = vendor_named(provider, settings), ""
    try:
        if only:
            listing = Listing(await offered(only, settings, transport), [])
        else:
            listing = await available(settings, transport)
    except YokerError as error:
        error.args = (redact(str(error)),)
        raise
    if not (only or listing.models or listing.problems):
        raise UsageError(NO_MODEL)
    rows = [each for each in listing.models if word.lower() in f"{each['provider']}/{each['id']}".lower()]
    show(rows, ("provider", "id", "window", "input_price", "output_price"), fd)
    for problem in listing.problems:
        say(redact(problem))
    if not rows:
        say(f"no model matches {word}{nearest(word, vendors(settings))}" if word else "no model is listed")
    return 1 if listing.problems else 0


async def _pull(settings: Settings, model: str) -> int:
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

    from yoke_py.providers.ollama_models import pull

    endpoint = endpoint_of(vendor_named("ollama", settings), settings)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn()
    with Progress(*columns, console=Console(stderr=True)) as progress:
        task = progress.add_task("")
        async for status, done, total in pull(endpoint, model.removeprefix("ollama/")):
            sizes: dict[str, Any] = {"completed": done, "total": total} if total else {}
            progress.update(task, description=printable(status), **sizes)
    return 0
