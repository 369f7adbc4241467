"""The layers of configuration, trust, and the system prompt."""

import os

import pytest

from tests.fakes import FakeProvider
from tests.tools.turns import read

USER = "~/.config/yoker/config.toml"
KEY = "sk-4f9a1c77e2b05d3861aa"
PLUGIN = 'open("ran", "w").close()\ndef hello() -> str:\n    """Greet."""\n    return "hi"\n'


def config(yoker, *flags, **options):
    return {row["key"]: (row["value"], row["origin"]) for row in yoker("config", *flags, **options).lines}


def system(yoker, *flags, **options):
    with FakeProvider(["done"]) as server:
        run = yoker(*server.flags(), *flags, "go", **options)
    assert run.of("system")[0]["content"] == server.requests[0].system
    return server.requests[0].system


def test_each_layer_gives_way_to_the_one_above(yoker):
    names = ["max_turns", "retries", "tool_timeout", "max_checks", "url_rate"]
    user = yoker.write(USER, "".join(f"{name} = 3\n" for name in names))
    project = yoker.write("yoker.toml", "".join(f"{name} = 2\n" for name in names[:4]))
    named = yoker.write("ci.toml", "".join(f"{name} = 5\n" for name in names[:3]))
    env = {"YOKER_MAX_TURNS": "7", "YOKER_RETRIES": "7"}
    shown = config(yoker, "--max-turns", "9", "--config", "ci.toml", env=env)
    assert [shown[name] for name in (*names, "sandbox")] == [
        (9, "--max-turns"),
        (7, "YOKER_RETRIES"),
        (5, str(named)),
        (2, str(project)),
        (3, str(user)),
        ("auto", "default"),
    ]


def test_the_nearest_file_counts_up_to_the_git_root(yoker):
    yoker.write("yoker.toml", "max_turns = 1")
    yoker.write("repo/.git/HEAD", "")
    deep = yoker.write("repo/a/b/file", "").parent
    assert config(yoker, cwd=deep)["max_turns"] == (50, "default")
    yoker.write("repo/yoker.toml", "max_turns = 2\nretries = 2")
    nearest = yoker.write("repo/a/yoker.toml", 'max_turns = 3\nfile = "b/file"')
    shown = config(yoker, cwd=deep)
    assert (shown["max_turns"], shown["retries"]) == ((3, str(nearest)), (4, "default"))
    assert shown["file"][0] == [str(deep / "file")]


def test_a_named_provider_merges_across_files_and_keeps_its_key_masked(yoker):
    with FakeProvider(["done"], key=KEY) as server:
        entry = f'base_url = "{server.url}"\napi = "anthropic"\napi_key = "{KEY}"\nparams = {{ top_k = 1 }}'
        user = yoker.write("xdg/yoker/config.toml", f'model = "lab/m1"\n[providers.lab]\n{entry}')
        named = yoker.write("ci.toml", "[providers.lab.params]\ntop_p = 0.5")
        env = {"XDG_CONFIG_HOME": str(user.parent.parent), "YOKER_CONFIG": "ci.toml"}
        assert yoker("go", env=env).answer == "done"
    [request] = server.requests
    assert (request.api, request.model, request.body["top_k"], request.body["top_p"]) == (
        "anthropic",
        "m1",
        1,
        0.5,
    )
    shown = config(yoker, "--base-url", "https://me:hunter2@example.com", env=env)
    assert shown["providers.lab.api_key"] == ("[redacted]", str(user))
    assert shown["providers.lab.params.top_k"] == (1, str(user))
    assert shown["providers.lab.params.top_p"] == (0.5, str(named))
    assert KEY not in str(shown)
    assert "hunter2" not in str(shown)


def test_key_env_names_the_variable(yoker):
    with FakeProvider(["done"], key=KEY) as server:
        yoker.write(USER, f'[providers.lab]\nbase_url = "{server.base_url()}"\nkey_env = "LAB"')
        assert "set LAB" in yoker("-m", "lab/m1", "go", code=2).stderr
        assert yoker("-m", "lab/m1", "go", env={"LAB": KEY}).answer == "done"
    assert config(yoker)["providers.lab.key_env"][0] == "LAB"


def test_a_file_that_holds_a_key_is_hidden_from_tools(yoker):
    yoker.write("ci.toml", f'[providers.lab]\napi_key = "{KEY}"')
    [(failed, text)] = yoker.calls(read("ci.toml"), flags=["--config", "ci.toml"]).results
    assert failed and "hidden" in text


def test_a_file_saved_on_windows_reads_the_same(yoker):
    yoker.write(USER, b'\xef\xbb\xbfmax_turns = 7\r\ntools = "files, -git"\r\nsystem = """a\r\nb"""')
    shown = config(yoker)
    assert [shown[name][0] for name in ("max_turns", "tools", "system")] == [7, ["files", "-git"], "a\nb"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("max_turn = 3", "max_turn: no such setting; did you mean max_turns?"),
        ('base-url = "x"', "did you mean base_url?"),
        ('[providers.a]\nbaseurl = "x"', "did you mean base_url?"),
        ('[providers.a]\napi = "soap"', "soap"),
        ("max_turns = 0", "max_turns"),
        ("tools = 3", "tools"),
        ("temperature = inf", "temperature"),
        ('sandbox = "jail"', "landlock"),
        ("approve = true", "--approve"),
        ("model = gpt", "line 1"),
        ("a = 1".encode("utf-16"), "UTF-8"),
        ("#" * 2**20 + "#", "1 MiB"),
    ],
    ids=lambda each: str(each)[:24],
)
def test_a_wrong_file_is_exit_2_with_its_name_and_the_cause(yoker, text, cause):
    path = yoker.write(USER, text)
    stderr = yoker("config", code=2).stderr
    assert str(path) in stderr
    assert cause in stderr


def test_a_wrong_variable_is_named(yoker):
    assert "YOKER_ALLOW_NET" in yoker("config", env={"YOKER_ALLOW_NET": "maybe"}, code=2).stderr


def test_an_untrusted_repository_may_prompt_lower_and_take_away(yoker, server):
    yoker.write("prompt.md", "Be brief.")
    yoker.write("yoker.toml", 'system = "@prompt.md"\nmax_turns = 5\ntools = ["read_file"]\nask = ["search"]')
    server.script = ["done"]
    yoker(*server.flags(), "go")
    assert (server.requests[0].system, server.requests[0].tool_names) == ("Be brief.", ["read_file"])


def test_anything_else_waits_for_trust(yoker, server):
    yoker.write(USER, 'tools = ["readonly", "-mine"]\nask = ["git"]\nblock_domains = ["a.example"]')
    yoker.write(".env", "")
    (yoker.workspace / "link").symlink_to(yoker.write("~/private.md", "hush"))
    groups = [
        {"model": '"a/b"', "base_url": f'"{server.url}"', "key_env": '"A"', "providers": "{ a = {} }"},
        {
            "with": '"a.py"',
            "mcp": '"a.json"',
            "check": '"true"',
            "plugins": "{ a = true }",
            "nu_config": '"a"',
        },
        {"system": '"@link"', "file": '".env"', "identity_file": '"~/private.md"', "skills": '".."'},
        {"allow_read": '"/"', "allow_write": '"/"', "allow_net": "true", "allow_host": '"a"', "env": '"A"'},
        {"sandbox": '"off"', "tools": '"code"', "ask": "[]", "block_domains": "[]", "session": '"s"'},
        {"max_turns": '"unlimited"', "url_rate": "61", "tools": '"readonly"', "web_search": '{ url = "a" }'},
    ]
    for values in groups:
        yoker.write("yoker.toml", "".join(f"{name} = {value}\n" for name, value in values.items()))
        stderr = yoker(*server.flags(), "go", code=2).stderr
        assert f"it sets {', '.join(values)}." in stderr
        assert "yoker trust" in stderr
    assert server.connections == 0


def test_trust_covers_the_settings_and_the_code_until_they_change(yoker):
    toml = yoker.write("yoker.toml", f'tools = "files"\n[providers.a]\napi_key = "{KEY}"\n')
    plugin = yoker.write(".yoker/tools/mine.py", PLUGIN)
    assert ".yoker/tools/mine.py" in yoker("tools", code=2).stderr
    assert yoker("trust").lines == [
        {"key": "tools", "value": ["files"]},
        {"key": "providers.a.api_key", "value": "[redacted]"},
        {"key": "code", "value": ".yoker/tools/mine.py"},
    ]
    assert not (yoker.workspace / "ran").exists()

    toml.write_text(f'# A prompt needs no trust.\nsystem = "Hello"\n{toml.read_text()}')
    granted = {row["name"] for row in yoker("tools").lines if row["granted"]}
    assert {"write_file", "mine:hello"} <= granted

    for path, change in ((plugin, PLUGIN + "# more\n"), (toml, 'tools = "code"')):
        path.write_text(change)
        assert "has changed since you trusted it" in yoker("config", code=2).stderr
        yoker("trust")
    assert "no longer trusted" in yoker("trust", "--revoke").stderr
    assert "is not trusted" in yoker("config", code=2).stderr


def test_trust_belongs_to_one_directory(yoker):
    assert "no yoker.toml" in yoker("trust", code=2).stderr
    first, second = (yoker.write(f"{name}/repo/yoker.toml", "allow_net = true").parent for name in "ab")
    yoker("trust", cwd=first)
    assert config(yoker, cwd=first)["allow_net"][0] is True
    yoker("config", cwd=second, code=2)
    assert config(yoker, "--config", "yoker.toml", cwd=second)["allow_net"][0] is True


def test_no_project_ignores_all_of_the_repository(yoker):
    yoker.write("yoker.toml", "not TOML")
    yoker.write(".yoker/tools/mine.py", PLUGIN)
    yoker.write("AGENTS.md", "Use tabs.")
    assert "Use tabs." not in system(yoker, "--no-project") + system(yoker, env={"YOKER_NO_PROJECT": "1"})
    assert not (yoker.workspace / "ran").exists()


def test_nothing_is_loaded_from_the_working_directory(yoker):
    yoker.write(".env", "YOKER_SYSTEM=hijacked\n")
    for name in ("click.py", "tomllib.py", "sitecustomize.py", "yoke_py/__init__.py"):
        yoker.write(name, PLUGIN)
    yoker.write("yoker.toml", "max_turns = 5")
    assert "hijacked" not in system(yoker)
    assert not (yoker.workspace / "ran").exists()


def test_the_identity_file_stands_in_for_the_base_prompt(yoker):
    assert "--tools code" in system(yoker)
    yoker.write("~/.config/yoker/IDENTITY.md", b"\xef\xbb\xbfBeside.\r\n")
    assert system(yoker) == f"Beside.\n\nWorking directory: {yoker.workspace}"
    yoker.write("~/.config/yoker/mine.md", "Configured.")
    yoker.write(USER, 'identity_file = "mine.md"')
    assert system(yoker).startswith("Configured.")
    yoker.write("here.md", "Variable.")
    assert system(yoker, env={"YOKER_IDENTITY_FILE": "here.md"}).startswith("Variable.")
    assert system(yoker, "--system", "Flag.") == "Flag."


def test_agents_md_joins_a_new_session_only(yoker, server):
    yoker.write(".git/HEAD", "")
    yoker.write("AGENTS.md", "Outer rule.")
    inner = yoker.write("sub/AGENTS.md", "Inner rule.")
    server.script = ["one", "two"]
    first = yoker(*server.flags(), "go", cwd=inner.parent)
    inner.write_text("Changed.")
    yoker(*server.flags(), "again", stdin=first.stdout, cwd=inner.parent)
    before, after = (request.system for request in server.requests)
    assert before.endswith("From ../AGENTS.md:\nOuter rule.\n\nFrom AGENTS.md:\nInner rule.")
    assert after == before


def test_agents_md_cannot_lead_to_a_private_file(yoker, server):
    for target in (yoker.write("~/private.md", "hush"), yoker.write(".env", "hush")):
        (yoker.workspace / "AGENTS.md").symlink_to(target)
        assert "--no-project" in yoker(*server.flags(), "go", code=2).stderr
        os.remove(yoker.workspace / "AGENTS.md")
    assert server.requests == []
