"""`yoker tools`."""

import asyncio
from typing import Any

import click

from yoke_py.agent.grants import wanted, why_not
from yoke_py.agent.runner import open_runner
from yoke_py.cli.console import claim_stdout, say
from yoke_py.cli.options import Command, settings_from
from yoke_py.cli.tables import show
from yoke_py.settings.options import GUARD, TOOLS, Settings
from yoke_py.stream.messages import Json
from yoke_py.tools import catalog


@click.command(
    "tools", cls=Command, settings=(TOOLS, GUARD, "agent", "skills"), without=("ask", "approve", "deny")
)
def command(**options: Any) -> None:
    """List every tool: whether these options grant it, and whether it can run here.

    A pipe gets JSONL, with each tool's description and schema.
    """
    fd = claim_stdout()
    rows = asyncio.run(_rows(settings_from(options)))
    show(rows, ("name", "granted", "available", "signature", "problem"), fd)


async def _rows(settings: Settings) -> list[Json]:
    async with open_runner(settings, notice=say) as runner:
        extras, services = runner.bench.extras, runner.bench.services
        for warning in extras.warnings:
            say(warning.message)
        granted = wanted(settings, extras, lambda warning: say(warning.message))
        rows = []
        for tool in (*map(catalog.load, catalog.BUILT_IN), *extras.tools):
            problem = await why_not(tool.name, settings, services)
            rows.append(
                {
                    "name": tool.name,
                    "granted": tool.name in granted,
                    "available": problem is None,
                    "problem": problem,
                    "groups": [group for group, names in catalog.GROUPS.items() if tool.name in names],
                    "read_only": tool.read_only,
                    "signature": _signature(tool.parameters),
                    "description": tool.description,
                    "parameters": tool.parameters,
                }
            )
        return rows


def _signature(schema: Json) -> str:
    required = schema.get("required", ())
    return " ".join(name if name in required else f"[{name}]" for name in schema["properties"])
