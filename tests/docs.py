"""The examples in the docs, so that tests can run them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def examples(page, language):
    """The fenced blocks of a page in one language, as lists by the heading above them."""
    found, heading = {}, ""
    for title, kind, code in re.findall(
        r"(?ms)^#+ ([^\n]*)$|^```(\w*)\n(.*?)^```$", (ROOT / page).read_text()
    ):
        heading = title or heading
        if kind == language:
            found.setdefault(heading, []).append(code)
    return found
