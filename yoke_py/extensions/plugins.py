"""Imports a plugin, which is a file or an installed package, and takes its tools."""

import inspect
import os
import sys
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from itertools import count
from types import ModuleType
from typing import Any, NamedTuple

from yoke_py.errors import UsageError
from yoke_py.extensions.manifest import PluginManifest
from yoke_py.tool.function import OPTIONS, Tool, description_of, from_function

MANIFEST = "__YOKER_MANIFEST__"
_serials = count()


class Plugin(NamedTuple):
    namespace: str
    tools: list[Tool]
    skills_dir: str | None = None
    agents_dir: str | None = None


def load_plugin(source: str, namespace: str) -> Plugin:
    """`source` is an absolute path or a package's name. Raises UsageError."""
    is_file = os.path.isabs(source)
    module = _file(source) if is_file else _package(source)
    path = getattr(module, "__file__", None) or source
    if hasattr(module, MANIFEST):
        return _declared(getattr(module, MANIFEST), path, namespace)
    if not is_file:
        raise _broken(path, f"a plugin package must set {MANIFEST} = PluginManifest(tools=[...])")
    return Plugin(namespace, [_tool(each, path, namespace, name) for name, each in _public(module)])


def _file(path: str) -> ModuleType:
    if not path.endswith(".py"):
        raise _broken(path, "give a .py file, or install the package and give its name")
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        raise _broken(path, error.strerror or "") from None
    return _executed(path, source)


@cache
def _executed(path: str, source: bytes) -> ModuleType:
    """Once a process, as an import is, however many turns a library's user runs."""
    name = f"_yoker_plugin_{next(_serials)}"  # So that a plugin called json.py shadows nothing.
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = path
    try:
        # Never through __pycache__: trust covers the source, and bytecode beside it could be anything.
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise _failed(error, path) from error
    return module


def _package(name: str) -> ModuleType:
    spec = find_spec(name.partition(".")[0]) if all(map(str.isidentifier, name.split("."))) else None
    if not spec:
        advice = f"install it in yoker's environment ({sys.prefix}), or for a file give ./{name}.py"
        raise _broken(name, f"no package has this import name; {advice}")
    try:
        return import_module(name)
    except (Exception, SystemExit) as error:
        place = next(iter(spec.submodule_search_locations or ()), spec.origin or name)
        raise _failed(error, place) from error


def _declared(manifest: object, path: str, namespace: str) -> Plugin:
    if not isinstance(manifest, PluginManifest):
        raise _broken(path, f"{MANIFEST} must be a PluginManifest")
    if not isinstance(manifest.tools, list | tuple) or not all(map(callable, manifest.tools)):
        raise _broken(path, "the manifest's tools must be a list of functions")

    def located(given: object) -> str | None:
        if given is None:
            return None
        if not os.path.isdir(directory := os.path.join(os.path.dirname(path), str(given))):
            raise _broken(path, f"the manifest names {directory}, which is no directory")
        return directory

    tools = [_tool(each, path, namespace, "") for each in manifest.tools]
    return Plugin(namespace, tools, located(manifest.skills_dir), located(manifest.agents_dir))


def _public(module: ModuleType) -> Iterator[tuple[str, Callable[..., Any]]]:
    """What the file itself defines. An imported function is never granted by accident."""
    exported, seen = getattr(module, "__all__", None), set()
    for name, value in vars(module).items():
        public = not name.startswith("_") if exported is None else name in exported
        if not public or not callable(value) or isinstance(value, type) or id(value) in seen:
            continue
        own = getattr(value, "__module__", None) == module.__name__
        marked = isinstance(getattr(value, OPTIONS, None), dict)
        if (own and description_of(value)) or (marked and (own or not inspect.isroutine(value))):
            seen.add(id(value))
            yield name, value


def _tool(function: Callable[..., Any], path: str, namespace: str, name: str) -> Tool:
    try:
        return from_function(function, namespace, name)
    except UsageError as error:
        routine = inspect.unwrap(function) if inspect.isroutine(function) else type(function).__call__
        code = getattr(routine, "__code__", None)
        raise _broken(f"{code.co_filename}:{code.co_firstlineno}" if code else path, str(error)) from error


def _failed(error: BaseException, place: str) -> UsageError:
    """Names the last line of the plugin's own code, which is the one its author can change."""
    from traceback import walk_tb

    lines = [(frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__)]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename:
        lines.append((error.filename, error.lineno or 1))
        message = error.msg
    own = [f"{file}:{line}" for file, line in lines if file.startswith(place)]
    return _broken(own[-1] if own else place, f"{type(error).__name__}: {message}")


def _broken(where: str, why: str) -> UsageError:
    return UsageError(f"cannot load the plugin {where}: {why}", code="bad_plugin")
