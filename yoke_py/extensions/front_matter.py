"""Markdown under YAML front matter: the form of both skills and agent definitions."""

import re
from typing import Any, NamedTuple

MAX_FRONT_MATTER = 2**14
"""Older libyaml has no limit on nesting, and the C loader recurses."""
MAX_DESCRIPTION = 1024
_NOTHING = (None, "", "~", "null", "Null", "NULL")
_OPENING = re.compile(r"\s*---[^\S\n]*\n")
_CLOSING = re.compile(r"\n(?:---|\.\.\.)[^\S\n]*(?:\n|\Z)")


class Document(NamedTuple):
    fields: dict[str, Any]
    """Keys are in lower case, and null values are left out."""
    body: str

    def line(self, key: str) -> str:
        if not isinstance(value := self.fields.get(key, ""), str):
            raise ValueError(f"{key} must be text; put it in quotes")
        return " ".join(value.split())

    def words(self, key: str) -> tuple[str, ...] | None:
        """From a list, or from a string with commas or spaces. Brackets hold a word together."""
        if (value := self.fields.get(key)) is None:
            return None
        items = [value] if isinstance(value, str) else value
        if not (isinstance(items, list) and all(isinstance(item, str) for item in items)):
            raise ValueError(f"{key} must be a list of names, or names with commas between them")
        return tuple(word for item in items for word in re.findall(r"(?:\([^()]*\)|[^,\s])+", item))

    @property
    def description(self) -> str:
        return (self.line("description") or self.body.partition("\n")[0].lstrip("# "))[:MAX_DESCRIPTION]


def parse(text: str) -> Document:
    """Raises ValueError."""
    if not (opening := _OPENING.match(text)):
        # Read as a plain body, an agent's `tools` would be dropped with no word.
        if re.match(r"\s*---", text) or re.search(r"(?m)^--- *\n(?:name|description|tools):", text[:300]):
            raise ValueError("the front matter must come first, after a line of just ---")
        return Document({}, text.strip())
    if not (closing := _CLOSING.search(text, opening.end() - 1)):
        raise ValueError("the front matter has no closing ---")
    fields = _loaded(text[opening.end() : closing.start()], opening[0].count("\n") + 1) or {}
    if not isinstance(fields, dict):
        raise ValueError("the front matter must be lines of `key: value`")
    given = {key.lower(): value for key, value in fields.items() if value not in _NOTHING}
    return Document(given, text[closing.end() :].strip())


def _loaded(source: str, first_line: int) -> Any:
    if len(source) > MAX_FRONT_MATTER:
        raise ValueError(f"the front matter is over {MAX_FRONT_MATTER >> 10} KiB")
    return simple_fields(source) or _yaml(source, first_line)


def simple_fields(source: str) -> dict[str, str] | None:
    """What YAML makes of lines that use none of its syntax. Most files are so, and its import is 17 ms."""
    fields = {}
    for line in source.split("\n"):
        key, _, value = line.rstrip(" ").partition(": ")
        plain = value[:1].isalnum() and ": " not in f"{value} " and " #" not in value
        if not (plain and line.isprintable() and len(key) < 100 and key.replace("-", "_").isidentifier()):
            return None
        fields[key] = value
    return fields


def _yaml(source: str, first_line: int) -> Any:
    import yaml

    # The base loader keeps every scalar a string: `name: 2024` and `description: no` mean what they say.
    loader, failures = getattr(yaml, "CBaseLoader", yaml.BaseLoader), []
    for form in (str, _mended):
        try:
            return yaml.load(form(source), loader)
        except yaml.YAMLError as error:
            failures.append(error)
        except RecursionError:
            raise ValueError("the front matter is nested too deeply") from None
    first = failures[0]
    if isinstance(first, yaml.MarkedYAMLError) and first.problem_mark:
        raise ValueError(f"line {first_line + first.problem_mark.line} is not YAML: {first.problem}")
    raise ValueError(f"the front matter is not YAML: {str(first).splitlines()[0]}")


def _mended(source: str) -> str:
    """What is not YAML, but other harnesses take and published files have.

    That is `description: Use when: ...`, examples under it with no indent, and `tools: *`.
    """
    examples = r"(?ims)^description:(?:(?!^(?:name|model|tools|disallowedtools):).)*</example>"
    source = re.sub(examples, lambda found: found[0].replace("\n", "\n "), source, count=1)
    source = re.sub(r"(?m)^tools: +\* *$", "tools: '*'", source)
    prose = r"""(?m)^(description|argument-hint): +(?=[^\s"'|>]|"[^"\n\\]*" +[^\s#])"""
    return re.sub(prose, r"\1: >-\n ", source.replace("\N{NO-BREAK SPACE}", " "))
