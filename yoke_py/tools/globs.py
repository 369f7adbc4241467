"""Globs, matched in linear time."""

import re
from collections.abc import Callable

from yoke_py.errors import ToolError
from yoke_py.stream.messages import well_formed

_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(?:", "}": ")"}
ADVICE = "Try a glob like *.py or src/**/*.{ts,tsx}."


def matcher(glob: str) -> Callable[[str], object]:
    """As in `.gitignore`, a glob with no slash matches a name at any depth."""
    import re2

    glob += "**" * glob.endswith("/")
    parts, braces = ["" if "/" in glob else "(?:.*/)?"], 0
    for token in re.findall(r"\*\*/?|\[[^]]+\]|.", glob.removeprefix("./"), re.DOTALL):
        braces += (token == "{") - (token == "}")
        if token == ",":
            parts.append("|" if braces else ")|(?:.*/)?(?:")
        elif len(token) > 2 and token.startswith("["):
            # Web frameworks name directories `[id]`.
            parts.append(f"(?:{token.replace('[!', '[^', 1)}|{re2.escape(token)})")
        else:
            parts.append(_PARTS.get(token) or re2.escape(token))
    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(f"(?:{''.join(parts)})".encode(), options)
    except re2.error:
        raise ToolError(f"{glob!r} is not a valid glob. {ADVICE}") from None
    return lambda path: compiled.fullmatch(well_formed(path).encode())
