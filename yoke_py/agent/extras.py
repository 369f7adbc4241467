"""Finds and loads what the user has added."""

from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from yoke_py.extensions.kinds import AgentDefinition, Skill
from yoke_py.guard.gate import Guard
from yoke_py.settings.options import Settings
from yoke_py.stream.observations import WarningLine
from yoke_py.tool.function import Tool


@dataclass
class Extras:
    tools: list[Tool] = field(default_factory=list)
    """Of plugins and MCP servers, and `skill` when there are skills. Loading them grants them."""
    skills: dict[str, Skill] = field(default_factory=dict)
    skill_dirs: list[str] = field(default_factory=list)
    """Resolved. File tools may read these."""
    agents: dict[str, AgentDefinition] = field(default_factory=dict)
    definition: AgentDefinition | None = None
    """The one that `--agent` names."""
    warnings: list[WarningLine] = field(default_factory=list)


async def load_extras(settings: Settings, guard: Guard, stack: AsyncExitStack) -> Extras:
    """What must be stopped at the end of the run goes on `stack`."""
    return Extras()
