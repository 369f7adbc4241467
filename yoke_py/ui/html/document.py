"""A whole document, which holds all that it needs and whose policy forbids everything else."""

import hashlib
from base64 import b64encode
from collections.abc import Iterable
from importlib.resources import files

from yoke_py.settings.options import Settings
from yoke_py.stream.messages import Message, is_prompt
from yoke_py.stream.observations import Line
from yoke_py.ui.html.tree import escape
from yoke_py.ui.html.view import View
from yoke_py.ui.summary import one_line

STYLE = files(__package__).joinpath("session.css").read_text("utf-8")
ICON = (
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E"
    "%3Crect width='16' height='16' rx='4' fill='%230f766e'/%3E"
    "%3Cpath d='M4 4l4 5 4-5M8 9v4' fill='none' stroke='white' stroke-width='2'/%3E%3C/svg%3E"
)


def page(lines: Iterable[Line], settings: Settings) -> str:
    """One page with no script. Each message must come once, without the echo of a later run."""
    view, title = View(settings), ""
    for line in lines:
        view(line)
        if not title and isinstance(line, Message) and is_prompt(line):
            title = one_line(line.text)
    view.settle()
    return document(title or "yoker", STYLE, f"<main>{view.root.html()}</main>")


def document(title: str, style: str, body: str, script: str = "") -> str:
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy(style, script)}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<title>{escape(title)}</title>
<link rel="icon" href="{ICON}">
<style>{style}</style>
</head>
<body>
{body}
{script and f'<script type="module">{script}</script>'}
</body>
</html>
"""


def policy(style: str, script: str) -> str:
    rules = (
        f"default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src {_hash(style)}"
    )
    return f"{rules}; script-src {_hash(script)}; connect-src 'self'" if script else rules


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
