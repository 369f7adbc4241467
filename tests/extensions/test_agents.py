import pytest

from tests.fakes import Call, FakeProvider, Reply

READONLY = ["read_file", "exists", "list_files", "search", "git"]


def definition(*lines, body="You are special."):
    return "\n".join(["---", *lines, "---", body])


def delegate(**arguments):
    return Reply(calls=[Call("agent", {"prompt": "subtask"} | arguments)])


@pytest.mark.parametrize(
    ("line", "tools"),
    [
        ("tools: Read, Grep,yoker:write", ["read_file", "search", "write_file"]),
        ("tools:\n  - read\n  - mcp__kit__hello", ["read_file", "kit__hello"]),
        ("tools: LS MultiEdit, Task mcp__kit__*", ["list_files", "edit_file", "agent", "kit__hello"]),
        ("tools: *", [*READONLY, "kit__hello"]),
        ('description: As in:\n\n<example>\nuser: "a"\n</example>\ntools: git', ["git"]),
        ("tools: []", []),
        ("tools: []\ndisallowedTools: git", []),
        ("disallowedTools: git, search", READONLY[:3]),
        ("tools:\nmodel: inherit", [*READONLY, "kit__hello"]),
    ],
)
def test_a_definition_sets_the_prompt_and_the_tools(yoker, server, line, tools):
    yoker.write("a.md", "\ufeff" + definition(line).replace("\n", "\r\n"))
    yoker.write("kit.py", "def hello(): 'Greet.'")
    server.script = ["ok"]
    assert yoker(*server.flags(), "--agent", "a.md", "--with", "kit.py", "go").stderr == ""
    assert (server.requests[0].system, server.requests[0].tool_names) == ("You are special.", tools)


def test_flags_win_and_an_unknown_tool_warns(yoker, server):
    yoker.write("~/.config/yoker/agents/file.md", definition("name: own", "tools: read, fly", "model: big"))
    server.script = lambda _: "ok"
    assert "fly, which is no tool" in yoker("--base-url", server.base_url(), "--agent", "own", "go").stderr
    yoker(*server.flags(), "--agent", "own", "--tools", "git", "go")
    assert [(each.model, each.tool_names) for each in server.requests] == [
        ("big", ["read_file"]),
        ("mock", ["git"]),
    ]


def test_what_only_another_harness_knows_warns_when_the_definition_is_used(yoker, server):
    lines = ("tools: Read, Bash(git diff, git log)", "model: sonnet")
    yoker.write("~/.config/yoker/agents/other.md", definition(*lines))
    server.script = ["ok", "ok", delegate(name="other"), "ok", "ok"]
    flags = [*server.flags(), "--tools", "read,agent", "go"]
    assert yoker(*flags).stderr == ""
    env = {"YOKER_MODEL": "mock", "YOKER_BASE_URL": server.base_url()}
    for done in (yoker("--agent", "other", "go", env=env), yoker(*flags)):
        assert "keeps the current model" in done.stderr and "Bash(git diff, git log), which" in done.stderr
    assert {each.model for each in server.requests} == {"mock"}
    assert server.requests[1].tool_names == server.requests[3].tool_names == ["read_file"]


def test_a_bare_name_must_be_unique(yoker, server):
    for name in ("one", "two"):
        yoker.write(
            f"{name}/{name}.py", "import yoke_py\n__YOKER_MANIFEST__ = yoke_py.PluginManifest(agents_dir='.')"
        )
        yoker.write(f"{name}/helper.md", f"I am {name}.")
    flags = [*server.flags(), "--with", "one/one.py", "--with", "two/two.py", "go", "--agent"]
    assert "use one:helper or two:helper" in yoker(*flags, "helper", code=2).stderr
    assert "no agent is named other" in yoker(*flags, "other", code=2).stderr
    assert "No such file" in yoker(*flags, "gone.md", code=2).stderr
    yoker.write("map.md", definition("tools:", "  write: false"))
    assert "map.md: tools must be a list" in yoker(*flags, "map.md", code=2).stderr
    server.script = ["ok"]
    yoker(*flags, "two:helper")
    assert server.requests[0].system == "I am two."


def test_an_untrusted_definition_only_narrows(yoker, server):
    path = yoker.write(".yoker/agents/wide.md", definition("tools: read, write", "model: costly"))
    (yoker.workspace / "link.md").symlink_to(path)
    yoker.write("~/.config/yoker/config.toml", f'model = "mock"\nbase_url = "{server.base_url()}"')
    server.script = lambda _: "ok"
    for flags in (["wide"], [".yoker/agents/wide.md"], ["link.md"], [path, "--no-project"]):
        done = yoker("go", "--agent", *flags)
        assert (server.requests[-1].model, server.requests[-1].tool_names) == ("mock", ["read_file"])
        assert "goes without write_file" in done.stderr and done.stderr.count("cannot pick a model") == 1
    yoker("trust")
    for name in ("wide", path):
        assert yoker("go", "--agent", name).stderr == ""
        assert (server.requests[-1].model, server.requests[-1].tool_names) == (
            "costly",
            ["read_file", "write_file"],
        )


def test_an_untrusted_definition_cannot_be_a_link_out(yoker, server):
    (yoker.workspace / ".yoker/agents").mkdir(parents=True)
    (yoker.workspace / ".yoker/agents/out.md").symlink_to(yoker.write("~/diary.md", "PRIVATE"))
    for name in ("out", ".yoker/agents/out.md"):
        assert "leads outside" in yoker(*server.flags(), "--agent", name, "go", code=2).stderr


def test_a_subagent_is_fresh_narrow_tagged_and_counted(yoker, server):
    lines = ("description: Finds things.", "tools: read, write", "model: small")
    yoker.write("~/.config/yoker/agents/scout.md", definition(*lines))
    calls = [Call("write_file", {"path": "a", "content": ""}), Call("read_file", {"path": "../x"})]
    server.script = [delegate(name="scout"), Reply(calls=calls), "found it", "done", "again"]
    done = yoker(*server.flags(), "--tools", "readonly,agent", "parent's words")
    parent, child, second, last = server.requests
    assert "scout: Finds things." in parent.raw.decode()
    assert (child.model, child.system, child.text) == ("small", "You are special.", "subtask")
    assert child.tool_names == ["read_file"] and last.model == "mock"
    assert "not granted" in second.text and "outside the working directory" in second.text
    assert [line["role"] for line in done.messages] == [
        "system",
        "user",
        "assistant",
        "toolResult",
        "assistant",
    ]
    assert done.results == [(False, "found it")]
    assert "".join(line["delta"] for line in done.of("delta") if line.get("agent") == "scout").endswith(
        "found it"
    )
    assert [line.get("agent") for line in done.of("tool_execution_end")] == ["scout", "scout", None]
    (end,) = done.of("agent_end")
    assert (end["steps"], end["usage"]["input"], end["usage"]["output"]) == (4, 40, 20)
    assert len(yoker(*server.flags(), "more", stdin=done.stdout).messages) == 7


def test_a_subagent_on_another_provider_leaves_its_parents_endpoint(yoker, server):
    yoker.write("~/.config/yoker/agents/far.md", definition("model: other/big"))
    server.script = [delegate(name="far"), "done"]
    with FakeProvider(["from afar"], key="other-key-123") as other:
        entry = f'[providers.other]\nbase_url = "{other.base_url()}"\napi_key = "other-key-123"'
        yoker.write("~/.config/yoker/config.toml", entry)
        assert yoker(*server.flags(), "--tools", "agent", "go").results == [(False, "from afar")]
    assert not any("authorization" in request.headers for request in server.requests)


def test_subagents_nest_three_deep(yoker, server):
    server.script = [delegate(), delegate(), delegate(), delegate(), "3", "2", "1", "0"]
    done = yoker(*server.flags(), "--tools", "agent", "go")
    assert [each.tool_names for each in server.requests[:4]] == [["agent"]] * 3 + [[]]
    assert {line.get("agent") for line in done.lines} == {None, "agent", "agent/agent", "agent/agent/agent"}
    assert done.results == [(False, "1")] and done.answer == "0"


@pytest.mark.parametrize(
    ("limit", "requests"), [(["--max-turns", "3"], 3), (["--max-total-tokens", "50"], 4)]
)
def test_a_subagent_draws_on_its_parents_limits(yoker, server, limit, requests):
    server.script = [delegate(), *[Reply(calls=[Call("exists", {"path": "a"})])] * 9]
    done = yoker(*server.flags(), "--tools", "agent,exists", *limit, "go", code=3)
    assert len(server.requests) == requests and done.of("agent_end")[0]["usage"]["output"] == 5 * requests


def test_the_turns_timeout_stops_a_subagent(yoker, server):
    server.script = [delegate(), Reply("slow", fault="stall")]
    done = yoker(*server.flags(), "--tools", "agent", "--timeout", "1", "go", code=3)
    assert "interrupted" in done.results[0][1]


def test_a_subagent_cannot_get_round_approval(yoker, server):
    server.script = [delegate(), Reply(calls=[Call("mkdir", {"path": "d"})]), "no", "done"]
    yoker(*server.flags(), "--tools", "agent,mkdir", "--ask", "mkdir", "go")
    assert "needs approval" in server.requests[2].text and not (yoker.workspace / "d").exists()


def test_a_subagents_failure_is_a_result(yoker, server):
    server.script = [
        delegate(name="nobody"),
        delegate(prompt=" "),
        delegate(),
        Reply(finish="refusal"),
        "done",
    ]
    done = yoker(*server.flags(), "--tools", "agent", "go")
    assert [failed for failed, _ in done.results] == [True] * 3 and done.answer == "done"
