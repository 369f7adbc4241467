"""The `git` tool reads, and does nothing else."""

import os
import shlex

import pytest

from tests.fakes import Call

HIDDEN = "plain hidden words"


def git(box, *commands, **options):
    calls = [Call("git", {"operation": words[0], "args": words[1:]}) for words in map(shlex.split, commands)]
    return dict(zip(commands, box.calls(*calls, **options).results, strict=True))


def disk(folder):
    return {
        path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()
    }


@pytest.fixture
def repo(auto):
    hidden = dict.fromkeys(
        [".env", "sub/.ENV.local", ".ssh/config", "sub/tls.pem"], f"PRIVATE KEY {HIDDEN}\n"
    )
    auto.commit({"top.txt": "top words\n", "sub/a.py": "one\n", ".env.example": "EXAMPLE=1\n"} | hidden)
    auto.git("tag", "-am", "First", "v1")
    auto.commit({"sub/a.py": "one\ntwo\n", "sub/é b.txt": "accent\n"}, "Second")
    auto.write("sub/a.py", "one\ntwo\nthree\n")
    return auto


def test_ordinary_use(repo):
    repo.git("remote", "add", "origin", "../nowhere")
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD~")
    repo.git("branch", "-u", "origin/main")
    repo.git("pack-refs", "--all")
    commands = [
        *(
            "status",
            "status -sb",
            "status --porcelain=v2 sub",
            "diff",
            "diff --stat HEAD~1",
            "diff v1..main -U0",
        ),
        *("diff --cached v1 -- sub", "diff @{u}...HEAD --name-status", "diff v1:sub/a.py HEAD:sub/a.py"),
        *("diff -- '*.py' ':!top.txt'", "diff v1 -w sub/a.py", "log", "log -n 1 --oneline", "log -1 -p"),
        *("log --graph --all --decorate --format='%h %an %s'", "log --author Test --since=2001-01-01"),
        *("log --grep Second -i", "log -S two --oneline", "log --follow -p sub/a.py", "log -L 1,1:sub/a.py"),
        *("log -g --oneline", "show", "show HEAD:sub/a.py", "show :top.txt", "show v1:.env.example"),
        *("show HEAD:sub", "show v1 -- .env.example", "show --stat :/Second", "branch", "branch -avv"),
        *("branch --show-current", "branch --contains v1", "branch --list 'm*'", "blame sub/a.py"),
        *("blame -L 1,1 v1 -- sub/a.py", "diff --color=auto"),
    ]
    for command, result in git(repo, *commands).items():
        expected = repo.git("-c", "core.quotepath=false", *shlex.split(command))
        if command == "blame sub/a.py":  # The uncommitted line has the time of the call.
            result, expected = (result[0], result[1].split("00000000")[0]), expected.split("00000000")[0]
        assert result == (False, expected), command


def test_no_route_shows_a_hidden_file(repo):
    blob, tree = repo.git("rev-parse", "HEAD:.env", "HEAD:.ssh").split()
    repo.git("tag", "blob", blob)
    repo.git("mv", ".env", "renamed.txt")
    repo.commit({"renamed.txt": "cleaned\n", ".gitattributes": "* diff\n", "sub/.ENV.local": f"{HIDDEN} 2\n"})
    repo.write(".ssh/config", f"{HIDDEN} \n")
    (repo.workspace / "link").symlink_to(".ssh")
    refused = [
        *(
            "show v1:.env",
            "show v1:./.env",
            "show v1:./sub/../.env",
            "show :.ssh/config",
            "show :0:.ssh/config",
        ),
        *(f"show {blob}", f"show {blob[:8]}", "show blob", f"show {tree}:config", "show v1:sub/tls.pem"),
        *(f"diff {blob} v1:top.txt", "diff v1:top.txt..v1:.env", "diff v1:.ssh v1:sub", "blame .ssh/config"),
        *("blame v1 -- .env", "blame link/config", "log -L1,1:.ssh/config", "diff --text", "diff -a"),
        *("diff --binary", "status -v", "log -p -- .env", "log -p -- ':(top).env'"),
    ]
    shown = ["log -p --all", "show v1", "diff", "diff v1 -R", "diff --check", "log -p --word-diff -- '*'"]
    shown += ["log -p -M1% --follow renamed.txt", "diff 4b825dc642cb6eb9a060e54bf8d69288fbee4904"]
    guesses = ["log --oneline -S 'plain hid'", "log --oneline -G plain.hid", "diff --stat -S 'KEY plain'"]
    results = git(repo, *refused, *shown, *guesses)
    assert not [command for command, (_, text) in results.items() if "hidden words" in text]
    assert [command for command, (failed, _) in results.items() if failed] == refused
    assert {results[command][1] for command in guesses} == {"(no output)"}
    assert "--allow-read .env" in results["show v1:.env"][1]
    assert "EXAMPLE=1" in results["show v1"][1]
    opened = git(repo, "show v1:.env", "show v1", flags=["--allow-read", ".env"])
    assert [text.count(HIDDEN) for _, text in opened.values()] == [1, 1]


def test_history_does_not_follow_a_rename_into_a_hidden_file(auto):
    lines = "".join(f"line {number}\n" for number in range(20))
    auto.commit({".env": f"{HIDDEN}\n{lines}"})
    auto.git("mv", ".env", "notes")
    auto.commit({"notes": f"cleaned\n{lines}"})
    commands = ["log -L1,3:notes", "log -L1,3:notes --graph --no-prefix", "log -p --follow notes", "show"]
    assert not [text for _, text in git(auto, *commands, "blame notes").values() if HIDDEN in text]


def test_a_merge_shows_neither_hidden_nor_outside_files(auto):
    names = ["sub/.env", "top.txt", "sub/a"]
    auto.commit(dict.fromkeys(names, "base\n"))
    auto.git("checkout", "-qb", "side")
    auto.commit(dict.fromkeys(names, "side\n"))
    auto.git("checkout", "-q", "main")
    auto.commit(dict.fromkeys(names, "main\n"))
    auto.git("merge", "-q", "--no-commit", "-s", "ours", "side")
    auto.commit(dict(zip(names, [HIDDEN, HIDDEN, "merged\n"], strict=True)))
    for _, text in git(auto, "show", "show -m", "log -p -c", cwd=auto.workspace / "sub").values():
        assert "+merged" in text and HIDDEN not in text


def test_nothing_is_written_or_read_outside(repo):
    (repo.root / "outside").write_text("outside words\n")
    os.utime(repo.workspace / "top.txt", (1, 1))
    refused = [
        *("diff --output=made", "log --output made", "diff --out=made", "diff --no-index ../outside top.txt"),
        *("diff ../outside top.txt", "diff -- ../outside top.txt", "diff -O../outside", "blame ../outside"),
        *(
            "blame --contents ../outside top.txt",
            "blame -S ../outside top.txt",
            "branch new",
            "branch -D main",
        ),
        *(
            "blame --ignore-revs-file=../outside top.txt",
            "branch -m main other",
            "branch -u v1",
            "commit -am x",
        ),
        *("branch --edit-description", "diff --ext-diff", "show --textconv", "log --show-signature"),
    ]
    before = disk(repo.root)
    results = git(repo, *refused, "status", "diff", "branch --merged main new")
    assert [command for command, (failed, _) in results.items() if failed] == refused
    assert not [text for _, text in results.values() if "outside words" in text]
    assert disk(repo.root) == before


def test_no_program_or_file_that_the_repository_names_is_used(repo):
    program = repo.write("~/program", f"#!/bin/sh\n/bin/touch {repo.root}/ran\n")
    program.chmod(0o755)
    outside = repo.write("~/outside", "outside words <test@example.invalid>\n")
    repo.git("init", "-q", "inner")
    repo.write("inner/f", "1")
    repo.git("-C", "inner", "add", "f")
    repo.git("-C", "inner", "commit", "-qm", "Inner")
    repo.commit({".gitmodules": '[submodule "inner"]\npath = inner\nurl = ./inner\nignore = none\n'})
    signed = repo.git("cat-file", "commit", "HEAD").replace(
        "\n\n", "\ngpgsig -----BEGIN PGP SIGNATURE-----\n\n", 1
    )
    signed = repo.git("hash-object", "-wt", "commit", repo.write("~/commit", signed)).strip()
    repo.git("update-ref", "HEAD", signed)
    lost = repo.git("rev-parse", "v1:top.txt").strip()
    (repo.workspace / ".git/objects" / lost[:2] / lost[2:]).unlink()
    programs = ["core.fsmonitor", "core.pager", "pager.log", "diff.external", "diff.x.textconv"]
    programs += ["diff.x.command", "filter.x.clean", "filter.x.process", "gpg.program"]
    programs += ["remote.origin.uploadpack"]
    settings = dict.fromkeys(programs, program) | {"remote.origin.url": ".", "remote.origin.promisor": "true"}
    settings |= dict.fromkeys(["mailmap.file", "blame.ignoreRevsFile", "diff.orderFile"], outside)
    settings |= {"log.showSignature": "true", "diff.submodule": "diff", "core.worktree": repo.home}
    for folder in (".", "inner"):
        repo.write(f"{folder}/.gitattributes", "* diff=x filter=x\n")
        repo.write(f"{folder}/.git/hooks/post-index-change", program.read_text()).chmod(0o755)
        for key, value in settings.items():
            repo.git("config", "-f", f"{folder}/.git/config", key, str(value), cwd=repo.workspace)
    repo.write("inner/f", "2")
    repo.write("sub/a.py", "changed\n")
    working = ["status", "diff", "log", "show", "blame sub/a.py"]
    results = git(repo, *working, "log -1 --format=%G?", "show v1:top.txt")
    assert not (repo.root / "ran").exists()
    assert not [results[command] for command in working if results[command][0]]
    assert "+changed" in results["diff"][1]
    assert not [text for _, text in results.values() if "outside" in text]


def test_a_subdirectory_shows_only_itself(repo):
    repo.git("mv", "top.txt", "sub/moved.txt")
    repo.commit({"sub/moved.txt": "top words\n", "other.txt": "other words\n"})
    repo.write("other.txt", "more other words\n")
    refused = ["show HEAD:other.txt", "diff -- ..", "diff -- :/", "blame ../other.txt", "show HEAD:"]
    shown = ["status", "diff", "log -p", "show", "log -p -- ':!a.py'", "log -p --follow moved.txt"]
    results = git(repo, *refused, *shown, "show HEAD:./a.py", cwd=repo.workspace / "sub")
    assert [command for command, (failed, _) in results.items() if failed] == refused
    assert not [command for command in shown if "other" in results[command][1]]
    assert "+three" in results["log -p"][1]
    widened = git(repo, "diff", cwd=repo.workspace / "sub", flags=["--allow-read", ".."])
    assert "+more other words" in widened["diff"][1]


def test_worktrees_work_and_a_planted_pointer_does_not(repo):
    repo.git("worktree", "add", "-q", "../linked")
    (repo.root / "linked/top.txt").write_text("edited\n")
    results = git(repo, "status -sb", "log -1 --format=%s", cwd=repo.root / "linked")
    assert list(results.values()) == [(False, "## linked\n M top.txt\n"), (False, "Second\n")]
    repo.write("~/tarball/.git", f"gitdir: {repo.workspace}/.git\n")
    [(failed, text)] = git(repo, "show", cwd=repo.home / "tarball").values()
    assert failed and "--allow-read" in text


def test_a_home_that_is_a_repository_keeps_its_dot_files(auto):
    auto.commit({".bashrc": HIDDEN, ".config/a/b": HIDDEN, "notes/.gitignore": "ordinary"})
    [(_, text)] = git(auto, "show", env={"HOME": str(auto.workspace)}).values()
    assert "ordinary" in text and HIDDEN not in text


def test_errors_and_long_output(auto):
    assert "not in a git repository" in git(auto, "status")["status"][1]
    auto.commit({"big": "line\n" * 200_000})
    results = git(auto, "show", "show nonsense", "log -n", "blame", "diff --quiet HEAD")
    assert results["show"][1].endswith("or --stat.]") and results["show"][1].count("\n") < 2000
    assert [failed for failed, _ in results.values()] == [False, True, True, True, False]
