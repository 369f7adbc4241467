"""Groups, aliases, `yoker tools`, and what the schemas cost."""

import json

import pytest

from tests.fakes import Call
from tests.tools.turns import errors, write

READONLY = ["read_file", "exists", "list_files", "search", "git"]
FILES = [*READONLY, "write_file", "edit_file", "mkdir"]


@pytest.mark.parametrize(
    ("words", "granted"),
    [
        (None, READONLY),
        ("files", FILES),
        ("code", [*FILES, "bash"]),
        ("none", []),
        ("-git", READONLY[:-1]),
        ("files,-write,-Edit", [*READONLY, "mkdir"]),
        ("memory, web,-websearch", ["web_fetch", "remember", "recall", "list_memories", "forget"]),
        ("Read,yoker:LIST,grep,glob,existence,update,WebFetch", [*READONLY[:-1], "edit_file", "web_fetch"]),
    ],
)
def test_groups_and_aliases(yoker, server, words, granted):
    server.script = ["done"]
    yoker(*server.flags(), "--sandbox", "off", *([f"--tools={words}"] if words else []), "go")
    assert server.requests[0].tool_names == granted


def test_all_is_what_can_run_here(yoker, server):
    server.script = ["done"]
    yoker(*server.flags(), "--tools", "all", "go")
    available = [row["name"] for row in yoker("tools").lines if row["available"]]
    assert server.requests[0].tool_names == available
    assert "web_fetch" in available
    assert "web_search" not in available


def test_a_wrong_name_and_a_tool_that_is_not_granted(yoker, server):
    assert "did you mean write_file?" in yoker(*server.flags(), "--tools", "writefile", "go", code=2).stderr
    run = yoker.calls(write("a.txt"))
    assert "--tools files" in errors(run)[0]
    assert "--tools files" in run.stderr
    assert not (yoker.workspace / "a.txt").exists()


def test_the_list_has_schemas_problems_and_plugins(yoker):
    yoker.write(
        "mine.py", 'print("noise")\ndef double(n: int) -> int:\n    """Double it."""\n    return 2 * n\n'
    )
    rows = {row["name"]: row for row in yoker("tools", "--tools", "files", "--with", "mine.py").lines}
    assert [name for name, row in rows.items() if row["granted"]] == [*FILES, "mine:double"]
    assert rows["edit_file"]["parameters"]["required"] == ["path", "old_text", "new_text"]
    assert rows["mine:double"]["parameters"]["properties"] == {"n": {"type": "integer"}}
    assert "[web_search]" in rows["web_search"]["problem"]


@pytest.mark.parametrize(("tools", "most"), [("readonly", 3000), ("code", 5000)])
def test_the_prompt_and_the_schemas_are_small(yoker, server, tools, most):
    server.script = ["done"]
    yoker(*server.flags(), "--sandbox", "off", "--tools", tools, "go")
    [request] = server.requests
    assert len(request.system + json.dumps(request.body["tools"], separators=(",", ":"))) < most


def test_a_built_in_name_does_not_hide_a_namespace(yoker):
    yoker.write("git.py", 'def push():\n    "Push."\n')
    run = yoker.calls(Call("git__push"), flags=["--with", "./git.py", "--ask", "git"], code=5)
    assert run.of("approval_required")[0]["calls"][0]["name"] == "git__push"
    yoker.write("kit.py", 'def write():\n    "Write."\n')
    yoker.calls(Call("kit__write"), flags=["--with", "./kit.py", "--ask", "write"], code=5)
