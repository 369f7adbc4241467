"""The entries of a tree that git does not ignore and the guard does not hide."""

import os
import pathlib
import re
from collections.abc import Callable, Iterator

import rignore

from yoke_py.errors import ToolError
from yoke_py.guard.paths import hidden_entry, hidden_part, hidden_places, shown
from yoke_py.tool.context import ToolContext

_GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(?:", "}": ")"}


def walk(root: str, context: ToolContext, glob: str, depth: int | None) -> Iterator[str]:
    policy = context.guard.policy
    if not os.path.exists(root):
        raise ToolError(f"{shown(root, policy)} does not exist. Try the path '.'.")
    if not os.path.isdir(root):
        yield root
        return
    wanted, start = _matcher(glob), len(root.rstrip("/")) + 1
    places, hidden = set(hidden_places(policy)), set[str]()
    walker = rignore.walk(
        pathlib.Path(root), ignore_hidden=False, require_git=False, overrides=["!.git"], max_depth=depth
    )
    while not context.cancelled.is_set():
        try:
            path = str(next(walker))
        except StopIteration:
            return
        except OSError:  # One unreadable directory should not hide the rest.
            continue
        parent = path.rpartition("/")[0]
        # The whole rule is slow, so it is asked only about the few entries that it could hide.
        suspect = parent in hidden or parent == policy.home or path in places or hidden_entry(path)
        if suspect and hidden_part(path, policy):
            hidden.add(path)
        elif path != root and (not wanted or wanted(path[start:]) or wanted(shown(path, policy))):
            yield path


def _matcher(glob: str) -> Callable[[str], object] | None:
    """As in `.gitignore`, a glob with no slash matches a name at any depth."""
    if not glob:
        return None
    import re2

    parts, braces = ["" if "/" in glob else "(?:.*/)?"], 0
    for token in re.findall(r"\*\*/?|\[[^]]+\]|.", glob.removeprefix("./"), re.DOTALL):
        braces += (token == "{") - (token == "}")
        if token == ",":
            parts.append("|" if braces else ")|(?:.*/)?(?:")
        elif len(token) > 2 and token.startswith("["):
            parts.append(token.replace("[!", "[^", 1))
        else:
            parts.append(_GLOB_PARTS.get(token) or re2.escape(token))
    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(f"(?:{''.join(parts)})".encode(), options)
    except re2.error:
        raise ToolError(f"{glob!r} is not a valid glob. Try one like *.py or src/**/*.{{ts,tsx}}.") from None
    return lambda path: compiled.fullmatch(os.fsencode(path))
