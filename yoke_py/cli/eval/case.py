"""A case: front matter with the tools and the checks, then the prompt, then the workspace's files."""

import os
import re
from typing import Any

import msgspec
from markdown_it import MarkdownIt

from yoke_py.agent.prompts import read_text
from yoke_py.errors import UsageError
from yoke_py.extensions.front_matter import parse


class Checks(msgspec.Struct, forbid_unknown_fields=True):
    tools: str | list[str] | None = None
    calls: str | list[str | dict[str, dict[str, Any]]] = []
    """Each is a tool's name, or a name with some arguments that the call must have. YAML scalars are text."""
    never_calls: str | list[str] = []
    matches: str | list[str] = []
    command: str | None = None


class Case(msgspec.Struct):
    name: str
    prompt: str
    files: dict[str, str]
    tools: str | list[str] | None
    calls: list[tuple[str, dict[str, Any]]]
    never_calls: list[str]
    matches: list[re.Pattern[str]]
    command: str | None


def read_case(path: str) -> Case:
    try:
        fields, body = parse(read_text(path))
        checks = msgspec.convert(fields, Checks)
        matches = [re.compile(each, re.MULTILINE) for each in _listed(checks.matches)]
        prompt, files = _parts(body)
        if not (checks.calls or checks.never_calls or matches or checks.command):
            raise ValueError(
                "it checks nothing; give calls, never_calls, matches or command in its front matter"
            )
    except (ValueError, re.error) as error:
        raise UsageError(f"{path}: {error}") from None
    calls = [
        pair
        for each in _names(checks.calls)
        for pair in ({each: {}} if isinstance(each, str) else each).items()
    ]
    name = os.path.basename(path).removesuffix(".md")
    return Case(name, prompt, files, checks.tools, calls, _names(checks.never_calls), matches, checks.command)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _names(value: Any) -> list[Any]:
    return value.replace(",", " ").split() if isinstance(value, str) else _listed(value)


def _parts(body: str) -> tuple[str, dict[str, str]]:
    tokens, lines = MarkdownIt().parse(body), body.split("\n")
    files, end = {}, len(lines)
    for index, token in enumerate(tokens):
        title = (
            re.fullmatch(r"(?i)file:\s*`?(.+?)`?", tokens[index + 1].content)
            if token.type == "heading_open"
            else None
        )
        if not (title and token.map):
            continue
        name, end = os.path.normpath(title[1]), min(end, token.map[0])
        if os.path.isabs(name) or name.split("/")[0] in ("..", "."):
            raise ValueError(f"the file {title[1]} is outside the workspace")
        if len(tokens) <= index + 3 or tokens[index + 3].type != "fence":
            raise ValueError(f"a fenced block must follow the heading of {name}")
        files[name] = tokens[index + 3].content
    if not (prompt := "\n".join(lines[:end]).strip()):
        raise ValueError("it has no prompt")
    return prompt, files
