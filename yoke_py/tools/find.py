"""Looking through a tree."""

import os
from functools import partial
from typing import Annotated

from yoke_py.errors import ToolError
from yoke_py.guard.paths import shown
from yoke_py.tool.context import ToolContext
from yoke_py.tool.function import tool
from yoke_py.tool.markers import Path, Text
from yoke_py.tools.read import open_regular

MAX_ENTRIES = 500
DEFAULT_DEPTH = 3


@tool(read_only=True)
def list_files(
    context: ToolContext,
    path: Annotated[str, Path()] = ".",
    pattern: Annotated[str, Text("Glob, such as *.py")] = "",
    max_depth: int = 0,
) -> str:
    """List files and directories, without those that git ignores."""
    import heapq

    from yoke_py.tools.walk import walk

    policy = context.guard.policy
    depth = max_depth if max_depth > 0 else None if pattern else DEFAULT_DEPTH
    if not _is_directory(path, context):
        return shown(path, policy)
    found = walk(path, context, pattern, depth)
    # When not all fit, the shallow ones tell the most.
    entries = heapq.nsmallest(MAX_ENTRIES + 1, found, key=lambda entry: (entry.path.count("/"), entry.path))
    lines = sorted(shown(entry.path, policy) + "/" * os.path.isdir(entry) for entry in entries[:MAX_ENTRIES])
    if len(entries) > MAX_ENTRIES:
        lines.append("[There are more. List one directory, or give a pattern.]")
    return "\n".join(lines) or "No files."


@tool(read_only=True)
def search(
    context: ToolContext,
    pattern: Annotated[str, Text("Regular expression (RE2)")],
    path: Annotated[str, Path()] = ".",
    include: Annotated[str, Text("Glob, such as *.py")] = "",
    case_sensitive: bool = False,
) -> str:
    """Search the text of files. Gives file:line:text."""
    from yoke_py.tools.grep import candidates, compiled, grep
    from yoke_py.tools.walk import sifted_files

    if not pattern:
        raise ToolError("Give a pattern. To list files, use list_files.")
    regex = compiled(pattern, case_sensitive)
    if _is_directory(path, context):
        return grep(regex, sifted_files(path, context, include, partial(candidates, regex, context)), context)
    open_regular(path, shown(path, context.guard.policy)).close()
    return grep(regex, [path], context)


def _is_directory(path: str, context: ToolContext) -> bool:
    if not os.path.exists(path):
        raise ToolError(f"{shown(path, context.guard.policy)} does not exist. Try the path '.'.")
    return os.path.isdir(path)
