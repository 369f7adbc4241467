"""One LLM agent turn as a unix pipe, and as a library. Each name here loads on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from yoke_py.version import __version__ as __version__

if TYPE_CHECKING:
    from yoke_py.agent.library import Agent, run
    from yoke_py.errors import ToolError, YokerError
    from yoke_py.extensions.manifest import PluginManifest
    from yoke_py.tool.context import ToolContext
    from yoke_py.tool.function import tool
    from yoke_py.tool.markers import Path, Query, Text, Url
    from yoke_py.tool.output import Result

__all__ = [
    "Agent",
    "Path",
    "PluginManifest",
    "Query",
    "Result",
    "Text",
    "ToolContext",
    "ToolError",
    "Url",
    "YokerError",
    "run",
    "tool",
]
_HOMES = {
    "agent.library": ("Agent", "run"),
    "errors": ("ToolError", "YokerError"),
    "extensions.manifest": ("PluginManifest",),
    "tool.context": ("ToolContext",),
    "tool.function": ("tool",),
    "tool.markers": ("Path", "Query", "Text", "Url"),
    "tool.output": ("Result",),
}

# Importing the subpackage `tool` binds its name here, once. Do that now, and free the name for the decorator.
import_module("yoke_py.tool")
del globals()["tool"]


def __dir__() -> list[str]:
    return [*__all__, "__version__", "errors"]


if not TYPE_CHECKING:  # Or a type checker would take any misspelt name.

    def __getattr__(name: str) -> Any:
        if name == "errors":
            return import_module("yoke_py.errors")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"yoke_py.{home}"), name)
        raise AttributeError(f"module 'yoke_py' has no attribute {name!r}")
