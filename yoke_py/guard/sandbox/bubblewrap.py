"""Bubblewrap: a read-only view of the machine, with processes and a network of its own."""

import os
import stat
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress

from yoke_py.guard.paths import within
from yoke_py.guard.policy import Policy
from yoke_py.guard.sandbox.children import Spawn
from yoke_py.guard.sandbox.environment import trusted_program
from yoke_py.guard.sandbox.layout import Access, Layout, access_at, ancestors


class Bubblewrap:
    name = "bubblewrap"
    guards_inside = True

    def __init__(self, policy: Policy) -> None:
        if not (program := trusted_program("bwrap", policy)):
            raise OSError("bwrap is not installed")
        self._program = program

    def confine(self, argv: Sequence[str], layout: Layout) -> tuple[Sequence[str], Spawn]:
        options = ["--die-with-parent", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
        options += ["--cap-add", "CAP_DAC_OVERRIDE"] if layout.foreign_owner else []
        options += [] if layout.network else ["--unshare-net"]
        return [self._program, *options, *_mounts(layout), "--", *argv], subprocess.Popen


def _mounts(layout: Layout) -> list[str]:
    rules = layout.rules
    mounts = {"/": ["--ro-bind", "/"], "/dev": ["--dev"], "/proc": ["--proc"]}
    # A mount point cannot be renamed, so a store cannot be carried off with a directory above it.
    for folder in {each for path in layout.firm for each in ancestors(path)}:
        if access_at(folder, rules) is Access.WRITE:
            mounts[folder] = ["--bind", folder]
    for path in _sockets():
        if path not in rules and access_at(path, rules) is not Access.NONE and not within(path, "/dev"):
            mounts[path] = ["--ro-bind", os.devnull]
    for path, access in rules.items():
        if access is Access.NONE:
            mounts[path] = _mask(path, layout)
        else:
            writable = "--dev-bind" if within(path, "/dev") else "--bind"
            mounts[path] = [writable if access is Access.WRITE else "--ro-bind", path]
    arguments = [word for path in sorted(mounts) for word in (*mounts[path], path)]
    return arguments + [
        word for path in mounts if mounts[path] == ["--tmpfs"] for word in ("--remount-ro", path)
    ]


def _mask(path: str, layout: Layout) -> list[str]:
    if path in layout.stand_ins and not any(each.startswith(f"{path}/") for each in layout.rules):
        return ["--ro-bind", layout.stand_ins[path]]
    return ["--tmpfs"] if os.path.isdir(path) else ["--ro-bind", os.devnull]


def _sockets() -> Iterator[str]:
    """A read-only mount does not stop `connect`, so each socket is covered."""
    with open("/proc/net/unix", "rb") as table:
        paths = {
            os.fsdecode(b"/" + line.rstrip(b"\n").partition(b" /")[2]) for line in table if b" /" in line
        }
    # A socket that is mounted into a container, as Docker's often is, was bound in another namespace.
    with open("/proc/self/mountinfo", "rb") as table:
        mounted = [fields[4] for fields in map(bytes.split, table) if fields[3] != b"/"]
    paths.update(os.fsdecode(point) for point in mounted)
    with suppress(OSError):
        paths.update(f"/run/{name}" for name in os.listdir("/run"))
    for path in paths:
        with suppress(OSError):
            if stat.S_ISSOCK(os.stat(path).st_mode):
                yield os.path.realpath(path)
