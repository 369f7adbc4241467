import json
import os

from tests.fakes import Raw


def page(value):
    return Raw(json.dumps(value))


def test_a_chat_listing_has_windows_and_prices_where_known(yoker, server):
    listed = {"id": "a/b", "context_length": 9000, "pricing": {"prompt": "0.000002", "completion": "0.00001"}}
    server.routes["/v1/models"] = page({"data": [listed, {"id": "gpt-4o"}, {"id": "plain"}]})
    flags = ["--provider", "openai", "--base-url", server.base_url("openai-chat")]
    assert yoker(*flags).lines == [
        {"id": "a/b", "provider": "openai", "window": 9000, "input_price": 2, "output_price": 10},
        {"id": "gpt-4o", "provider": "openai", "window": 128000, "input_price": 2.5, "output_price": 10},
        {"id": "plain", "provider": "openai"},
    ]
    assert [each["id"] for each in yoker("models", "PLA", *flags).lines] == ["plain"]
    ours, theirs = os.openpty()
    assert yoker.start("models", *flags, stdout=theirs).wait() == 0 and b"128,000" in os.read(ours, 2**16)
    server.script = ["hi"]
    server.routes["/v1/models"] = page({"data": [{"id": "text-embedding-nomic"}, listed]})
    assert yoker(*flags, "q").of("assistant")[0]["model"] == "a/b"


def test_every_page_of_every_provider_that_is_set_up(yoker, server):
    def anthropic(request):
        assert request.headers["x-api-key"] == "k" * 20
        second = "after_id=one" in request.path
        return page({"data": [{"id": "two" if second else "one"}], "has_more": not second, "last_id": "one"})

    def gemini(request):
        if "pageToken=a%2Bb" in request.path:
            return page({"models": [{"name": "models/four", "inputTokenLimit": 5}]})
        embedder = {"name": "models/embed", "supportedGenerationMethods": ["embedContent"]}
        return page({"models": [{"name": "models/three"}, embedder], "nextPageToken": "a+b"})

    server.routes |= {"/v1/models": anthropic, "/v1beta/models": gemini}
    yoker.write("~/.config/yoker/config.toml", f'[providers.gemini]\nbase_url = "{server.url}"')
    env = {"ANTHROPIC_API_KEY": "k" * 20, "ANTHROPIC_BASE_URL": server.url}
    assert [each["id"] for each in yoker("models", env=env).lines] == ["one", "two", "three", "four"]
    assert [each["id"] for each in yoker("models", "google", env=env).lines] == ["three", "four"]
    assert "did you mean anthropic" in yoker("models", "antropic", env=env).stderr
    server.routes["/v1/models"] = Raw('{"error":"bad key"}', status=401)
    run = yoker("models", env=env, code=1)
    assert len(run.lines) == 2 and "ANTHROPIC_API_KEY" in run.stderr


def test_ollama_lists_and_pulls(yoker, server):
    facts = {"general.architecture": "llama", "llama.context_length": 8192}
    server.routes["/api/tags"] = page({"models": [{"model": "tiny:1b"}]})
    server.routes["/api/show"] = page({"model_info": facts})
    env = {"OLLAMA_HOST": server.url}
    assert yoker("--provider", "ollama", env=env).lines == [
        {"id": "tiny:1b", "provider": "ollama", "window": 8192}
    ]
    pulling = '{"status":"pulling","completed":5000,"total":5000}\n'
    server.routes["/api/pull"] = Raw(pulling + '{"status":"success"}\n')
    assert "5.0/5.0 kB" in yoker("models", "--pull", "tiny", env=env).stderr
    server.routes["/api/pull"] = Raw(pulling)
    assert "broke off" in yoker("models", "--pull", "tiny", env=env, code=75).stderr
    assert "is it running" in yoker("models", "ollama", code=75).stderr
