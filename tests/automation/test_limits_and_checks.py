import json

import pytest

from tests.conftest import text_of
from tests.fakes import APIS, Call, Reply

LOOK = Reply(calls=[Call("exists", {"path": "."})], usage=(900, 100))
SCHEMA = json.dumps({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]})


def test_a_token_limit(yoker, server):
    server.script = lambda _: LOOK
    run = yoker(*server.flags(), "--max-total-tokens", "2500", "q", code=3)
    assert run.lines[-1]["usage"]["total_tokens"] == 3000 and len(run.results) == 3


def test_a_server_that_reports_no_usage_is_still_bounded(yoker, server):
    server.script = lambda _: Reply("x" * 4000, LOOK.calls, usage=(0, 0))
    yoker(*server.flags(), "--max-total-tokens", "2500", "--max-turns", "unlimited", "q", code=3)
    assert len(server.requests) == 2


def test_a_cost_limit_with_a_configured_a_published_and_no_price(yoker, server):
    server.script = lambda _: LOOK
    assert "[prices." in yoker(*server.flags(), "--max-cost", "1", "q", code=2).stderr and not server.requests
    yoker.write("~/.config/yoker/config.toml", "[prices.mock]\ninput = 100\noutput = 1100")
    assert yoker(*server.flags(), "--max-cost", "0.5", "q", code=3).lines[-1]["cost"] == pytest.approx(0.6)
    run = yoker(*server.flags(model="gpt-4o"), "--max-cost", "0.001", "q", code=3)
    assert run.lines[-1]["cost"] == pytest.approx((900 * 2.5 + 100 * 10) / 1e6)


def test_a_timeout_keeps_the_partial_reply_and_kills_tools(yoker, server):
    server.script = [Reply(["a "] * 9, fault="stall"), Reply(calls=[Call("bash", {"command": "sleep 60"})])]
    run = yoker(*server.flags(), "--timeout", "1.5", "q", code=3)
    assert run.of("assistant")[0]["stopReason"] == "aborted" and "--timeout" in run.stderr
    run = yoker(*server.flags(), "--timeout", "1.5", "--tools", "bash", "--sandbox", "off", "q", code=3)
    assert run.results[0][0] and "interrupted" in run.results[0][1]


@pytest.mark.parametrize("api", APIS)
def test_a_schema_holds_on_every_protocol_beside_tools(yoker, server, api):
    server.script = [LOOK, "Sure!", '{"n": "three"}', '```json\n{"n": 3}\n```']
    assert yoker(*server.flags(api), "--schema", SCHEMA, "-o", "text", "q").text == '{"n": 3}\n'
    assert '"integer"' in server.requests[0].text and "$.n" in server.requests[-1].text


def test_a_schema_that_still_fails_is_exit_4_and_can_be_continued(yoker, server):
    server.script = ["no", "NaN", '{"n":1}']
    yoker.write("s.json", "\ufeff" + SCHEMA)
    run = yoker(*server.flags(), "--schema", "s.json", "--max-checks", "1", "q", code=4)
    assert [line["passed"] for line in run.of("check")] == [False, False]
    assert [bool(each.get("synthetic")) for each in run.of("user")] == [False, True, True, True]
    again = yoker(*server.flags(), "--schema", "s.json", stdin=run.stdout)
    assert len(again.of("user")) == 4 and again.answer == '{"n":1}'


@pytest.mark.parametrize(
    "schema", ['{"type": 5}', '{"$schema": 5}', "{oops", "absent.json", '{"$ref": "URL/s.json"}']
)
def test_a_bad_schema_is_exit_2_and_nothing_is_fetched(yoker, server, schema):
    yoker(*server.flags(), "--schema", schema.replace("URL", server.url), "q", code=2)
    assert server.connections == 0


def test_a_check_sends_its_output_back_and_runs_in_the_sandbox(yoker, server):
    server.script = ["done", Reply(calls=[Call("write_file", {"path": "ok", "content": "1"})]), "now done"]
    check = "touch ~/escaped; echo looking; test -f ok"
    run = yoker(*server.flags(), "--tools", "files", "--check", check, "q")
    assert [line["passed"] for line in run.of("check")] == [False, True]
    assert "looking" in text_of(run.of("user")[1]) and not (yoker.home / "escaped").exists()


@pytest.mark.parametrize("check", ["no-such-program -q", "if then", "./absent.sh"])
def test_a_check_that_cannot_start_ends_the_run(yoker, server, check):
    server.script = lambda _: "done"
    run = yoker(*server.flags(), "--check", check, "--sandbox", "off", "q", code=2)
    assert "cannot start" in run.stderr and len(server.requests) == check.startswith("./")


@pytest.mark.parametrize("check", ["no-such-program || true", "A=1 true", "f () { :; }; f", "test -d ."])
def test_a_sound_check_is_not_taken_for_a_slip(yoker, server, check):
    server.script = ["done"]
    assert yoker(*server.flags(), "--check", check, "q").of("check")[0]["passed"]


@pytest.mark.parametrize("flags", [["--check", ""], ["--check", " "], ["--plan", "--check", "false"]])
def test_a_check_that_would_test_nothing_is_exit_2(yoker, server, flags):
    assert "--check" in yoker(*server.flags(), *flags, "q", code=2).stderr


def test_a_timeout_holds_against_a_reader_that_has_stalled(yoker, server):
    server.script = [Reply(["x" * 1000] * 500)]
    with yoker.start(*server.flags(), "--timeout", "1", "q") as process:
        assert process.wait(60) == 3


@pytest.mark.parametrize(
    "flags", [["--check", "false", "--check=true"], ["--schema", SCHEMA, "--schema", "{}"]]
)
def test_a_second_check_or_schema_does_not_silence_the_first(yoker, server, flags):
    run = yoker(*server.flags(), *flags, "q", code=2)
    assert f"{flags[0]} is given more than once" in run.stderr and run.of("error") and not server.requests


@pytest.mark.parametrize(
    "schema",
    [
        {"name": "person", "strict": True, "schema": json.loads(SCHEMA)},
        {"name": "person", "description": "A tool.", "input_schema": json.loads(SCHEMA)},
        {"name": "string", "age": "integer"},
    ],
)
def test_a_wrapper_or_an_example_is_no_schema(yoker, server, schema):
    assert "any JSON" in yoker(*server.flags(), "--schema", json.dumps(schema), "q", code=2).stderr


@pytest.mark.parametrize(
    ("answer", "value"),
    [
        ("``` json\n[1]\n```", "[1]"),
        ("```json[1]```", "[1]"),
        ("```3```", "3"),
        ("```true\n```", "true"),
        ("```JSON\r\nnull\r\n```\n", "null"),
        ('````json\n"```"\n````', '"```"'),
    ],
)
def test_any_one_fence_is_taken_off(yoker, server, answer, value):
    server.script = [answer]
    assert yoker(*server.flags(), "--schema", "{}", "-o", "text", "q").text == value + "\n"


def test_stderr_says_why_an_answer_was_rejected(yoker, server):
    server.script = lambda _: "{}"
    flags = [*server.flags(), "--max-checks", "0", "-o", "text", "q"]
    assert "'n' is a required property" in yoker("--schema", SCHEMA, *flags, code=4).stderr
    assert "2 failed [exit 1]" in yoker("--check", "seq 999; echo 2 failed; false", *flags, code=4).stderr
