"""The rules for paths, through whole turns: each refusal beside the work that must pass."""

import os

from tests.fakes import Call
from tests.tools.turns import edit, errors, listing, read, search, texts, write

FILES = ["--tools", "files"]
PEM = "-----BEGIN PRIVATE KEY-----\nhush\n-----END PRIVATE KEY-----\n"
HIDDEN = [
    *(".env", ".env.local", "app/.env.production", ".ENV", ".ssh/config", ".aws/credentials", ".gnupg/ring"),
    *(".kube/config", ".netrc", ".npmrc", ".pypirc", ".git-credentials", "deploy/id_rsa", "id_ed25519"),
    *("tls/server.pem", "tls/server.key", "store.p12"),
]
ORDINARY = [
    *(".gitignore", ".github/workflows/ci.yml", "secrets.py", ".env.example", ".env.sample", ".env.template"),
    *("secret/notes.txt", "id_rsa.pub", "tls/chain.pem", "environment.py", "keys.md"),
]


def test_reading_stops_at_the_workspace(yoker):
    root = yoker.workspace.parent
    (root / "work-other").mkdir()
    (root / "work-other/a.txt").write_text("hush")
    (yoker.workspace / "out").symlink_to(root / "work-other")
    (yoker.workspace / "out.txt").symlink_to(root / "work-other/a.txt")
    yoker.write("~/a.txt", "hush")
    paths = ["../work-other/a.txt", root / "work-other/a.txt", "out/a.txt", "out.txt", "~/a.txt"]
    paths += ["/proc/self/environ", f"/proc/self/root{root}/work-other/a.txt", "/proc/self/cwd/../home/a.txt"]
    others = [listing(path=".."), search("hush", path="out"), Call("exists", {"path": "../work-other"})]
    run = yoker.calls(*map(read, paths), *others)
    assert all("outside the working directory" in text and "--allow-read" in text for text in errors(run))
    assert texts(yoker.calls(search("hush"), listing())) == ["No matches.", "out.txt\nout/"]

    widened = yoker.calls(*map(read, paths[:4]), write("out/b.txt"), flags=[*FILES, "--allow-read", "out"])
    assert widened.results[:4] == [(False, "1\thush")] * 4
    assert "--allow-write" in widened.results[4][1]
    assert not (root / "work-other/b.txt").exists()


def test_every_spelling_of_an_inside_path_is_read(yoker):
    yoker.write("src/a.txt", "fine")
    (yoker.workspace / "link").symlink_to("src")
    paths = [
        "src/a.txt",
        "./src/../src/a.txt",
        yoker.workspace / "src/a.txt",
        "link/a.txt",
        "../work/src/a.txt",
    ]
    assert texts(yoker.calls(*map(read, paths))) == ["1\tfine"] * 5


def test_a_loaded_skill_can_be_read_and_not_changed(yoker):
    yoker.write("~/skills/pdf/SKILL.md", "---\nname: pdf\ndescription: PDFs\n---\nSee notes.md")
    notes, hidden = (yoker.write(f"~/skills/pdf/{name}", "fine") for name in ("notes.md", ".env"))
    calls = [read(notes), read(hidden), edit(notes, "fine", "x")]
    first, *refused = yoker.calls(*calls, flags=[*FILES, "--skills", yoker.home / "skills"]).results
    assert first == (False, "1\tfine")
    assert [failed for failed, _ in refused] == [True, True]


def test_a_symlink_loop_is_no_way_out(yoker):
    yoker.write("~/a.txt", "hush")
    (yoker.workspace / "loop").symlink_to("loop")
    (yoker.workspace / "out").symlink_to(yoker.home)
    run = yoker.calls(read("loop/../out/a.txt"), write("loop/../out/b.txt"), flags=FILES)
    assert len(errors(run)) == 2
    assert "hush" not in run.text
    assert not (yoker.home / "b.txt").exists()


def test_writing_stops_at_the_workspace(yoker):
    kept = yoker.write("~/kept.txt", "old")
    (yoker.workspace / "out").symlink_to(yoker.home)
    (yoker.workspace / "dangling").symlink_to(yoker.home / "made.txt")
    calls = [write("../work2/a"), write("out/a"), write("dangling"), edit("out/kept.txt", "old", "new")]
    run = yoker.calls(*calls, Call("mkdir", {"path": "out/d"}), flags=FILES)
    assert all("--allow-write" in text for text in errors(run))
    assert os.listdir(yoker.home) == ["kept.txt"]
    assert kept.read_text() == "old"

    assert len(texts(yoker.calls(*calls[1:], flags=[*FILES, "--allow-write", yoker.home]))) == 3
    assert kept.read_text() == (yoker.home / "made.txt").read_text() == "new"


def test_a_hard_link_does_not_carry_a_change_outside(yoker):
    outside = yoker.write("~/a.txt", "old")
    os.link(outside, yoker.workspace / "a.txt")
    texts(yoker.calls(edit("a.txt", "old", "new"), flags=FILES))
    assert (outside.read_text(), (yoker.workspace / "a.txt").read_text()) == ("old", "new")


def test_hidden_files_are_hidden_from_every_tool(yoker):
    for name in HIDDEN:
        yoker.write(name, PEM)
    (yoker.workspace / "innocent.txt").symlink_to(".env")
    calls = [*map(read, HIDDEN), read("innocent.txt"), search("hush", path=".env"), listing(path=".ssh")]
    calls += [edit(".env", "hush", "x"), write(".env.new"), write(".ssh/authorized_keys")]
    assert all(
        "is hidden" in text and "--allow-" in text for text in errors(yoker.calls(*calls, flags=FILES))
    )

    assert "No file matches" in errors(yoker.calls(search("hush", include=".env*")))[0]
    run = yoker.calls(search("hush"), listing(max_depth=9))
    assert texts(run) == ["No matches.", "app/\ndeploy/\ninnocent.txt\ntls/"]


def test_ordinary_files_are_not_hidden(yoker):
    yoker.workspace = yoker.workspace / "secret/.aws/project"
    for name in ORDINARY:
        yoker.write(name, "# plain\n")
    *lines, found = texts(yoker.calls(*map(read, ORDINARY), search("plain")))
    assert lines == ["1\t# plain"] * len(ORDINARY)
    assert found.splitlines() == [f"{name}:1:# plain" for name in sorted(ORDINARY)]
    assert len(texts(yoker.calls(*(edit(name, "plain", "new") for name in ORDINARY), flags=FILES))) == 11


def test_only_naming_a_hidden_path_opens_it(yoker):
    for name in (".env", ".env.local", ".ssh/config", ".ssh/id_rsa", ".ssh/other"):
        yoker.write(name, "hush")
    flags = [*FILES, "--allow-read", ".", "--allow-read", ".env", "--allow-read", ".ssh/config"]
    calls = [read(".env"), search("hush"), read(".env.local"), read(".ssh/other"), edit(".env", "hush", "x")]
    results = yoker.calls(*calls, flags=flags).results
    assert results[:2] == [(False, "1\thush"), (False, ".env:1:hush\n.ssh/config:1:hush")]
    assert [failed for failed, _ in results[2:]] == [True] * 3


def test_dot_entries_of_the_home_are_hidden_when_the_workspace_holds_it(yoker):
    for name in (".bashrc", ".config/app/settings", "project/.gitignore"):
        yoker.write(f"~/{name}", "# here")
    for cwd, prefix in ((yoker.home, ""), (yoker.home.parent, "home/")):
        calls = [read("~/.bashrc"), read("~/.config/app/settings"), write("~/.profile"), search("here")]
        *refused, found = yoker.calls(*calls, flags=FILES, cwd=cwd).results
        assert all(failed and "is hidden" in text for failed, text in refused)
        assert found == (False, f"{prefix}project/.gitignore:1:# here")


def test_credential_stores_and_our_own_keys_stay_hidden_in_a_widened_home(yoker):
    stores = ["~/.config/yoker/config.toml", "~/.config/gh/hosts.yml", "~/.docker/config.json"]
    for name in (*stores, "~/.vimrc"):
        yoker.write(name, "# here")
    run = yoker.calls(*map(read, stores), search("here", path="~"), flags=["--allow-read", yoker.home])
    assert all(failed and "is hidden" in text for failed, text in run.results[:3])
    assert run.results[3] == (False, f"{yoker.home}/.vimrc:1:# here")


def test_protected_files_can_be_read_and_not_changed(yoker):
    yoker.write("yoker.toml", "# mine")
    yoker.write(".git/config", "# mine")
    yoker.write("extra.toml", "")
    (yoker.workspace / "alias").symlink_to("yoker.toml")
    names = [
        "yoker.toml",
        "alias",
        "sub/yoker.toml",
        ".yoker/tools/a.py",
        ".git/config",
        ".git/hooks/pre-push",
    ]
    names += [".git/HEAD", "sub/.git", ".GIT/config", "s.jsonl", "extra.toml", "~/.local/state/yoker/trust/a"]
    names += ["~/.config/yoker/tools/a.py"]
    flags = [*FILES, "--session", "s.jsonl", "--config", "extra.toml", "--allow-write", yoker.home]
    calls = [*(write(name, overwrite=True) for name in names), Call("mkdir", {"path": ".yoker"})]
    refusals = errors(yoker.calls(*calls, flags=flags))
    assert all("protected" in text and "--allow-write" in text for text in refusals), refusals
    assert len(refusals) == len(calls)

    calls = [read("yoker.toml"), read(".git/config"), search("mine"), edit("yoker.toml", "mine", "ours")]
    first, second, third, _ = yoker.calls(*calls, flags=[*FILES, "--allow-write", "yoker.toml"]).results
    assert (first, third) == ((False, "1\t# mine"), (False, "yoker.toml:1:# mine"))
    assert second[0] and "git tool" in second[1]
    assert (yoker.workspace / "yoker.toml").read_text() == "# ours"


def test_a_path_that_cannot_exist_is_an_error_result(yoker):
    calls = [read("a\0b"), read("x" * 5000), write("y" * 300), read("a/" * 3000)]
    assert len(errors(yoker.calls(*calls, flags=FILES))) == 4
    assert os.listdir(yoker.workspace) == []
