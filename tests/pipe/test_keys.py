"""A key goes only where the user sends it, whoever picks the provider."""

import json

import pytest

KEYS = {"ANTHROPIC_API_KEY": "the-vendors-own-key", "MINE": "a-key-for-one-server"}


def sent(server):
    return str([request.headers for request in server.requests])


def test_a_job_takes_no_other_providers_key_to_the_endpoint(yoker, server):
    server.script = lambda _: "ok"
    job, flags = json.dumps({"prompt": "q", "model": "anthropic/x"}), ["--base-url", server.base_url()]
    assert "is not sent" in yoker("batch", *flags, stdin=job, env=KEYS).stderr
    assert KEYS["ANTHROPIC_API_KEY"] not in sent(server)
    yoker("batch", *flags, "--key-env", "MINE", stdin=job, env=KEYS)
    assert KEYS["MINE"] in sent(server)
    yoker("batch", *flags, "-m", "anthropic/y", stdin=job, env=KEYS)
    assert KEYS["ANTHROPIC_API_KEY"] in sent(server)


def test_nor_does_an_agent_definition(yoker, server):
    server.script = ["ok"]
    yoker.write("a.md", "---\nmodel: anthropic/x\n---\nBe brief.")
    yoker("--base-url", server.base_url(), "--agent", "./a.md", "q", env=KEYS)
    assert server.requests[0].api == "anthropic" and KEYS["ANTHROPIC_API_KEY"] not in sent(server)


def test_input_does_not_pick_who_gets_a_named_key(yoker, server):
    server.script = lambda _: "ok"
    env = KEYS | {"ANTHROPIC_BASE_URL": server.base_url("anthropic")}
    said = [{"role": "user", "content": "q"}]
    said += [{"role": "assistant", "content": "a", "provider": "anthropic", "model": "x"}]
    assert "--provider" in yoker("--key-env", "MINE", "q", stdin=json.dumps(said), env=env, code=2).stderr
    job = json.dumps({"prompt": "q", "model": "anthropic/x"})
    yoker("batch", "--key-env", "MINE", stdin=job, env=env, code=2)
    assert not server.requests
    yoker("--key-env", "MINE", "--provider", "anthropic", "q", stdin=json.dumps(said), env=env)
    assert KEYS["MINE"] in sent(server)


@pytest.mark.parametrize("flag", ["--", "--system"])
def test_a_key_in_a_prompt_is_redacted(yoker, server, flag):
    server.script = ["ok"]
    run = yoker(*server.flags(), flag, f"log: {KEYS['ANTHROPIC_API_KEY']}", "q", env=KEYS)
    assert KEYS["ANTHROPIC_API_KEY"] not in run.text + server.requests[0].raw.decode()
