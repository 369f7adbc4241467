"""Seatbelt, the sandbox of macOS."""

import os
import subprocess
from collections.abc import Sequence

from yoke_py.guard.policy import Policy
from yoke_py.guard.sandbox.children import Spawn
from yoke_py.guard.sandbox.layout import Access, Layout, access_at, ancestors

_PROGRAM = "/usr/bin/sandbox-exec"
_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read user-preference-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.bsd.dirhelper"))
(allow file-read*)
(deny file-read-data (regex #"^/dev/(r?disk|ttys)"))
(allow file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/dtracehelper")
  (subpath "/dev/fd"))"""
_NETWORK = """\
(allow system-socket)
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip "*:*"))
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.networkd" "com.apple.ocspd"
  "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"))"""
# An operation's own rule outranks a wildcard's, so each is named as it was when it was denied.
_RULES = {
    Access.WRITE: "(allow file-read-data file-write* {0})",
    Access.READ: "(allow file-read-data {0})\n(deny file-write* {0})",
    Access.NONE: "(deny file-read-data file-write* {0})",
}


class Seatbelt:
    name = "seatbelt"
    guards_inside = True

    def __init__(self, policy: Policy) -> None:
        if not os.path.exists(_PROGRAM):
            raise OSError("it is part of macOS")

    def confine(self, argv: Sequence[str], layout: Layout) -> tuple[Sequence[str], Spawn]:
        text, paths = profile(layout)
        parameters = [f"-D{name}={path}" for name, path in paths.items()]
        return [_PROGRAM, "-p", text, *parameters, "--", *argv], subprocess.Popen


def profile(layout: Layout) -> tuple[str, dict[str, str]]:
    """The text, in which the last matching rule holds, and its parameters. No path is part of the text."""
    lines, paths = [_BASE, *([_NETWORK] * layout.network)], {}
    for index, (path, access) in enumerate(layout.rules.items()):
        paths[f"P{index}"] = path
        lines.append(_RULES[access].format(f'(subpath (param "P{index}"))'))
    # Rules go by path, so renaming a directory would carry what is in it out from under them.
    closed = [path for path, access in layout.rules.items() if access is not Access.WRITE]
    above = {
        each for path in closed for each in ancestors(path) if access_at(each, layout.rules) is Access.WRITE
    }
    for index, folder in enumerate(sorted(above)):
        paths[f"A{index}"] = folder
        lines.append(f'(deny file-write-unlink (literal (param "A{index}")))')
    return "\n".join(lines), paths
