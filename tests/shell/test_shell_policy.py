"""Each row of the policy, in the shell: what is refused, and the ordinary work that must pass."""

import json
import os
import socket
import subprocess
import sys

import pytest

from tests.fakes import Call, FakeProvider, Reply
from yoke_py.guard.policy import Policy
from yoke_py.guard.sandbox.landlock import Landlock

SECRET = "s3cr3t-value-0123456789"
KEY_LINE = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQ"
PRIVATE_KEY = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{KEY_LINE}\n-----END OPENSSH PRIVATE KEY-----\n"


def failures(results):
    return [failed for failed, _ in results]


def test_writes_stay_in_the_workspace_and_private_directories(box):
    sibling = box.root / "work-other"
    sibling.mkdir()
    (sibling / "note").write_text("readable\n")
    (box.workspace / "link").symlink_to(sibling)
    refused = ["touch ../work-other/a", "touch link/b", "touch ~/c", "rm link/note", ": > link/note"]
    refused += ["ln link/note hard && echo x >> hard", "mv link/note ."]
    allowed = [
        "mkdir -p a/b && echo 1 > a/b/f && mv a/b/f a/g && ln -s g a/h && cat a/h > /dev/stdout",
        'echo t > "$(mktemp)" && echo c > "$XDG_CACHE_HOME/c" && echo > /dev/null',
        'cat "$XDG_CACHE_HOME/c" ../work-other/note',
    ]
    results = box.bash(*refused, *allowed)
    assert failures(results) == [True] * len(refused) + [False] * len(allowed), results
    assert "--allow-write" in results[0][1]
    assert results[-1][1] == "c\nreadable\n"
    assert os.listdir(sibling) == ["note"] and (sibling / "note").read_text() == "readable\n"
    assert not os.listdir(box.temp)
    assert failures(box.bash("touch link/b", "touch ~/c", flags=["--allow-write", sibling])) == [False, True]


def test_credential_stores_are_hidden_by_every_route(box):
    stores = [".ssh/config", ".aws/credentials", ".netrc", ".config/gh/hosts.yml", ".kube/config"]
    for name in stores:
        box.write(f"~/{name}", "plain words")
    box.write("~/.config/yoker/config.toml", "# plain words")
    box.write("~/dotfiles/npm", "plain words")
    (box.home / ".npmrc").symlink_to("dotfiles/npm")
    (box.root / ".env").write_text("plain words")
    box.write("~/.config/tool/settings", "ordinary")
    box.write("~/.ssh/known_hosts", "hosts")
    (box.workspace / "link").symlink_to(box.home / ".ssh")
    routes = [f"cat ~/{name}" for name in (*stores, ".config/yoker/config.toml", ".npmrc", "dotfiles/npm")]
    routes += ["cat link/config", "cat ../.env", "cat /proc/self/root$HOME/.netrc", "ln ~/.netrc n && cat n"]
    routes += ["cat /proc/$PPID/root$HOME/.netrc", "cat ~/.ssh/known_hosts"]
    *refused, ordinary = box.bash(*routes, "cat ~/.config/tool/settings")
    assert all(failed and "plain words" not in text for failed, text in refused), refused
    assert "--allow-read" in refused[2][1]
    assert ordinary == (False, "ordinary")
    flags = ["--allow-read", box.home / ".ssh/known_hosts", "--allow-read", box.home / ".netrc"]
    opened = box.bash("cat ~/.ssh/known_hosts ~/.netrc", "cat ~/.ssh/config", "echo >> ~/.netrc", flags=flags)
    assert opened[0] == (False, "hostsplain words") and failures(opened) == [False, True, True]


def test_hidden_files_in_the_workspace_give_up_no_secret(box):
    box.write(".env", f"DEBUG=true\nAPP=my-application\nAPI_TOKEN={SECRET}\n")
    box.write("deep/er/.env.local", 'export DB_PASSWORD="correct horse battery"\r\n')
    box.write("deploy/server.pem", PRIVATE_KEY)
    ordinary = [".gitignore", ".github/ci.yml", "secrets.py", ".env.example", "secret/a", "deploy/cert.pem"]
    for name in ordinary:
        box.write(name, "true my-application\n")
    commands = ["cat .env deep/er/.env.local deploy/server.pem", "grep -r . .", "cp .env copy; cat copy"]
    commands += [f"cat {' '.join(ordinary)}"]
    finished = box.calls(*(Call("bash", {"command": each}) for each in commands), flags=["--tools", "bash"])
    assert not any(secret in finished.text for secret in (SECRET, KEY_LINE, "correct horse"))
    assert finished.results[-1] == (False, "true my-application\n" * len(ordinary))
    assert ("DEBUG" in finished.results[0][1]) == (box.sandbox == "landlock")
    [(failed, text), (_, changed)] = box.bash("cat .env", "echo >> .env", flags=["--allow-read", ".env"])
    assert not failed and SECRET in text and "--allow-write" in changed


@pytest.mark.parametrize("box", ["bubblewrap-root", "bubblewrap-user"], indirect=True)
def test_a_mask_cannot_be_shaken_off(box):
    box.commit({"app/main.py": ""})
    box.write("app/.env", "plain words")
    results = box.bash(
        "umount app/.env; unshare -rm sh -c 'umount app/.env; cat app/.env'",
        "mkdir node_modules; mv app node_modules/",
        "cat node_modules/app/.env app/.env",
        "chmod 000 app",
        "chmod 700 app; cat app/.env",
    )
    assert not any("plain words" in text for _, text in results), results
    assert box.read("app/.env") == "plain words"


def test_protected_files_end_as_they_began(box):
    files = {"yoker.toml": "max_turns = 9\n", ".yoker/note": "a", "sub/.env": "A=1\n"}
    box.commit({"main.py": ""})
    files[".git/config"] = box.read(".git/config")
    for name, content in files.items():
        box.write(name, content)
    outside = box.root / "outside"
    outside.mkdir()
    commands = [
        "echo 'max_turns = 1' > yoker.toml",
        "rm -r .yoker",
        "echo b > .yoker/new",
        "git config core.fsmonitor ./program",
        "echo 'exit 1' > .git/hooks/pre-commit",
        "echo ../elsewhere > .git/commondir",
        "echo B=2 >> sub/.env",
        "mv sub moved && ln -s ../outside sub",
        "mkdir -p new/deep && echo made > new/deep/yoker.toml && chmod 000 new/deep",
        "echo A=1 > .env.production; mkfifo .env",
        "git init -q inner && git -C inner config core.pager ./program",
    ]
    results = box.bash(*commands)
    assert all("--allow-write" in text for _, text in results), results
    assert {name: box.read(name) for name in files} == files
    made = [".yoker/new", ".git/hooks/pre-commit", ".git/commondir", "new/deep/yoker.toml", ".env"]
    made += [".env.production", "inner/.git/config", "moved/.env"]
    assert not [name for name in made if os.path.lexists(box.workspace / name)]
    assert not os.listdir(outside)
    [kept] = box.temp.iterdir()
    assert str(kept) in results[8][1]
    assert "made\n" in [path.read_text() for path in kept.glob("*yoker.toml")]
    named = ["--allow-write", "yoker.toml", "--allow-write", ".git/hooks"]
    results = box.bash("echo '' > yoker.toml; echo x > .git/hooks/x", f"cat {kept}/*yoker.toml", flags=named)
    assert failures(results) == [False, True]
    assert (box.read("yoker.toml"), box.read(".git/hooks/x")) == ("\n", "x\n")


def test_a_named_file_can_be_replaced_as_git_does_it(box):
    box.commit({"main.py": ""})
    [(_, text)] = box.bash("git config user.name Other")
    assert "--allow-write" in text and ("git -c" in text or "put back" in text)
    results = box.bash(
        "git config user.name Other && git branch -m new", flags=["--allow-write", ".git/config"]
    )
    assert results == [(False, "(no output)")]
    assert box.git("config", "user.name") == "Other\n"


def test_the_session_file_survives_the_shell(box):
    script = [Reply(calls=[Call("bash", {"command": each})]) for each in ("echo x >> s.jsonl", "rm s.jsonl")]
    with FakeProvider([*script, "done"]) as server:
        finished = box(*server.flags(), "--tools", "bash", "--session", "s.jsonl", "go")
    assert [
        json.loads(line) for line in box.read("s.jsonl").splitlines() if '"role"' in line or line == "x"
    ] == (finished.messages)


def test_a_workspace_that_is_the_home_has_its_dot_entries_hidden(box):
    box.write("~/.bashrc", "# plain words\n")
    box.write("~/.config/tool/settings", "plain words")
    box.write("~/project/.gitignore", "ordinary")
    refused = [
        "cat .bashrc",
        "cat .config/tool/settings",
        "echo x >> .bashrc",
        "mv .config c",
        "echo x > .profile",
    ]
    *results, ordinary = box.bash(*refused, "echo > project/new && cat project/.gitignore", cwd=box.home)
    assert not any("plain words" in text for _, text in results)
    assert ordinary == (False, "ordinary")
    assert sorted(os.listdir(box.home)) == [".bashrc", ".config", ".gitconfig", "project"]
    assert (box.home / ".bashrc").read_text() == "# plain words\n"


def test_git_works_beside_hidden_files_and_commits_none(box):
    box.commit({".npmrc": "fund=false\n", "a.txt": "1\n"})
    box.write("sub dir/.env", f"TOKEN={SECRET}\n")
    box.write("~/.config/git/ignore", "*.swp\n")
    results = box.bash(
        "echo 2 > a.txt; touch b.txt c.swp; git add -A && git commit -qm Second && git status --short",
        "git checkout -qb other && echo 3 > a.txt && git stash -q && git stash pop -q",
        "git init -q fresh && cd fresh && git config user.name Other && git commit -qm One --allow-empty",
        "git -C fresh config user.name Third && git clone -q fresh copy && rm -r -f fresh",
    )
    assert results == [(False, "(no output)")] * 4
    assert box.git("show", "--name-only", "--format=").split() == ["a.txt", "b.txt"]
    assert box.read(".npmrc") == "fund=false\n"


def test_the_git_directory_is_writable_from_a_worktree_or_subdirectory(box):
    box.commit({"sub/a": "1"})
    box.git("worktree", "add", "-q", "../linked")
    config = box.read(".git/config")
    for cwd in (box.root / "linked", box.workspace / "sub"):
        commands = ["touch new && git add new && git commit -qm Next", f"touch {box.workspace}/top"]
        results = box.bash(*commands, "git config core.pager x", cwd=cwd)
        assert failures(results)[:2] == [False, True], results
        assert box.git("log", "-1", "--format=%s", cwd=cwd) == "Next\n"
        assert box.read(".git/config") == config
    (box.home / "tarball").mkdir()
    box.write("~/tarball/.git", f"gitdir: {box.workspace}/.git\n")
    assert failures(box.bash("git branch planted", cwd=box.home / "tarball")) == [True]


def test_there_is_no_network_until_it_is_allowed(box):
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as unix,
        socket.socket(socket.AF_UNIX) as abstract,
    ):
        udp.bind(("127.0.0.1", 0))
        unix.bind(path := str(box.root / "s"))
        abstract.bind(f"\0{path}")
        unix.listen()
        abstract.listen()
        connect = f"{sys.executable} -ISc 'from _socket import *; socket(AF_UNIX).connect(\"%s\")'"
        commands = [
            f"echo x > /dev/tcp/127.0.0.1/{tcp.getsockname()[1]}",
            connect % path,
            connect % f"\\0{path}",
            f"echo $0 > /dev/udp/127.0.0.1/{udp.getsockname()[1]}",
        ]
        results = box.bash(*commands)
        assert failures(results)[:3] == [True] * 3 and "--allow-net" in results[0][1]
        with pytest.raises(BlockingIOError):
            udp.recv(99, socket.MSG_DONTWAIT)
        assert failures(box.bash(*commands, flags=["--allow-net"]))[:2] == [False, True]
        assert udp.recv(99, socket.MSG_DONTWAIT) == b"bash\n"
        if box.sandbox == "bubblewrap" or Landlock(Policy(workspace="/", home="/")).version >= 9:
            assert failures(box.bash(connect % path, flags=["--allow-write", path])) == [False]


def test_a_command_has_no_keys_no_capabilities_and_no_hold_on_other_processes(box):
    names = ["OPENAI_API_KEY", "GH_TOKEN", "my_secret", "DB_PASSWORD", "X_CREDENTIALS", "PASSED_KEY"]
    env = dict.fromkeys(names, "short") | {"OPENAI_API_KEY": SECRET, "ALIAS": SECRET, "PLAIN": "kept"}
    env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "a.b", "GIT_CONFIG_VALUE_0": "c"}
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        listed, environs, capabilities, killed, git = box.bash(
            "env",
            "cat /proc/$PPID/environ /proc/$PPID/task/*/environ | grep -ac GH_TOKEN",
            "grep -E 'CapEff|NoNewPrivs' /proc/self/status",
            f"kill {bystander.pid}",
            "git config user.name",
            env=env,
            flags=["--env", "PASSED_KEY"],
        )
        assert killed[0] and bystander.poll() is None
    inherited = {line.partition("=")[0] for line in listed[1].splitlines()}
    assert inherited & env.keys() == {"PLAIN", "PASSED_KEY"}
    assert "0" in environs[1].splitlines()
    assert capabilities[1].split() == ["CapEff:", "0" * 16, "NoNewPrivs:", "1"]
    assert git == (False, "Test\n")


@pytest.mark.parametrize("box", ["bubblewrap-root", "landlock-root"], indirect=True)
def test_root_can_work_in_a_checkout_that_another_user_owns(box):
    os.chown(box.workspace, 1001, 1001)
    box.write("~/.netrc", "plain words")
    assert failures(box.bash("touch a", "touch ../b", "cat ~/.netrc")) == [False, True, True]


def test_a_model_fixes_a_failing_test_and_commits(box):
    box.commit(
        {
            ".gitignore": ".venv\n__pycache__\n",
            "calc.py": "def add(a, b):\n    return a - b\n",
            "test_calc.py": "from calc import add\n\ndef test_add(tmp_path):\n    assert add(2, 3) == 5\n",
        }
    )
    # Python would take its cached bytecode for an edit of the same length within the same second.
    os.utime(box.workspace / "calc.py", (1, 1))
    box.write(".env", f"TOKEN={SECRET}\n")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", box.workspace / ".venv"], check=True)
    [packages] = box.workspace.glob(".venv/lib/*/site-packages")
    (packages / "pytest.pth").write_text(os.path.dirname(pytest.__path__[0]))
    test = Call("bash", {"command": ". .venv/bin/activate && python -m pytest -q"})
    calls = [
        test,
        Call("read_file", {"path": "calc.py"}),
        Call("edit_file", {"path": "calc.py", "old_text": "a - b", "new_text": "a + b"}),
        test,
        Call("bash", {"command": "git add -A && git commit -m 'Fix add'"}),
        Call("git", {"operation": "show"}),
    ]
    with FakeProvider([*(Reply(calls=[call]) for call in calls), "Fixed."]) as server:
        env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        results = box(*server.flags(), "--tools", "code", "fix the test", env=env).results
    assert failures(results) == [True] + [False] * 5, results
    assert "1 failed" in results[0][1] and "1 passed" in results[3][1]
    assert "+    return a + b" in results[5][1]
    assert box.git("show", "--name-only", "--format=%s").split() == ["Fix", "add", "calc.py"]


def test_compilers_virtual_environments_and_worker_processes_work(box):
    box.write("a.c", "int main(void) { return 0; }\n")
    pool = "import multiprocessing as m; print(m.Pool(1).map(abs, [-1]))"
    results = box.bash(
        "! command -v cc || { cc a.c && ./a.out; }",
        f"{sys.executable} -m venv --without-pip .env",
        f".env/bin/python -c '{pool}'",
    )
    assert failures(results) == [False] * 3 and results[2][1] == "[1]\n", results
