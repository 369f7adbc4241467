import json
import os
import re
import signal
import threading

import pytest

from tests.fakes import Call, Reply

EDIT = Call("edit_file", {"path": "a.txt", "old_text": "old", "new_text": "new"})
WRITE = Call("write_file", {"path": "b.txt", "content": "b"})
HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b31m[bold red]x[/]"


def jsonl(*lines):
    return "".join(json.dumps(line) + "\n" for line in lines)


def delta(text, **more):
    return {"type": "delta", "kind": "text", "delta": text, **more}


@pytest.fixture
def fed(terminal):
    """`yoker render` on a terminal, and a function that gives it lines."""
    reading, writing = os.pipe()
    with open(writing, "w") as pipe:
        shown = terminal("render", stdin=reading)
        os.close(reading)

        def feed(*lines):
            pipe.write(jsonl(*lines))
            pipe.flush()

        yield shown, feed, pipe


def test_a_turn_looks_the_same_live_saved_and_as_context(yoker, server):
    yoker.write("yoker.toml", "")
    yoker.write("~/.config/yoker/config.toml", "[prices.mock]\ninput = 1000\noutput = 2000\n")
    yoker.write("a.txt", "old\n")
    server.script = [Reply("Looking.", [EDIT, Call("read_file", {"path": "no"})], "Hmm."), "**Done**"]
    saved = yoker(*server.flags(), "--tools", "files", "fix it")
    for stdin in (saved.stdout, jsonl(*saved.messages), json.dumps(saved.messages, indent=2)):
        text = yoker("render", stdin=stdin).text
        assert text.startswith("› fix it\n\n┆ Hmm.\n\nLooking.\n\n✓ edit_file a.txt  +1 -1\n")
        assert "  -old\n  +new\n✗ read_file no  " in text
        assert re.search(r"\n\nDone\n\nopenai/mock · 20 in, 10 out · \$0.0400( · [\d.]+ s)?\n$", text)
    assert "Hmm" not in yoker("render", "--no-thinking", stdin=saved.stdout).text


@pytest.mark.parametrize("output", ["jsonl", "context"])
def test_a_grown_file_shows_everything_once(yoker, server, output):
    server.script, grown = ["A1", "A2", "A3", "A4"], b""
    for words in (["Q1"], ["Q2"], ["--rewind"], ["Q1"]):
        grown += yoker(*server.flags(), "-o", output, *words, stdin=grown).stdout
    text = yoker("render", stdin=grown).text
    again = ["Q2"] if output == "jsonl" else []  # Only `agent_start` tells of the rewinding.
    assert re.findall(r"[QA]\d", text) == ["Q1", "A1", "Q2", "A2", *again, "A3", "Q1", "A4"]


def test_a_follow_up_shows_its_history_only_in_render(yoker, server):
    server.script = ["A1", "A2", "A3"]
    first = yoker.write("1.jsonl", yoker(*server.flags(), "Q1").stdout)
    second = yoker.write("2.jsonl", yoker(*server.flags(), "Q2", stdin=first.read_bytes()).stdout)
    for files in ([second], [first, second]):
        text = yoker("render", *files).text
        assert re.findall(r"[QA]\d|\d+ in", text) == ["Q1", "A1", "10 in", "Q2", "A2", "10 in"]
    pretty = yoker(*server.flags(), "-o", "pretty", "Q3", stdin=second.read_bytes()).text
    assert re.findall(r"[QA]\d|\d+ in", pretty) == ["A3", "10 in"]
    page = yoker("render", "--html", first, second).text
    assert page.lower().startswith("<!doctype html") and page.count(">A1<") == page.count(">A2<") == 1


def test_yokes_sessions(yoker, shared):
    text = yoker("render", *sorted((shared / "sessions").glob("*.jsonl"))).text
    assert text.count("I'll read the Cargo.toml") == 1
    assert "✓ read_file /srv/yoke/Cargo.toml" in text
    assert "Sources\n1. wikipedia.org" in text


def test_a_retry_discards_the_steps_deltas(yoker, server):
    server.script = [Reply(["lost\n", "too\n", "a", "b"], fault="cut"), "kept"]
    text = yoker("render", yoker.write("s.jsonl", yoker(*server.flags(), "go").stdout)).text
    assert "lost" not in text and "trying again" in text and text.count("kept") == 1


def test_a_live_retry_takes_back_what_it_can_and_marks_the_rest(fed):
    shown, feed, _ = fed
    feed({"type": "turn_start"}, delta("written\nheld"))
    shown.sees("held")
    feed({"type": "retry", "attempt": 1, "delay_ms": 500, "code": "x", "message": "broken"}, delta("anew"))
    shown.sees("anew")
    assert "held" not in shown.text and "the reply above is void: broken" in shown.text


def test_observations(yoker):
    usage = dict.fromkeys(("input", "output", "cache_read", "cache_write", "total_tokens"), 0)
    call = {"type": "toolCall", "id": "1", "name": "bash", "arguments": {"command": "make"}}
    cited = {"sources": [{"url": "https://a.test/x", "title": "A page"}]}
    lines = jsonl(
        {"role": "user", "content": "go"},
        {"role": "assistant", "content": "So.", "metadata": cited},
        {"type": "check", "kind": "command", "passed": False, "output": "1 failed"},
        {"type": "compaction", "messages": 4, "tokens_before": 9000, "tokens_after": 300, "usage": usage},
        {"type": "warning", "code": "w", "message": "careful"},
        {"role": "assistant", "content": [call]},
        {"type": "approval_required", "calls": [call]},
        {"type": "error", "code": "paused", "message": "it waits"},
    )
    assert yoker("render", stdin=lines + '{"role":"user","con').text.split("\n\n")[2:] == [
        "Sources\n1. A page  https://a.test/x",
        "✗ check  failed\n  1 failed",
        "≡ summarised 4 messages, about 9,000 tokens to 300",
        "! careful",
        "? bash make  waits for approval",
        "✗ it waits",
        "! line 9 is torn, and was dropped\n",
    ]


def test_a_failed_command_shows_how_it_ended(yoker):
    ran = yoker.calls(Call("bash", {"command": "seq 20; exit 3"}), flags=["--tools", "bash"])
    ending = "✗ bash seq 20; exit 3  failed\n  1\n  … 16 more lines\n  18\n  19\n  20\n  [exit code 3]\n"
    assert ending in yoker("render", stdin=ran.stdout).text


def test_a_subagent_is_set_in_and_its_answer_shown_once(yoker, server):
    look = Reply(calls=[Call("exists", {"path": "."})])
    server.script = [Reply(calls=[Call("agent", {"prompt": "look"})]), look, "Found.", "End."]
    text = yoker(*server.flags(), "--tools", "readonly,agent", "-o", "pretty", "go").text
    assert re.match(r"▸ agent look\n  │ ✓ exists \. .*\n  │ Found.\n✓ agent  done\n\nEnd.\n", text)


def test_a_failure_is_said_once(yoker, server):
    failed = yoker(*server.flags(), "go", code=1)
    for stdin in (failed.stdout, jsonl(*failed.messages)):
        assert yoker("render", stdin=stdin).text.count("exhausted") == 1
    pretty = yoker(*server.flags(), "-o", "pretty", "go", code=1)
    assert (pretty.text + pretty.stderr).count("exhausted") == 1


@pytest.mark.parametrize(
    ("args", "stdin", "cause"),
    [
        ((), "", "stdin holds no session"),
        ((), "plain text\n", "line 1: not JSON"),
        ((), '{"role":"user","content":"a"}\n{oops}\n{"role":"user","content":"b"}\n', "line 2: not JSON"),
        (("missing",), "", "cannot read missing"),
        ((".",), "", "Is a directory"),
    ],
)
def test_bad_input(yoker, args, stdin, cause):
    assert cause in yoker("render", *args, stdin=stdin, code=2).stderr


def test_a_large_laid_out_session_with_a_bom_and_crlf(yoker):
    messages = [{"role": "user", "content": f"Q{number} " + "word " * 40} for number in range(600)]
    saved = "\ufeff" + json.dumps(messages, indent=1).replace("\n", "\r\n")
    assert yoker("render", stdin=saved).text == yoker("render", stdin=jsonl(*messages)).text


def test_a_stream_is_shown_as_it_arrives(fed):
    shown, feed, pipe = fed
    feed({"type": "turn_start"}, delta("Half a sen"))
    shown.sees("Half a sen")
    ids = {"tool_call_id": "1", "tool_name": "bash"}
    feed(delta("tence."), {"type": "tool_execution_start", **ids, "args": {"command": "make"}})
    feed({"type": "progress_message", **ids, "text": "10%\r50%"})
    shown.sees("50%")
    first = re.search("(.) bash make", shown.text)[1]
    shown.until(lambda: f"{first} bash make" not in shown.text)  # It spins with no new line.
    result = {"content": [{"type": "text", "text": "built"}], "details": None}
    feed({"type": "tool_execution_end", **ids, "result": result, "is_error": False})
    pipe.close()
    assert shown.ends() == "Half a sentence.\n\n✓ bash make  built"
    assert b"\x1b[2J" not in shown.raw


def test_a_signal_leaves_the_text_and_the_cursor(fed):
    shown, feed, _ = fed
    feed(delta("so far"))
    shown.sees("so far").process.send_signal(signal.SIGTERM)
    assert shown.ends(143).startswith("so far\n")


def test_a_block_taller_than_the_window_is_written_once(fed):
    shown, feed, pipe = fed
    feed(delta("```python\n"))
    for number in range(0, 150, 10):
        feed(*(delta(f"line_{each} = 1\n") for each in range(number, number + 10)))
        shown.sees(f"line_{number + 9} ")
    pipe.close()
    assert shown.ends().split() == [word for number in range(150) for word in (f"line_{number}", "=", "1")]


def test_colours_and_no_color(yoker, server, terminal):
    yoker.write("a.txt", "old\n")
    server.script = [Reply(calls=[EDIT]), "```python\nimport os\n```"]
    saved = yoker.write("s.jsonl", yoker(*server.flags(), "--tools", "files", "go").stdout)
    coloured, plain = terminal("render", saved), terminal("render", saved, env={"NO_COLOR": "1"})
    dumb = terminal("render", saved, env={"TERM": "dumb"})
    assert coloured.ends() == plain.ends() == dumb.ends()
    assert [coloured.cell_of(each).fg for each in ("-old", "+new", "import")] == ["red", "green", "magenta"]
    assert {cell.fg for row in plain.cells for cell in row} == {"default"}
    assert b"\x1b" not in dumb.raw


def test_a_narrow_window(yoker, server, terminal):
    calls = [Call("read_file", {"path": "deep/" * 20})]
    server.script = [Reply("word " * 30, calls, "thought " * 9), "```\n" + "y" * 70 + "\n```"]
    shown = terminal(*server.flags(), "go", columns=24)
    text = shown.ends()
    assert max(map(len, text.split("\n"))) < 24
    assert (text.count("word"), text.count("thought"), text.count("y" * 7)) == (30, 9, 10)


def test_escape_sequences_stay_text(yoker, terminal):
    call = {"type": "toolCall", "id": "1", "name": HOSTILE, "arguments": {"path": HOSTILE}}
    ids = {"tool_call_id": "1", "tool_name": HOSTILE}
    content = [{"type": "thinking", "thinking": HOSTILE}, {"type": "text", "text": f"```sh\n{HOSTILE}"}, call]
    cited = {"sources": [{"url": f"https://a.test/{HOSTILE}", "title": HOSTILE}]}
    result = {"content": [], "details": {"diff": f"+{HOSTILE}"}}
    lines = jsonl(
        {"role": "user", "content": HOSTILE},
        {"role": "assistant", "content": content, "model": HOSTILE, "metadata": cited},
        {"type": "tool_execution_start", **ids, "args": call["arguments"]},
        {"type": "tool_execution_end", **ids, "result": result, "is_error": False},
        delta(HOSTILE, agent=HOSTILE),
        {"type": "check", "kind": "command", "passed": False, "output": HOSTILE},
        {"type": "error", "code": "x", "message": HOSTILE},
    )
    shown = terminal("render", yoker.write("s.jsonl", lines), columns=120)
    assert shown.ends().count("␛]0;title␇␛[2J\ufffd31m[bold red]x[/]") == 12
    assert not re.search(b"\x07|\x1b\\[2J|\xc2\x9b", shown.raw)


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("by_subagent", [False, True])
def test_an_approval_question_is_left_alone(yoker, server, terminal, piped, by_subagent):
    spinning = threading.Event()
    step = [lambda _: spinning.wait(60) and Reply("Writing.", [WRITE]), "Wrote it."]
    server.script = (
        [Reply(calls=[Call("agent", {"prompt": "write"})]), *step, "End."] if by_subagent else step
    )
    line = f"yoker {' '.join(server.flags())} --tools files,agent --ask write_file go"
    shown = terminal("-c", line + " | yoker render" * piped, program="sh")
    shown.sees("▸ agent") if by_subagent else shown.until(lambda: re.search("[⠀-⣿]", shown.text))
    spinning.set()
    shown.sees("Run it? [y/N]").sees("Writing.").type("y\n")
    text = shown.ends()
    assert "write_file\n  path: b.txt\n  content: b\nRun it? [y/N]" in text
    assert "  │ " * by_subagent + "✓ write_file b.txt" in text
    assert piped or not re.search("[⠀-⣿]", text)
