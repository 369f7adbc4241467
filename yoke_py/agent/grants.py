"""Which tools a turn gets."""

from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from yoke_py.agent.extras import Extras
from yoke_py.errors import UsageError
from yoke_py.extensions.kinds import AgentDefinition
from yoke_py.provider.request import Provider
from yoke_py.settings.options import Settings
from yoke_py.stream.messages import Said, ToolResultMessage
from yoke_py.stream.observations import Warn, WarningLine
from yoke_py.tool.context import Services
from yoke_py.tool.function import Tool, wire_name
from yoke_py.tools import catalog


class Grant(Struct, frozen=True):
    tools: list[Tool]
    own_search: bool
    """`web_search` is the provider's own, and not among `tools`."""

    @property
    def names(self) -> list[str]:
        return [tool.name for tool in self.tools] + ["web_search"] * self.own_search

    def holds(self, called: str) -> bool:
        return wire_name(called) in map(wire_name, self.names)


def wanted(settings: Settings, extras: Extras, warn: Warn) -> list[str]:
    loaded = [tool.name for tool in extras.tools]
    names = catalog.select(settings.tools, loaded, start=loaded)
    if extras.definition and not settings.is_flag("tools"):
        return defined(extras.definition, names, loaded, warn, narrow=not extras.definition.trusted)
    return names


def defined(
    definition: AgentDefinition, granted: list[str], loaded: Collection[str], warn: Warn, *, narrow: bool
) -> list[str]:
    """The tools under an agent definition. With `narrow`, never more than were granted."""
    if definition.tools is None:
        return granted
    for word in definition.tools:
        if catalog.meaning(word.removeprefix("-"), loaded) is None:
            warn(WarningLine("unknown_tool", f"agent {definition.name} names {word}, which is no tool"))
    names = catalog.select(definition.tools, loaded, start={"skill"} & {*granted}, lenient=True)
    if narrow and (more := [name for name in names if name not in granted]):
        warn(
            WarningLine(
                "tool_not_granted", f"agent {definition.name} goes without {', '.join(more)}: not granted"
            )
        )
        return [name for name in names if name in granted]
    return names


async def grant(
    names: Sequence[str], settings: Settings, extras: Extras, services: Services, provider: Provider
) -> Grant:
    """A tool that cannot run here is an error, unless it came only with `all`."""
    loaded = {tool.name: tool for tool in extras.tools}
    words = [word for word in settings.tools if word.lower() != "all"]
    optional = () if len(words) == len(settings.tools) else set(names) - set(catalog.select(words, loaded))
    tools = [loaded.get(name) or _built_in(name, extras) for name in names]
    tools = [tool for tool in tools if tool.read_only or not settings.plan]
    own_search = any(tool.name == "web_search" for tool in tools) and provider.searches(len(tools) > 1)
    granted = []
    for tool in tools:
        if own_search and tool.name == "web_search":
            continue
        if not (problem := await why_not(tool.name, settings, services)):
            granted.append(tool)
        elif tool.name not in optional:
            raise UsageError(problem, code="tool_unavailable")
    return Grant(granted, own_search)


async def why_not(name: str, settings: Settings, services: Services) -> str | None:
    """What keeps a tool from running here, leaving aside a provider's own search."""
    try:
        if name in ("bash", "nu"):
            services.shell.ready()
        if name == "nu":
            from yoke_py.tools.shell import check_nushell

            await check_nushell(services)
        if name == "web_search":
            from yoke_py.guard import search

            search.chosen(settings.web_search.backend, settings.web_search.url)
    except UsageError as error:
        return str(error)
    return None


def lacking(said: Sequence[Said], granted: Grant) -> list[WarningLine]:
    """A follow-up does not inherit its session's tools, which surprises people."""
    used = {each.tool_name for each in said if isinstance(each, ToolResultMessage) and not each.is_error}
    if not (missing := sorted(name for name in used if name and not granted.holds(name))):
        return []
    flags = dict.fromkeys(map(_flag_for, missing))
    message = f"the session used {', '.join(missing)}, which this run lacks; add {' and '.join(flags)}"
    return [WarningLine("tool_not_granted", message)]


def require(called: str, granted: Grant) -> None:
    """Approving a call that is then refused would use the approval up."""
    if not granted.holds(called):
        message = f"{called} waits for approval, and this run lacks it; add {_flag_for(called)}"
        raise UsageError(message, code="tool_not_granted")


def _flag_for(name: str) -> str:
    return catalog.grant_flag(name) or "--with or --mcp"


def _built_in(name: str, extras: Extras) -> Tool:
    tool = catalog.load(name)
    if name == "agent" and extras.agents:
        listed = "".join(f"\n- {name}: {each.description}" for name, each in extras.agents.items())
        return replace(tool, description=f"{tool.description} Definitions:{listed}")
    return tool
