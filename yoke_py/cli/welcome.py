"""What a newcomer sees: bare `yoker`, and the end of `--help`."""

from itertools import zip_longest

import click

from yoke_py.agent.vendors import key_of, vendors
from yoke_py.cli.main import COMMANDS
from yoke_py.providers.table import VENDORS, Vendor
from yoke_py.settings.options import Settings

EXAMPLES = [
    ('yoker "what files are here?" | tee s.jsonl', "Run a turn, and keep it."),
    ('cat s.jsonl | yoker "now count them"', "Continue it."),
    ("cat s.jsonl | yoker -m ollama/ --rewind", "Ask another model the same."),
    ('git diff | yoker -o text "review this"', "Text in, text out."),
    ("yoker --tools code --check pytest 'fix it'", "Work until the tests pass."),
]


def write_epilog(formatter: click.HelpFormatter) -> None:
    with formatter.section("Commands"):
        formatter.write_dl(list(COMMANDS.items()))
    with formatter.section("Providers"):
        formatter.write_text(", ".join(VENDORS))
    with formatter.section("Examples"):
        formatter.write_dl(EXAMPLES, col_max=44)


def welcome(settings: Settings) -> str:
    formatter = click.HelpFormatter(max_width=110)
    formatter.write_text("yoker runs one agent turn as a unix pipe.")
    with formatter.section("Examples"):
        formatter.write_dl(EXAMPLES, col_max=44)
    cells = [f"{name:<12} {_key(vendor, settings)}" for name, vendor in vendors(settings).items()]
    half = (len(cells) + 1) // 2
    with formatter.section("Providers"):  # Side by side, or the examples would scroll out of a small window.
        formatter.write_dl(list(zip_longest(cells[:half], cells[half:], fillvalue="")), col_max=44)
    formatter.write_paragraph()
    formatter.write_text("Set one up with yoker init, or try -m embedded. yoker --help has the rest.")
    return formatter.getvalue()


def _key(vendor: Vendor, settings: Settings) -> str:
    if key_of(vendor, settings):
        return f"{vendor.key_env or 'key'} (set)"
    if vendor.name == "litellm":
        return "its providers' keys"
    return vendor.key_env if vendor.key_env and not vendor.key_optional else "no key"
