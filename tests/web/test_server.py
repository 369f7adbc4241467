"""`yoker serve` over plain HTTP."""

import json
import signal
import stat

from tests.fakes import Call, FakeProvider, Reply


def messages(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_token_host_and_origin_guard_every_route(serve, server):
    server.script = ["hello"]
    site = serve(*server.flags())
    name = site.turn(prompt="hi")[0]["session"]
    routes = [(path, None) for path in ("/", "/api/models", "/api/sessions", f"/api/sessions/{name}")]
    routes += [(f"/api/sessions/{name}/turns/1", None), ("/api/turns", {"prompt": "more"})]
    routes += [(f"/api/sessions/{name}/{verb}", {"turn": 1}) for verb in ("stop", "decide", "fork")]
    refused = [
        (401, {"Authorization": None}),
        (401, {"Authorization": "Bearer "}),
        (401, {"Authorization": f"Bearer {site.token[:-1]}é"}),
        (403, {"Host": f"example.test:{site.port}"}),
        (403, {"Host": f"localhost.example.test:{site.port}"}),
        (403, {"Origin": "http://example.test"}),
        (403, {"Origin": "null"}),
        (403, {"Origin": f"http://127.0.0.1:{server.port}"}),
    ]
    for path, body in routes:
        for status, headers in refused:
            assert site.request(path, body, **headers)[0] == status, (path, headers)
    assert (len(server.requests), len(server.other_requests), len(site.sessions)) == (1, 0, 1)

    assert site.url.startswith("http://127.0.0.1:")
    assert site.request(f"/api/sessions?token={site.token}", Authorization=None)[0] == 401
    local = f"localhost:{site.port}"
    with site.open(
        f"/?token={site.token}", Authorization=None, Host=local, Origin=f"http://{local}"
    ) as index:
        policy = index.headers["Content-Security-Policy"]
        assert (index.status, index.headers["Set-Cookie"]) == (200, None)
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


def test_get_changes_nothing(serve, server, yoker):
    def everything():
        return {path: path.is_file() and path.read_bytes() for path in yoker.home.parent.rglob("*")}

    server.script = ["hello"]
    site = serve(*server.flags())
    before = everything()
    assert site.request("/api/sessions") == (200, "[]\n")
    assert site.request("/api/sessions/current.jsonl")[0] == 404
    assert everything() == before

    name = site.turn(prompt="hi")[0]["session"]
    with site.sessions[0].open("a") as file:
        file.write('{"role":"user","cont')
    before = everything()
    for path in (
        "/",
        "/api/models",
        "/api/sessions",
        f"/api/sessions/{name}",
        f"/api/sessions/{name}/turns/1",
    ):
        assert site.request(path)[0] == 200
    for path in ("turns?prompt=hi", *(f"sessions/{name}/{verb}" for verb in ("stop", "decide", "fork"))):
        assert site.request(f"/api/{path}")[0] == 405
    assert everything() == before
    assert len(server.requests) == 1


def test_the_page_sets_no_tool_endpoint_or_path(serve, server, yoker):
    outside = yoker.write("outside.jsonl", '{"role":"user","content":"private"}\n')
    site = serve(*server.flags())
    for extra in ({"tools": "all"}, {"base_url": server.url}, {"file": [str(outside)]}, {"ask": []}):
        status, text = site.request("/api/turns", {"prompt": "hi"} | extra)
        assert (status, "unknown field" in text) == (400, True)
    for model in ("embedded/a.gguf", f"embedded/{outside}", "embedded/owner/repo", f"litellm/x/{server.url}"):
        status, text = site.request("/api/turns", {"prompt": "hi", "model": model})
        assert (status, "yoker serve" in text) == (400, True), model
    for name in (str(outside), "../../../../../../work/outside.jsonl", "", "\0"):
        assert site.request("/api/turns", {"prompt": "hi", "session": name})[0] == 404
    assert site.request("/api/sessions/..%2Foutside.jsonl")[0] == 404
    assert not (server.requests or site.sessions)

    server.script = [Reply(calls=[Call("write_file", {"path": "x", "content": "x"})]), "refused"]
    site.turn(prompt="write")
    assert "not granted" in server.requests[1].text
    assert not (yoker.workspace / "x").exists()


def test_bad_requests_name_their_cause(serve, server):
    server.script = ["hello"]
    site = serve(*server.flags())
    for body, cause in [(b"{", "cannot be read"), (b"\xff", "cannot be read"), (b"[" * 9999, "nested")]:
        status, text = site.request("/api/turns", body)
        assert (status, cause in text) == (400, True), text
    assert site.request("/api/turns", b"", Content_Length=str(2**30))[0] == 413
    assert "nothing to answer" in site.turn(prompt=" ")[-1]["refusal"]
    assert not site.sessions

    name = site.turn(prompt="half a pair: \ud83d")[0]["session"]
    for turn in (0, 2, -1):
        assert site.request(f"/api/sessions/{name}/fork", {"turn": turn})[0] == 400
    assert site.request(f"/api/sessions/{name}/decide", {"question": "x", "approved": True})[0] == 409
    site.sessions[0].with_name("bad.jsonl").write_text("not a session\n")
    titles = {entry["title"] for entry in json.loads(site.request("/api/sessions")[1])}
    assert titles == {"bad.jsonl", "half a pair: \ufffd"}
    status, text = site.request("/api/sessions/bad.jsonl")
    assert (status, "bad.jsonl: line 1" in text) == (400, True)


def test_an_endpoint_stays_with_its_provider(serve, server, yoker):
    with FakeProvider(["from the other"], key="other-key") as other:
        entry = f'base_url = "{other.base_url()}"\napi_key = "other-key"\n'
        yoker.write("~/.config/yoker/config.toml", f"[providers.other]\n{entry}")
        server.script = ["from the first"]
        site = serve("--base-url", server.base_url(), "-m", "mock")
        assert site.turn(prompt="hi", model="other/big")[-1]["model"] == "other/big"
        assert site.turn(prompt="hi", model="qwen3:8b")[-1]["model"] == "openai/qwen3:8b"
    assert [request.model for request in other.requests] == ["big"]
    assert [request.model for request in server.requests] == ["qwen3:8b"]
    assert "other-key" not in str(server.requests[0].headers)


def test_the_command_and_the_page_continue_each_other(serve, server, yoker):
    server.script = ["one", "two", "three"]
    site = serve(*server.flags())
    first = site.turn(prompt="first")[0]
    assert stat.S_IMODE(site.sessions[0].stat().st_mode) == 0o600
    yoker(*server.flags(), "--session", first["path"], "second")
    shown = site.turn(prompt="third", session=first["session"])[0]["html"]
    assert "second" in shown and "<p>two</p>" in shown
    assert server.requests[2].text == "first\none\nsecond\ntwo\nthird"


def test_a_turn_outlives_its_page_and_a_signal_saves_it(serve, server):
    server.script = [Reply(["so far", " never", " sent", " at all"], fault="stall")]
    site = serve(*server.flags())
    with site.open("/api/turns", {"prompt": "hi"}) as response:
        name = json.loads(response.readline())["session"]
        assert any(b"so far" in line for line in response)
    assert site.request("/api/turns", {"prompt": "again", "session": name})[0] == 409
    assert json.loads(site.request("/api/sessions")[1])[0]["running"]
    site.process.send_signal(signal.SIGINT)
    assert site.process.wait(30) == 130
    last = messages(site.sessions[0])[-1]
    assert last["stopReason"] == "aborted" and last["content"][0]["text"].startswith("so far")


def test_a_taken_port_is_a_usage_error(yoker, server):
    assert f"cannot listen on port {server.port}" in yoker("serve", "--port", server.port, code=2).stderr
