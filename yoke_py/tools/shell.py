"""`bash` and `nu`, both in the sandbox."""

import os
import re
import shutil
from typing import Annotated, Any

import msgspec

from yoke_py.errors import ToolError, UsageError
from yoke_py.guard.paths import within
from yoke_py.guard.sandbox import Finished
from yoke_py.tool.context import Nushell, Services, ToolContext
from yoke_py.tool.function import tool
from yoke_py.tool.markers import Text
from yoke_py.tool.output import Result

_LONGEST_COMMAND = 120_000
"""Linux takes 128 KiB for one argument."""
_START_UP_SECONDS = 30
_DENIED = re.compile(r"(?i)permission denied|read-only file system|not permitted|resource busy")
_OFFLINE = re.compile(r"(?i)resolve|name resolution|unreachable|connect|getaddrinfo|socket")


@tool(self_timed=True)
async def bash(
    context: ToolContext, command: Annotated[str, Text()], timeout: Annotated[float | None, "Seconds"] = None
) -> Result:
    """Run a command in a new shell in the working directory. Background jobs end with it.
    Put temporary files in $TMPDIR."""
    seconds = min(timeout, context.timeout) if timeout and timeout > 0 else context.timeout
    return await _run(context, ["bash", "-c", "--", command], seconds)


@tool(self_timed=True)
async def nu(
    context: ToolContext, command: Annotated[str, Text()], input: Annotated[Any, "JSON value for $in"] = None
) -> Result:
    """Run a Nushell pipeline in the working directory. The result is nuon."""
    source = "" if input is None else "$input | from json | "
    argv = _nu_command(context.services.nushell, f"{source}do {{\n{command}\n}} | to nuon", input is not None)
    return await _run(context, argv, context.timeout, None if input is None else msgspec.json.encode(input))


async def check_nushell(services: Services) -> None:
    """Raises UsageError if `nu` is missing, or cannot load its plugins and start-up script."""
    nushell = services.nushell
    if not shutil.which("nu"):
        raise UsageError("the nu tool needs Nushell, and there is no nu on PATH")
    for flag, paths in (("--plugin", nushell.plugins), ("-I", nushell.include_paths)):
        if missing := [path for path in paths if not os.path.exists(path)]:
            raise UsageError(f"{flag} {missing[0]}: no such file or directory")
    if nushell.plugins or nushell.config:
        finished = await services.shell.run(_nu_command(nushell, "null", False), timeout=_START_UP_SECONDS)
        if finished.code:
            cause = "it does not end" if finished.timed_out else finished.output.strip()[:2000]
            raise UsageError(f"nu cannot start with this --nu-config or --plugin: {cause}")


def _nu_command(nushell: Nushell, script: str, piped: bool) -> list[str]:
    argv = ["nu", "--no-config-file", "--no-newline", *(["--stdin"] * piped)]
    for plugin in nushell.plugins:
        argv += ["--plugins", plugin]
    if nushell.include_paths:
        argv += ["--include-path", "\x1e".join(nushell.include_paths)]
    if nushell.config:
        fence = "#" * (nushell.config.count("#") + 1)  # A raw string, which no path can end.
        script = f"source r{fence}'{nushell.config}'{fence}\n{script}"
    return [*argv, "--commands", f"let input = $in\n{script}" if piped else script]


async def _run(context: ToolContext, argv: list[str], seconds: float, stdin: bytes | None = None) -> Result:
    if len(argv[-1].encode(errors="replace")) > _LONGEST_COMMAND:
        raise ToolError(f"A command is at most {_LONGEST_COMMAND:,} bytes. Write a script and run that.")
    finished = await context.services.shell.run(
        argv, timeout=seconds, stdin=stdin, on_output=context.progress
    )
    details = {"exit_code": finished.code, "timed_out": finished.timed_out}
    if not finished.code:
        return Result(finished.output or "(no output)", details)
    ending = f"[exit code {finished.code}]"
    if finished.timed_out:
        ending = (
            f"[Timed out after {seconds:g} s and killed. The most is {context.timeout:g} s (--tool-timeout).]"
        )
    lines = [finished.output.rstrip("\n"), *_hints(finished, context), ending]
    return Result("\n".join(filter(None, lines)), details, is_error=True)


def _hints(finished: Finished, context: ToolContext) -> list[str]:
    """The kernel's refusals do not say that a sandbox is behind them, or what widens it."""
    policy, sandbox = context.guard.policy, context.services.shell.ready()
    denied, hints = _DENIED.search(finished.output), []
    if sandbox == "off":
        return []
    if denied:
        hints.append(
            "[Sandbox: only the working directory and $TMPDIR are writable, less protected files"
            " (--allow-write PATH); files with secrets are hidden (--allow-read PATH).]"
        )
    if "config file" in finished.output and denied:
        hints.append("[For one command, use git -c NAME=VALUE.]")
    if denied and sandbox == "landlock" and within(policy.home, policy.workspace):
        hints.append("[No file can be made or removed directly in the home directory; use a subdirectory.]")
    if not policy.allow_net and (_OFFLINE.search(finished.output) or (denied and sandbox != "bubblewrap")):
        hints.append("[Sandbox: there is no network (--allow-net).]")
    return hints
