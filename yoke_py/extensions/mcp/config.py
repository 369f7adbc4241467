"""The `mcpServers` file that MCP clients share."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlsplit

import msgspec

from yoke_py.errors import UsageError
from yoke_py.extensions.files import read_text
from yoke_py.guard.redact import is_secret_like, is_secret_name

_VARIABLE = r"\$\{(?:env:)?(\w+)(?::-([^${}]*))?\}"
_MORE_SECRET_NAMES = r"(?i)cookie|authorization|(?:^|[_-])(?:auth|pass|passwd|pat|pwd)(?:$|[_-])"
_HTTP_TYPES = ("http", "streamable-http", "streamable_http", "streamablehttp")


class Server(msgspec.Struct, rename="camel"):
    """Keys that only other clients know are passed over."""

    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    type: str = ""
    startup_timeout: Annotated[float, msgspec.Meta(gt=0, le=1e9)] = 30

    def secrets(self) -> Iterator[str]:
        flags = [arg.partition("=")[::2] for arg in self.args]
        flags += [pair for pair in zip(self.args, self.args[1:], strict=False) if pair[0].startswith("-")]
        query = parse_qsl(urlsplit(self.url).query)
        for name, value in [*self.env.items(), *self.headers.items(), *query, *flags]:
            if is_secret_name(name) or re.search(_MORE_SECRET_NAMES, name):
                yield from filter(is_secret_like, (value, value.rpartition(" ")[2]))


def read_servers(paths: Sequence[str], environment: Mapping[str, str]) -> dict[str, Server]:
    servers: dict[str, Server] = {}
    for path in dict.fromkeys(paths):
        where = path
        try:
            for name, entry in _entries(read_text(path)).items():
                where = f"{path}: server {name}"
                if entry.get("disabled") is True or entry.get("enabled") is False:
                    continue
                if name in servers:
                    raise ValueError("another file has a server of this name")
                servers[name] = _server(entry, os.path.dirname(path), environment)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{where}: {error}", code="mcp_config") from None
    return servers


def _entries(text: str) -> dict[str, dict[str, Any]]:
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON: {error}") from None
    # `servers` is VS Code's name for it.
    entries = document.get("mcpServers", document.get("servers")) if isinstance(document, dict) else None
    if not (isinstance(entries, dict) and all(isinstance(each, dict) for each in entries.values())):
        raise ValueError('it must be {"mcpServers": {"NAME": {"command": ...}}}')
    return entries


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key} stands twice")
        found[key] = value
    return found


def _server(entry: dict[str, Any], base: str, environment: Mapping[str, str]) -> Server:
    known = {key: entry[key] for key in Server.__struct_encode_fields__ if entry.get(key) is not None}
    server = msgspec.convert(_expanded(known, environment), Server, strict=False)
    if bool(server.command) == bool(server.url):
        raise ValueError("give either command or url")
    if server.type.lower() not in ("", *(_HTTP_TYPES if server.url else ("stdio",))):
        raise ValueError(f"type {server.type} does not fit: use stdio with command, or http with url")
    if server.url and urlsplit(server.url).scheme not in ("http", "https"):
        raise ValueError("url must begin with http:// or https://")
    for name, value in server.headers.items():
        if not (value.isascii() and value.strip().isprintable()):
            raise ValueError(f"the header {name} must be one line of ASCII")
    server.headers = {name: value.strip() for name, value in server.headers.items()}
    server.command = os.path.expanduser(server.command)
    server.cwd = server.cwd and os.path.join(base, os.path.expanduser(server.cwd))
    return server


def _expanded(value: Any, environment: Mapping[str, str]) -> Any:
    """With `${NAME}` filled in, and numbers and booleans as the text that a process would get."""

    def variable(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name not in environment and default is None:
            raise ValueError(f"it uses ${{{name}}}, which is not set")
        return environment.get(name) or default or ""

    if isinstance(value, dict):
        return {key: _expanded(item, environment) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_expanded(item, environment) for item in value]
    if isinstance(value, int | float):
        return json.dumps(value)
    return re.sub(_VARIABLE, variable, value) if isinstance(value, str) else value
