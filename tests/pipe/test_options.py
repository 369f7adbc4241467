import base64
import json
import sys

import pytest

from tests.fakes import Call, FakeProvider, Raw, Reply

PNG = b"\x89PNG\r\n\x1a\n" + bytes(24)


def session_on(provider, model, **metadata):
    reply = {"role": "assistant", "content": "a", "provider": provider, "model": model, "metadata": metadata}
    return f'{{"role":"user","content":"q"}}\n{json.dumps(reply)}\n'


def target(run):
    [request] = run.of("request")
    return request["url"], request["body"].get("model")


@pytest.mark.parametrize(
    ("args", "url", "model"),
    [
        (["-m", "claude-x"], "https://api.anthropic.com/v1/messages", "claude-x"),
        (["-m", "gpt-x"], "https://api.openai.com/v1/responses", "gpt-x"),
        (
            ["-m", "google/gemini-x"],
            "https://generativelanguage.googleapis.com/v1beta/models/gemini-x:",
            None,
        ),
        (["-m", "qwen3:4b"], "http://127.0.0.1:", "qwen3:4b"),
        (["-m", "groq/openai/oss"], "https://api.groq.com/openai/v1/chat/completions", "openai/oss"),
        (["--provider", "openrouter", "-m", "openai/x"], "https://openrouter.ai/", "openai/x"),
        (["-m", "deepseek/"], "https://api.deepseek.com/", "deepseek-flash"),
        (["-m", "gpt-x", "--base_url", "http://h.test/v1/"], "http://h.test/v1/chat/completions", "gpt-x"),
        (
            ["-m", "a/b", "--base-url", "http://u:pass@h.test", "--api", "anthropic"],
            "http://h.test/v1/mes",
            "a/b",
        ),
    ],
)
def test_a_model_names_its_endpoint(yoker, args, url, model):
    sent = target(yoker(*args, "--dry-run", "q"))
    assert sent[0].startswith(url) and sent[1] == model


def test_the_order_in_which_a_model_is_chosen(yoker):
    def chosen(*args, stdin="", **env):
        return target(yoker(*args, "--dry-run", "q", stdin=stdin, env={"MISTRAL_API_KEY": "k" * 20} | env))[1]

    assert "using mistral/" in yoker("--dry-run", "q", env={"MISTRAL_API_KEY": "k" * 20}).stderr
    yoker.write("~/.config/yoker/config.toml", 'model = "xai/configured"')
    session = session_on("groq", "held")
    assert chosen() == "configured"
    assert chosen(stdin=session) == "held"
    assert chosen(stdin=session, YOKER_MODEL="xai/variable") == "variable"
    assert chosen("-m", "xai/flag", stdin=session, YOKER_MODEL="xai/variable") == "flag"
    assert chosen("--provider", "deepseek", stdin=session) == "deepseek-flash"


def test_with_no_model_three_ways_are_named_and_a_general_token_picks_nothing(yoker):
    run = yoker("q", env={"HF_TOKEN": "hf_" + "x" * 20}, code=2)
    assert all(way in run.stderr for way in ("set a key", "Ollama", "-m embedded"))


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        (["-m", "claude-x"], "ANTHROPIC_API_KEY"),
        (["--provider", "antropic"], "anthropic"),
        (["-m", "opnai/x"], "openai"),
    ],
)
def test_errors_say_what_to_do(yoker, args, advice):
    assert advice in yoker(*args, "q", code=2).stderr


def test_a_running_ollama_is_found(yoker, server):
    server.routes["/api/ps"] = Raw('{"models":[]}')
    server.routes["/api/tags"] = Raw('{"models":[{"name":"nomic-embed-text"},{"name":"tiny:1b"}]}')
    server.script = ["hello"]
    run = yoker("q", env={"OLLAMA_HOST": server.url.removeprefix("http://")})
    assert "ollama/tiny:1b" in run.stderr and server.requests[0].api == "ollama"


def test_a_session_never_moves_to_another_host_or_picks_one(yoker, server):
    server.script = ["one", "two"]
    held = yoker(*server.flags("anthropic"), "q").stdout
    run = yoker(
        "next",
        stdin=held,
        env={"ANTHROPIC_API_KEY": "k" * 20, "ANTHROPIC_BASE_URL": f"{server.url}/x"},
        code=2,
    )
    assert "--base-url" in run.stderr and len(server.requests) == 1
    assert "--base-url" in yoker("--dry-run", "next", stdin=held, code=2).stderr
    assert yoker("--base-url", server.url, "next", stdin=held).answer == "two"


def test_a_session_never_starts_a_download(yoker, server):
    run = yoker("next", stdin=session_on("embedded", "some/repo"), env={"HF_ENDPOINT": server.url}, code=2)
    assert "embedded" in run.stderr and not server.other_requests


def test_a_configured_endpoint_goes_with_its_own_model(yoker):
    yoker.write("~/.config/yoker/config.toml", 'model = "local"\nbase_url = "http://h.test/v1"')
    assert target(yoker("--dry-run", "-m", "other", "q"))[0].startswith("http://h.test/")
    assert target(yoker("--dry-run", "-m", "claude-x", "q"))[0].startswith("https://api.anthropic.com/")
    assert target(yoker("--dry-run", "q", stdin=session_on("openai", "gpt-x")))[0].startswith(
        "https://api.openai"
    )


def test_settings_are_sent_only_when_asked_for(yoker, server):
    server.script = ["a", "b"]
    yoker(*server.flags(), "--tools", "none", "q")
    assert server.requests[0].body.keys() == {"model", "messages", "stream", "stream_options"}
    flags = ["--temperature", "0", "--max-tokens", "9", "--thinking", "low", "--param", "seed=7"]
    yoker(*server.flags(), *flags, "--param", "stream_options=null", "--param", "user=ann", "q")
    wanted = {
        "temperature": 0,
        "max_tokens": 9,
        "reasoning_effort": "low",
        "seed": 7,
        "user": "ann",
    }
    assert (
        wanted.items() <= server.requests[1].body.items() and "stream_options" not in server.requests[1].body
    )


def test_files_and_a_system_prompt(yoker, server):
    server.script = ["ok"]
    for name, content in {"a.txt": "\ufeffalpha", "b.png": PNG, "s.md": "\ufeffBe terse.\r\n"}.items():
        yoker.write(name, content)
    run = yoker(*server.flags(), "-f", "a.txt", "-f", "b.png", "-s", "@s.md", "--", "render")
    words, file, image = run.of("user")[0]["content"]
    assert (words["text"], file["text"]) == ("render", '<file path="a.txt">\nalpha\n</file>')
    assert (image["mimeType"], base64.b64decode(image["data"])) == ("image/png", PNG)
    assert server.requests[0].system == "Be terse."


@pytest.mark.parametrize(("flag", "left"), [(["--rewind"], 3), (["--rewind=2"], 1), (["--rewind", "2"], 1)])
def test_rewind(yoker, flag, left):
    session = session_on("groq", "m") * 2 + '{"role":"user","content":"note","synthetic":true}\n'
    assert len(yoker(*flag, "--dry-run", stdin=session).of("request")[0]["body"]["messages"]) == 1 + left


def test_a_follow_up_keeps_its_system_line_and_is_told_of_missing_tools(yoker, server):
    server.script = [
        Reply(calls=[Call("mkdir", {"path": "d"})]),
        "made",
        Reply(calls=[Call("bash")]),
        "cannot",
    ]
    first = yoker(*server.flags(), "--tools", "files", "q")
    yoker.write("AGENTS.md", "New rules.")
    second = yoker(*server.flags(), "more", stdin=first.stdout)
    assert second.of("system") == first.of("system")
    assert "--tools files" in second.stderr and "--tools code" in second.stderr
    assert second.results[-1][0] and "--tools code" in second.results[-1][1]


def test_bad_calls_are_results_and_the_turn_goes_on(yoker):
    calls = [
        Call("nope"),
        Call("exists", '{"path": "a'),
        Call("exists", {"file": "a"}),
        Call("exists", {"path": "."}),
    ]
    results = yoker.calls(*calls).results
    assert [failed for failed, _ in results] == [True, True, True, False]
    assert "read_file" in results[0][1] and "cut off" in results[1][1] and "path" in results[2][1]


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses", "anthropic", "gemini", "ollama"])
def test_a_plain_turn_imports_three_libraries(yoker, api):
    with FakeProvider([Reply(calls=[Call("exists", {"path": "."})]), "ok"]) as server:
        run = yoker(*server.flags(api), "q", env={"PYTHONPROFILEIMPORTTIME": "1"})
    after_site = run.stderr.partition("| site\n")[2]  # What a system's Python loads by itself is not ours.
    modules = {line.rpartition("|")[2].strip() for line in after_site.splitlines()}
    # The last few are looked for by the standard library, and need not exist.
    foreign = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names
    ours = {name for name in foreign if not name.startswith("_")} - {"org"}
    assert ours - {"typing_extensions", "attrs", "attr"} == {"click", "msgspec", "pycurl", "yoke_py"}
    assert not modules & {"tomllib", "yoke_py.guard.sandbox", "yoke_py.ui.terminal"}


def test_the_prompt_and_the_schemas_stay_small(yoker):
    for tools, limit in [("readonly", 3000), ("code", 5000)]:
        run = yoker("-m", "groq/m", "--tools", tools, "--sandbox", "off", "--dry-run", "q")
        assert len(json.dumps(run.of("request")[0]["body"], separators=(",", ":"))) < limit


def test_help_is_grouped_and_has_examples(yoker):
    shown = yoker("--help").text
    assert all(
        title in shown for title in ("Model:", "Permissions:", "Commands:", "Examples:", "--rewind[=N]")
    )
    assert yoker("--version").text.startswith("yoker 0.")
