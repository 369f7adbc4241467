"""Finds and loads what the user has added. With nothing to load, this is a few stat calls."""

import os
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from msgspec import Struct

from yoke_py.errors import UsageError
from yoke_py.extensions.kinds import AgentDefinition, Shelf, Skill, named
from yoke_py.guard.gate import Guard
from yoke_py.guard.paths import within
from yoke_py.guard.policy import Policy
from yoke_py.settings import places
from yoke_py.settings.options import Settings
from yoke_py.stream.messages import well_formed
from yoke_py.stream.observations import WarningLine
from yoke_py.tool.function import Tool
from yoke_py.tool.markers import is_unmarked_text
from yoke_py.tools import catalog

if TYPE_CHECKING:
    from yoke_py.extensions.plugins import Plugin


class Extras(Struct):
    tools: list[Tool] = []
    """Of plugins and MCP servers, and `skill` when there are skills. Loading them grants them."""
    skills: dict[str, Skill] = {}
    skill_dirs: list[str] = []
    """Resolved. File tools may read these."""
    agents: dict[str, AgentDefinition] = {}
    """Read only when `--agent` or the `agent` tool can use one."""
    definition: AgentDefinition | None = None
    """The one that `--agent` names."""
    warnings: list[WarningLine] = []

    @property
    def model(self) -> str | None:
        return self.definition.model if self.definition else None


async def load_extras(settings: Settings, guard: Guard, stack: AsyncExitStack) -> Extras:
    """What must be stopped at the end of the run goes on `stack`. Raises UsageError."""
    extras = Extras()
    try:
        plugins = _load_plugins(extras, settings)
        _load_skills(extras, settings, plugins, guard.policy)
        if settings.agent or "agent" in catalog.select(settings.tools, lenient=True):
            _load_agents(extras, settings, plugins, guard.policy)
        _look_up_names(extras, settings)
        extras.warnings += extras.definition.warnings if extras.definition else ()
        if settings.mcp:
            await _load_servers(extras, settings, guard, stack)
    except UsageError as error:
        error.args = (guard.redact(well_formed(str(error))),)
        raise
    once = {guard.redact(well_formed(each.message)): each.code for each in extras.warnings}
    extras.warnings = [WarningLine(code, message) for message, code in once.items()]
    return extras


def _load_plugins(extras: Extras, settings: Settings) -> list["Plugin"]:
    if not (sources := _plugin_sources(settings)):
        return []
    from yoke_py.extensions.plugins import load_plugin

    plugins, origins = [], dict[str, str]()
    for source, namespace in sources:
        plugins.append(plugin := load_plugin(source, namespace))
        if not (plugin.tools or plugin.skills_dir or plugin.agents_dir):
            message = f"{source} has no tools: a tool is a public function with a docstring"
            extras.warnings.append(WarningLine("empty_plugin", message))
        for tool in plugin.tools:
            if other := origins.get(tool.wire_name):
                message = f"two tools would be sent as {tool.wire_name}: {other}, and {tool.name} of {source}"
                raise UsageError(message, code="bad_plugin")
            origins[tool.wire_name] = f"{tool.name} of {source}"
            extras.tools.append(tool)
            extras.warnings += unguarded(tool)
    return plugins


def unguarded(tool: Tool) -> list[WarningLine]:
    loose = ", ".join(name for name, hint in tool.hints.items() if is_unmarked_text(hint))
    message = f"nothing guards {loose} of {tool.name}: mark it Path, Url, Query or Text"
    return [WarningLine("unmarked_parameter", message)] if loose else []


def _plugin_sources(settings: Settings) -> list[tuple[str, str]]:
    """Each file or package once, with its namespace."""
    sources = [(name if on is True else on, name) for name, on in settings.plugins.items() if on]
    sources += [(source, _namespace(source)) for source in settings.with_]
    for home in (places.config_dir(), settings.project_dir if settings.trusted else None):
        if home and os.path.isdir(directory := f"{home}/tools"):
            names = [name for name in sorted(os.listdir(directory)) if name.endswith(".py")]
            found = [(f"{directory}/{name}", name[:-3]) for name in names if not name.startswith(("_", "."))]
            sources += [each for each in found if settings.plugins.get(each[1]) is not False]
    once: dict[str, tuple[str, str]] = {}
    for source, namespace in sources:
        once.setdefault(os.path.realpath(source) if os.path.isabs(source) else source, (source, namespace))
    return list(once.values())


def _namespace(source: str) -> str:
    return os.path.basename(source).removesuffix(".py") if os.path.isabs(source) else source


def _load_skills(extras: Extras, settings: Settings, plugins: list["Plugin"], policy: Policy) -> None:
    shelves = [_named_shelf(path, settings, policy) for path in settings.skills]
    shelves += [Shelf(each.skills_dir, each.namespace) for each in plugins if each.skills_dir]
    # The record of trust does not cover skills, so a repository's stay fenced in even after it.
    if shelves := shelves + _usual_shelves("skills", settings, policy, fenced=True):
        from yoke_py.extensions.shelves import find_skills
        from yoke_py.extensions.skills import skill_tool

        extras.skills, extras.skill_dirs = find_skills(shelves, extras.warnings.append)
        extras.tools += [skill_tool(extras.skills)] if extras.skills else []


def _named_shelf(path: str, settings: Settings, policy: Policy) -> Shelf:
    if not os.path.isdir(path):
        raise UsageError(f"cannot load skills from {path}: it is no directory")
    layer = settings.layer_of("skills")
    if not layer or layer.kind != "file" or layer.origin in (places.config_file(), settings.config):
        return Shelf(path, named=True)
    fence = _fence(layer.origin, policy)
    leads_out = not within(os.path.realpath(path), fence.workspace)  # That much the record of trust covers.
    return Shelf(path, fence=None if settings.trusted and leads_out else fence, named=True)


def _load_agents(extras: Extras, settings: Settings, plugins: list["Plugin"], policy: Policy) -> None:
    shelves = [Shelf(each.agents_dir, each.namespace) for each in plugins if each.agents_dir]
    if shelves := shelves + _usual_shelves("agents", settings, policy, fenced=not settings.trusted):
        from yoke_py.extensions.shelves import find_agents

        extras.agents = find_agents(shelves, extras.warnings.append)
    if (path := settings.agent) and os.path.isabs(path):
        from yoke_py.extensions.shelves import agent_at

        try:
            extras.definition = agent_at(path, _fence_of_file(path, settings, policy))
        except ValueError as error:
            raise UsageError(f"cannot load the agent {path}: {error}") from None


def _usual_shelves(kind: str, settings: Settings, policy: Policy, *, fenced: bool) -> list[Shelf]:
    """The user's comes first, so that a repository cannot take over one of its names."""
    shelves = [Shelf(own)] if os.path.isdir(own := f"{places.config_dir()}/{kind}") else []
    if (project := settings.project_dir) and os.path.isdir(f"{project}/{kind}"):
        shelves.append(Shelf(f"{project}/{kind}", fence=_fence(project, policy) if fenced else None))
    return shelves


def _fence_of_file(path: str, settings: Settings, policy: Policy) -> Policy | None:
    """A file in a `.yoker` is a repository's, however the path to it is spelled."""
    for form in (path, os.path.realpath(path)):
        parent, inside, _ = form.partition("/.yoker/")
        directory = f"{os.path.realpath(parent)}/.yoker"
        if inside and not (settings.trusted and directory == settings.project_dir):
            return _fence(directory, policy)
    return None


def _fence(entry: str, policy: Policy) -> Policy:
    return policy.fence(places.up_to_git_root(os.path.dirname(entry))[-1])


def _look_up_names(extras: Extras, settings: Settings) -> None:
    try:
        for name in settings.skill:
            named(name, extras.skills, "skill")
        if settings.agent and not extras.definition:
            extras.definition = named(settings.agent, extras.agents, "agent")
    except UsageError as error:
        # No turn will show the warnings, and one of them may be the cause.
        skipped = [each.message for each in extras.warnings if each.code == "skipped"]
        raise UsageError("; ".join([str(error), *skipped[:5]])) from None


async def _load_servers(extras: Extras, settings: Settings, guard: Guard, stack: AsyncExitStack) -> None:
    from yoke_py.extensions.mcp.servers import start_servers

    taken = {tool.wire_name: tool for tool in extras.tools}
    for tool in await start_servers(settings.mcp, guard, stack, settings.timeout, extras.warnings.append):
        if (other := taken.setdefault(tool.wire_name, tool)) is tool:
            extras.tools.append(tool)
        else:
            message = f"skipped the MCP tool {tool.name}: {other.name} is sent as {tool.wire_name} too"
            extras.warnings.append(WarningLine("skipped", message))
