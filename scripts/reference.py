"""Writes docs/options.md and docs/lines.md from the code. With --check, fails if they are out of date."""

import sys
from pathlib import Path

import click

from yoke_py.cli.main import COMMANDS, load
from yoke_py.cli.schema import line_schema
from yoke_py.settings.options import DEFAULTS, GROUPS, OPTIONS, flag, key

DOCS = Path(__file__).parents[1] / "docs"
NOTICE = "<!-- Written by scripts/reference.py. Change the code, and run that. -->"
WHERE = {"anywhere": "", "flag": " Flag only.", "file": " No flag."}
UNTRUSTED = {
    "no": "",
    "free": "yes",
    "inside": "its own files",
    "lower": "lower",
    "fewer": "fewer",
    "more": "more",
}


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def option_row(name: str) -> list[str]:
    option, default = OPTIONS[name][1], getattr(DEFAULTS, name)
    spelled = f"{', '.join(sorted([flag(name), *option.aliases], key=len))} {option.metavar}".replace(
        " [=", "[="
    ).strip()
    shown = ",".join(default) if isinstance(default, tuple) else default
    return [
        f"`{key(name) if option.where == 'file' else spelled}`",
        option.help + WHERE[option.where],
        f"`{shown}`" if shown and isinstance(shown, str | int | float) else "",
        UNTRUSTED[option.untrusted],
    ]


def command_row(name: str) -> list[str]:
    command = load(name)
    context = click.Context(command)
    own = [each for each in command.params if each.name not in OPTIONS]
    arguments = " ".join(piece for each in own for piece in each.get_usage_pieces(context))
    records = filter(None, (each.get_help_record(context) for each in own if isinstance(each, click.Option)))
    described = "".join(f"<br>`{flags}`: {text}" for flags, text in records)
    return [f"`{f'yoker {name} {arguments}'.strip()}`", COMMANDS[name] + described]


def options_page() -> list[str]:
    parts = [
        "# Commands and options",
        "An option is also a `YOKER_*` variable, a key in a [configuration file](configuration.md) and a\n"
        "keyword of the [library](library.md): `--max-turns`, `YOKER_MAX_TURNS`, `max_turns`. The last\n"
        "column says what a repository's `yoker.toml` may set before `yoker trust`.\n"
        "`yoker COMMAND --help` lists the options that a command takes.",
        "## Commands",
        table(["Command", "Meaning"], [command_row(name) for name in COMMANDS]),
    ]
    for group in GROUPS:
        rows = [option_row(name) for name, (_, option) in OPTIONS.items() if option.group == group]
        parts += [f"## {group}", table(["Option", "Meaning", "Default", "Untrusted"], rows)]
    return parts


def type_of(schema: dict) -> str:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "enum" in schema:
        return ", ".join(f"`{each}`" for each in schema["enum"])
    if "anyOf" in schema:
        return " or ".join(type_of(each) for each in schema["anyOf"] if each != {"type": "null"})
    return f"list of {type_of(schema['items'])}" if "items" in schema else schema["type"]


def lines_page() -> list[str]:
    schema = line_schema()
    lines = [each["$ref"].rpartition("/")[2] for each in schema["anyOf"]]
    sections: dict[str, list[str]] = {"Messages": [], "Observations": [], "Parts": []}
    for name in dict.fromkeys([*lines, *schema["$defs"]]):
        kind = schema["$defs"][name]
        section = (
            "Parts" if name not in lines else "Messages" if "role" in kind["properties"] else "Observations"
        )
        rows = [
            [f"`{field}`" + "?" * (field not in kind["required"]), type_of(described)]
            for field, described in kind["properties"].items()
            if field != "agent"
        ]
        described = " ".join(kind.get("description", "").split())
        sections[section] += [f"### {name}", described, table(["Field", "Value"], rows)]
    return [
        "# Lines",
        "Every line of [the pipe](pipe.md); `yoker schema` prints the same as JSON Schema. A field marked\n"
        "? may be absent. A subagent's observations also have `agent`, its name. Times are epoch ms.",
        *(part for title, parts in sections.items() for part in (f"## {title}", *parts) if part),
    ]


def main() -> int:
    stale = []
    for name, parts in {"options.md": options_page(), "lines.md": lines_page()}.items():
        path, text = DOCS / name, "\n\n".join([NOTICE, *parts]) + "\n"
        if "--check" not in sys.argv:
            path.write_text(text)
        elif not path.exists() or path.read_text() != text:
            stale.append(name)
    if stale:
        print(f"out of date: {', '.join(stale)}; run scripts/reference.py", file=sys.stderr)
    return bool(stale)


if __name__ == "__main__":
    sys.exit(main())
