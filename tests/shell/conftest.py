"""The command under each Linux sandbox, as root and as an ordinary user."""

import ctypes
import functools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import COMMAND, Yoker
from tests.fakes import Call

NOBODY = 65534
NEW_MOUNT_NAMESPACE, BIND_TREE, PRIVATE_TREE = 0x20000, 0x5000, 0x44000


def become_nobody(needed):
    """Runs between fork and exec. A directory that only root may enter, such as the one with the interpreter,
    is replaced by one that holds just the needed paths, in a mount namespace that no other process sees.
    """
    libc = ctypes.CDLL(None, use_errno=True)

    def mount(source, target, kind, flags, data=None):
        assert libc.mount(os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), data) == 0

    closed = {
        path: shut[-1]
        for path in sorted(needed)
        if (shut := [parent for parent in path.parents if not parent.stat().st_mode & 1])
    }
    assert libc.unshare(NEW_MOUNT_NAMESPACE) == 0
    mount("none", "/", None, PRIVATE_TREE)
    handles = {path: os.open(path, os.O_PATH) for path in closed}
    for folder in set(closed.values()):
        mount("tmpfs", folder, b"tmpfs", 0, b"mode=755")
    for path, handle in handles.items():
        path.mkdir(parents=True, exist_ok=True)
        mount(f"/proc/self/fd/{handle}", path, None, BIND_TREE)
    os.chdir(os.getcwd())
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)


class Box(Yoker):
    def __init__(self, root, closed_port, sandbox="auto", switch_user=False):
        super().__init__(root, closed_port)
        self.root, self.sandbox, self.switch_user = root, sandbox, switch_user
        self.temp = root / "tmp"
        self.temp.mkdir()
        self.env |= {"TMPDIR": str(self.temp), "GIT_CONFIG_NOSYSTEM": "1"}
        self.write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")

    def start(self, *args, env=None, cwd=None, **popen):
        programs = [Path(nu).resolve().parent] if (nu := shutil.which("nu")) else []
        needed = {Path(each).resolve() for each in (sys.base_prefix, sys.prefix, *programs, self.root)}
        if self.switch_user:
            subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", self.root], check=True)

        def prepare():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            if self.switch_user:
                become_nobody(needed | {Path(__file__).resolve().parents[2]})

        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [COMMAND, *(["--sandbox", self.sandbox] * (self.sandbox != "auto")), *map(str, args)],
            env=self.env | (env or {}),
            cwd=cwd or self.workspace,
            start_new_session=True,
            preexec_fn=prepare,
            **pipes | popen,
        )

    def bash(self, *commands, flags=(), **options):
        """(is_error, text) of each command, all in one turn."""
        calls = [Call("bash", {"command": command}) for command in commands]
        return self.calls(*calls, flags=["--tools", "bash", *flags], **options).results

    def git(self, *args, cwd=None):
        if self.switch_user:
            subprocess.run(["chown", "-hR", "0:0", self.root], check=True)
        done = subprocess.run(["git", *args], cwd=cwd or self.workspace, env=self.env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def commit(self, files, message="Start"):
        for name, content in files.items():
            self.write(name, content)
        if not (self.workspace / ".git").exists():
            self.git("init", "-qb", "main")
        self.git("add", "-A")
        self.git("commit", "-qm", message)

    def read(self, name):
        return (self.workspace / name).read_text()


@functools.cache
def works(*argv):
    return bool(shutil.which(argv[0])) and subprocess.run(argv, capture_output=True).returncode == 0


def make_box(tmp_path, closed_port, sandbox, user):
    root = os.geteuid() == 0
    if sys.platform != "linux":
        pytest.skip("these sandboxes are Linux's")
    if user == "root" and not root:
        pytest.skip("the tests do not run as root")
    if user == "user" and root and not works("unshare", "--mount", "true"):
        pytest.skip("no mount namespace can be made here")
    if sandbox == "bubblewrap" and not works("bwrap", "--ro-bind", "/", "/", "--unshare-all", "true"):
        pytest.skip("bubblewrap does not work here")
    return Box(tmp_path.resolve(), closed_port, sandbox, switch_user=root and user == "user")


@pytest.fixture(params=["bubblewrap-root", "bubblewrap-user", "landlock-root", "landlock-user"])
def box(request, tmp_path, closed_port):
    return make_box(tmp_path, closed_port, *request.param.split("-"))


@pytest.fixture
def auto(tmp_path, closed_port):
    """Default settings, as whoever runs the tests."""
    return Box(tmp_path.resolve(), closed_port)
