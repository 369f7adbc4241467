import json
import resource
import subprocess

import pytest

from tests.conftest import COMMAND, text_of
from tests.fakes import APIS, Call, FakeProvider, Reply


def said(path):
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    return [text_of(line) for line in lines if line["role"] != "system"]


def test_a_session_file_gets_only_what_is_new(yoker, server):
    server.script = ["a1", "a2", "a3", "a4"]
    flags, path = [*server.flags(), "--session", "s.jsonl"], yoker.workspace / "s.jsonl"
    yoker(*flags, "q1")
    yoker(*flags, "-s", "New.", "q2")
    yoker(*flags, stdin='{"role":"user","content":"q3"}')
    run = yoker(*flags, "q4", stdin=path.read_bytes())
    assert (
        said(path)
        == [text_of(each) for each in run.messages[1:]]
        == [f"{k}{n}" for n in "1234" for k in "qa"]
    )
    assert server.requests[-1].system == "New." and path.stat().st_mode & 0o777 == 0o600
    assert "only grows" in yoker(*flags, "--rewind", code=2).stderr


def test_a_dry_run_leaves_no_session_behind(yoker, server):
    yoker(*server.flags(), "--session", "new/s.jsonl", "--dry-run", "q")
    assert not list(yoker.workspace.iterdir())


def test_resume_is_by_directory_and_says_when_there_is_nothing(yoker, server):
    server.script = ["a1", "a2", "a3"]
    assert "nothing to resume" in yoker(*server.flags(), "-c", "q1").stderr
    assert len(yoker(*server.flags(), "--resume", "q2").of("user")) == 2
    assert len(yoker(*server.flags(), "-c", "q3", cwd=yoker.home).of("user")) == 1


def test_runs_on_one_file_take_turns(yoker, server):
    server.script = lambda request: Reply("re " + request.body["messages"][-1]["content"], delay=0.2)
    runs = [yoker.start(*server.flags(), "--session", "s.jsonl", f"q{n}") for n in range(3)]
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0] * 3
    lines = said(yoker.workspace / "s.jsonl")
    assert (
        lines[1::2] == [f"re {each}" for each in lines[::2]]
        and len(server.requests[-1].body["messages"]) == 6
    )


def test_after_kill_9_the_file_opens_with_every_finished_message(yoker, server):
    server.script = [
        Reply("look", [Call("exists", {"path": "."})]),
        Reply(["wait "] * 9, fault="stall"),
        "end",
    ]
    process = yoker.start(*server.flags(), "--session", "s.jsonl", "q")
    next(line for line in process.stdout if b"wait " in line)
    process.kill()
    yoker(*server.flags(), "--session", "s.jsonl")
    assert said(yoker.workspace / "s.jsonl") == ["q", "look", "directory", "end"]


def test_after_a_full_disk_the_file_opens_with_every_finished_message(yoker, server):
    server.script = ["x" * 9000, "short"]
    flags = [*server.flags(), "--session", "s.jsonl"]
    full = subprocess.run(
        [COMMAND, *flags, "-n", "q"],
        env=yoker.env,
        cwd=yoker.workspace,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert full.returncode == 1 and b"cannot write" in full.stderr and b"x" * 9000 + b'"}]' in full.stdout
    yoker(*flags)
    assert said(yoker.workspace / "s.jsonl") == ["q", "short"]


def long_session(steps=30):
    lines = [{"role": "user", "content": "the first request"}]
    for n in range(steps):
        call = {"type": "toolCall", "id": f"id{n}", "name": "read_file", "arguments": {"path": f"f{n}"}}
        lines += [
            {"role": "assistant", "content": [call]},
            {
                "role": "toolResult",
                "toolCallId": f"id{n}",
                "toolName": "read_file",
                "content": f"<{n}>" + "x " * 600,
            },
        ]
    return "".join(json.dumps(line) + "\n" for line in [*lines, {"role": "assistant", "content": "read all"}])


def summarising(request):
    return "THE GIST" if "You summarise" in request.system else "answer"


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("told", [[], ["--context-window", "4000"]])
def test_a_session_moves_to_a_smaller_window(yoker, api, told):
    with FakeProvider(summarising, window=4000) as server:
        run = yoker(*server.flags(api), *told, "next", stdin=long_session())
        pieces = "".join(each.text for each in server.requests if "You summarise" in each.system)
        last = server.requests[-1].text
        assert all(f"<{n}>" in pieces + last for n in range(30)) and "THE GIST" in last and "next" in last
        assert "unknown" not in last and "[Result of" not in last
        assert len(run.of("toolResult")) == 30 and run.of("compaction") and run.answer == "answer"
        asked = len(server.requests)
        reformatted = "".join(json.dumps(line, sort_keys=True, indent=1) for line in run.lines)
        yoker(*server.flags(api), *told, "more", stdin=reformatted)
        assert len(server.requests) == asked + 1 and "<0>" not in server.requests[-1].text


def test_a_summary_is_ignored_once_its_lines_are_edited(yoker, server):
    server.script = summarising
    run = yoker(*server.flags(), "--context-window", "4000", "next", stdin=long_session())
    yoker(*server.flags(), "more", stdin=run.text.replace("the first request", "an edit"))
    assert "an edit" in server.requests[-1].text and "THE GIST" not in server.requests[-1].text


def test_a_long_turn_is_compacted_as_it_goes_and_keeps_its_request(yoker):
    yoker.write("f", "some words\n" * 200)
    steps = iter([Reply(calls=[Call("read_file", {"path": "f"})])] * 12 + ["done"])
    with FakeProvider(lambda r: "GIST" if "You summarise" in r.system else next(steps)) as server:
        run = yoker(*server.flags(), "--context-window", "4000", "the exact request")
    assert len(run.of("compaction")) > 1 and "the exact request" in server.requests[-1].text
    assert max(len(each.raw) for each in server.requests) < 4000 * 5


def test_an_overflow_that_no_summary_mends_is_exit_1(yoker):
    with FakeProvider(summarising, window=2000) as server:
        assert "larger window" in yoker(*server.flags(), "q", stdin="word " * 9000, code=1).stderr
        assert len(server.requests) == 1


def test_compact_prints_the_shortened_session(yoker, server):
    server.script = summarising
    short = yoker("compact", *server.flags(), stdin=long_session())
    assert [line["role"] for line in short.lines] == ["user", "assistant"] and "THE GIST" in short.text
    run = yoker(*server.flags(), "--context-window", "4000", "next", stdin=long_session())
    asked = len(server.requests)
    reused = yoker("compact", stdin=run.stdout)
    assert len(server.requests) == asked and len(reused.lines) < 12 and reused.answer == "answer"
    yoker(*server.flags(), "more", stdin=reused.stdout)
    assert "THE GIST" in server.requests[-1].text


def test_stats_count_each_reply_once(yoker, server):
    server.script = [
        Reply(calls=[Call("exists", {"path": "."})], usage=(100, 10)),
        Reply("a", usage=(100, 10), cached=50),
    ]
    server.script += [Reply("b", usage=(1000, 100))]
    first = yoker.write("1.jsonl", yoker(*server.flags(), "q").stdout)
    second = yoker.write(
        "2.jsonl", yoker(*server.flags(model="gpt-4o"), "more", stdin=first.read_bytes()).stdout
    )
    mock, priced = rows = yoker("stats", first, second).lines
    assert yoker("stats", stdin=second.read_bytes()).lines == rows
    assert [mock[key] for key in ("steps", "tool_calls", "total_tokens", "cache_share", "cost")] == [
        2,
        1,
        220,
        0.25,
        None,
    ]
    assert (priced["model"], priced["cost"]) == ("gpt-4o", 0.0035)
    assert "stdin: line 1" in yoker("stats", stdin="words", code=2).stderr


def test_an_oversized_prompt_does_not_ruin_a_session_file(yoker):
    with FakeProvider(summarising, window=2000) as server:
        yoker(*server.flags(), "--session", "s", "q", stdin="word " * 9000, code=1)
        assert yoker(*server.flags(), "--session", "s", "never mind").answer == "answer"


def test_a_summary_that_is_cut_by_length_is_not_kept(yoker, server):
    server.script = lambda _: Reply("THE GI", finish="length")
    run = yoker("compact", *server.flags(), stdin=long_session(), code=1)
    assert "cut by length" in run.stderr and "THE GI" not in run.text


def test_a_compacted_session_stays_at_its_server_and_is_counted_once(yoker, server):
    server.script = ["a very long answer " * 2000, *["GIST"] * 20]
    whole = yoker(*server.flags(), "q")
    short = yoker("compact", *server.flags(), "--context-window", "4000", stdin=whole.stdout)
    assert "very long" not in short.text
    assert "held at" in yoker("more", stdin=short.stdout, code=2).stderr
    server.script = summarising
    run = yoker(*server.flags(), "--context-window", "4000", "next", stdin=long_session())
    both = yoker.write("a", run.stdout), yoker.write("b", yoker("compact", stdin=run.stdout).stdout)
    assert yoker("stats", *both).lines == yoker("stats", both[0]).lines


def test_a_piped_system_line_joins_a_session_file_once(yoker, server):
    server.script = lambda _: "ok"
    for system in ("A", "B", "B", "B"):
        yoker(*server.flags(), "--session", "s", "q", stdin=json.dumps({"role": "system", "content": system}))
    assert server.requests[-1].system == "A\n\nB"


@pytest.mark.parametrize("content", ['{"name": "data"}\n', '{"name": "cut sho'])
def test_a_file_that_is_no_session_is_left_alone(yoker, server, content):
    path = yoker.write("data.jsonl", content)
    assert "not a session" in yoker(*server.flags(), "--session", path, "q", code=2).stderr
    assert path.read_text() == content


def test_stdout_cannot_be_the_session_file(yoker, server):
    server.script = ["ok"]
    yoker(*server.flags(), "--session", "s", "q")
    before = (yoker.workspace / "s").read_bytes()
    with (
        open(yoker.workspace / "s", "ab") as file,
        yoker.start("--session", "s", "q", stdout=file) as process,
    ):
        assert process.wait() == 2 and b"redirection" in process.stderr.read()
    assert (yoker.workspace / "s").read_bytes() == before
