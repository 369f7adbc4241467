import json

from tests.fakes import Call, Raw, Reply


def test_litellm_runs_tools_and_tells_failures_apart(yoker, server):
    """One batch, since LiteLLM takes seconds to import."""
    yoker.write(".env", "OPENAI_ORGANIZATION=loaded")
    script = [Reply(calls=[Call("exists", {"path": "."})]), Reply("é done", thinking="hm")]
    script += [Reply(["a "] * 9, fault="cut"), Raw('{"error":{"message":"no"}}', status=401)]
    server.script = script
    flags = ["-m", "litellm/openai/mock", "--base-url", server.base_url("openai-chat"), "--retries", "0"]
    jobs = f"{json.dumps({'prompt': 'q'})}\n" * 3
    run = yoker("batch", "-j", "1", *flags, stdin=jobs, env={"OPENAI_API_KEY": "k" * 20}, code=1)
    assert [(each["exit_code"], each["text"]) for each in run.lines] == [(0, "é done"), (75, ""), (1, "")]
    assert run.lines[0]["usage"]["total_tokens"] == 30 and "directory" in server.requests[1].text
    assert "openai-organization" not in server.requests[0].headers


def test_claude_is_cached_through_litellm(yoker, server):
    server.script = [Reply(calls=[Call("exists", {"path": "."})]), "done"]
    flags = ["-m", "litellm/anthropic/claude-haiku-4-5", "--base-url", server.url]
    assert yoker(*flags, "q", env={"ANTHROPIC_API_KEY": "k" * 20}).answer == "done"
    assert [request.raw.count(b'"cache_control"') for request in server.requests] == [2, 2]
