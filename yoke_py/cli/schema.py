"""`yoker schema`."""

import click
import msgspec

from yoke_py.cli.options import Command
from yoke_py.stream.messages import Json, Message
from yoke_py.stream.observations import Observation


def line_schema() -> Json:
    kinds = [*Message.__args__, *Observation.__args__]
    references, definitions = msgspec.json.schema_components(kinds)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A line of yoker's output",
        "anyOf": references,
        "$defs": definitions,
    }


@click.command("schema", cls=Command)
def command() -> None:
    """Print the JSON Schema of every line that yoker writes."""
    click.echo(msgspec.json.format(msgspec.json.encode(line_schema())))
