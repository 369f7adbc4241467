"""The layers, strongest first: flags, variables, `--config`, the repository, the user, defaults."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from yoke_py.errors import UsageError
from yoke_py.settings import places
from yoke_py.settings.options import OPTIONS, Layer, Settings, flag, variable
from yoke_py.settings.values import typed

MAX_FILE = 2**20


def resolve(options: Mapping[str, Any], workspace: str | None = None) -> Settings:
    """`options` are flags, or the library's keywords. None counts as not given."""
    workspace = workspace_at(workspace)
    upper = [_flags(options), *_variables()]
    named = _merged(upper).get("config")
    upper += [read_file(named)] if named else []
    user = [read_file(places.config_file())] if os.path.exists(places.config_file()) else []
    toml, directory = (None, None) if _merged(upper + user).get("no_project") else find_project(workspace)
    vouched = bool(named and toml and os.path.samefile(named, toml))
    project = [read_file(toml)] if toml and not vouched else []
    trusted = vouched
    if not vouched and (toml or directory):
        from yoke_py.settings.trust import Project

        trusted = Project(project[0] if project else None, directory).check(_settings(workspace, user))
    settings = _settings(workspace, upper + project + user)
    return replace(settings, project_dir=directory, trusted=trusted)


def with_options(settings: Settings, options: Mapping[str, Any]) -> Settings:
    """The same settings under more flags. None puts an option back to its default."""
    dropped = {name for name, value in options.items() if value is None}
    below = [
        replace(layer, values={k: v for k, v in layer.values.items() if k not in dropped})
        for layer in settings.layers
    ]
    changed = _settings(settings.workspace, [_flags(options), *below])
    return replace(changed, project_dir=settings.project_dir, trusted=settings.trusted)


def find_project(workspace: str) -> tuple[str | None, str | None]:
    """The nearest `yoker.toml` and the nearest `.yoker`."""
    chain = places.up_to_git_root(workspace)
    toml = next(filter(os.path.isfile, (f"{each}/yoker.toml" for each in chain)), None)
    return toml, next(filter(os.path.isdir, (f"{each}/.yoker" for each in chain)), None)


def read_file(path: str) -> Layer:
    import tomllib

    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE + 1)
        if len(data) > MAX_FILE:
            raise ValueError("it is over 1 MiB")
        raw = tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}", code="config") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not TOML in UTF-8: {error}", code="config") from None
    values = typed(raw, os.path.dirname(path), lambda name: f"{path}: {name}")
    if name := next((name for name in values if OPTIONS[name][1].where == "flag"), None):
        raise UsageError(f"{path}: {name} is for one run; give it as {flag(name)}", code="config")
    return Layer("file", path, values)


def workspace_at(given: str | None) -> str:
    try:
        workspace = os.path.realpath(given or os.getcwd())
    except FileNotFoundError:
        raise UsageError("the working directory no longer exists") from None
    if not os.path.isdir(workspace):
        raise UsageError(f"the workspace {workspace} is not a directory")
    return workspace


def _flags(options: Mapping[str, Any]) -> Layer:
    values = typed({name: value for name, value in options.items() if value is not None}, os.getcwd(), flag)
    if values.get("config", "").endswith(".nu"):  # That is what the flag means in yoke.
        values["nu_config"] = values.pop("config")
    return Layer("flag", "flag", values)


def _variables() -> list[Layer]:
    raw = {
        name: value
        for name, (_, option) in OPTIONS.items()
        if (option.where != "flag" or name == "config") and (value := os.environ.get(variable(name)))
    }
    return [Layer("variable", "variable", typed(raw, os.getcwd(), variable))] if raw else []


def _settings(workspace: str, layers: Sequence[Layer]) -> Settings:
    return Settings(workspace=workspace, layers=tuple(layers), **_merged(layers))


def _merged(layers: Sequence[Layer]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for layer in reversed(layers):
        values = _over(values, layer.values)
    return values


def _over(under: Any, over: Any) -> Any:
    """Tables merge; anything else is replaced."""
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {k: v if k == "schema" else _over(under.get(k), v) for k, v in over.items()}
    if isinstance(under, msgspec.Struct) and type(under) is type(over):
        return msgspec.convert(_over(msgspec.to_builtins(under), msgspec.to_builtins(over)), type(over))
    return over
