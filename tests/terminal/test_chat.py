import json
import re
import signal

import pytest

from tests.fakes import Call, FakeProvider, Raw, Reply

QUESTION = "[y]es / [n]o / [a]lways"


def writing(name):
    return Reply(calls=[Call("write_file", {"path": name, "content": "x"})])


def sessions(yoker):
    """The text of each saved file's messages, with the directory's own session first."""
    files = sorted(
        yoker.home.glob(".local/state/yoker/sessions/*/*"), key=lambda f: f.name != "current.jsonl"
    )
    return [re.findall(r'"text":"(.*?)"', file.read_text()) for file in files]


@pytest.fixture
def chat(terminal, server):
    return lambda *args, **options: terminal("chat", *server.flags(), *args, **options)


def test_it_saves_resumes_and_keeps_the_last_session(yoker, server, chat):
    server.script = ["A1", "A2", "A3", "A4", "A5"]
    first = chat("Q1").sees("A1")
    first.answer("›", "/exit").ends()
    resumed = chat("--resume").sees("› Q1\n\nA1")
    assert "A2" in resumed.say("Q2")
    assert server.requests[-1].text == "Q1\nA1\nQ2"
    resumed.say("/clear")
    assert sessions(yoker) == [["Q1", "A1", "Q2", "A2"]]
    resumed.say("Q3")
    assert sessions(yoker) == [["Q3", "A3"], ["Q1", "A1", "Q2", "A2"]]
    resumed.type("\x04")
    resumed.ends()
    yoker(*server.flags(), "-c", "Q4")
    assert server.requests[-1].text == "Q3\nA3\nQ4"
    assert {path.stat().st_mode & 0o777 for path in yoker.home.rglob("*") if path.is_file()} == {0o600}


def test_a_turn_that_cannot_begin_moves_nothing(yoker, server, chat):
    server.script = ["A1"]
    yoker(*server.flags(), "-c", "Q1")
    assert "needs a price" in chat("--max-cost", "1").say("Q2")
    assert sessions(yoker) == [["Q1", "A1"]]


def test_two_chats_in_one_directory_stay_apart(yoker, server, chat):
    server.script = ["A1", "B1", "A2"]
    one, other = chat(), chat()
    one.say("a")
    other.say("b")
    one.say("aa")
    assert sessions(yoker) == [["b", "B1"], ["a", "A1", "aa", "A2"]]


def test_ctrl_c_stops_the_turn_and_not_the_chat(yoker, server, chat):
    server.script = [Reply(["so ", "far ", "never", "said"], fault="stall"), writing("a"), "Still here."]
    shown = chat("--tools", "files").answer("›", "one").sees("so ")
    shown.type("\x03")
    shown.sees("interrupted").answer("›", "two").asks(QUESTION).type("\x03")
    shown.sees("interrupted", 2).asks("›").type("unsent\x03")
    assert "Still here." in shown.sees("unsent").until(lambda: shown.text.endswith("›")).say("three")
    assert "unsent" not in server.requests[-1].text and not (yoker.workspace / "a").exists()
    shown.process.send_signal(signal.SIGINT)  # One too many, just as a turn has ended.
    assert "plan" in shown.say("/mode")
    shown.process.send_signal(signal.SIGTERM)
    shown.ends(143)


def test_several_lines_history_and_completion(yoker, server, chat):
    server.script = lambda _: "ok"
    yoker.write("notes.txt", "")
    shown = chat()
    shown.say("one\x1b\rtwo\\\r\x1b[200~three\rfour\x1b[201~")
    assert server.requests[-1].text == "one\ntwo\nthree\nfour"
    shown.type("/rev")
    shown.sees("Forget each").type("\t")
    shown.sees("› /revoke").type("\r")
    shown.sees("No tool was always").asks("›").type("/etc/x or not\t")
    shown.sees("notes.txt").type("\r")
    shown.sees("ok", 4).answer("›", "/exit").ends()
    later = chat().asks("›")
    later.type("\x12two")
    later.sees("': two").type("\r")
    later.sees("four").type("\r")
    later.sees("mock · 10 in")
    assert [each.text.split("\n")[-1] for each in server.requests] == ["four", "/etc/x or notes.txt", "four"]


def test_changes_ask_first(yoker, server, chat):
    server.script = [Reply(calls=[Call("exists", {"path": "."})]), *map(writing, "abcd"), "Done."]
    shown = chat("--tools", "files")
    assert re.search(r"write_file +Asks first", shown.say("/tools"))
    shown.answer("›", "go\ry").sees("▌   path: a")  # A yes that was typed ahead is none.
    shown.answer(QUESTION, "").answer(QUESTION, "what").answer(QUESTION, "y").answer(QUESTION, "a")
    assert re.search(r"always +write_file", shown.sees("Done.").say("/mode"))
    shown.say("/revoke")
    server.script = [writing("e"), "No.", writing("f"), "Unasked.", writing("g"), "No."]
    shown.answer("›", "again").answer(QUESTION, "n")
    shown.say("/agent on")
    assert "Unasked." in shown.say("again")
    shown.say("/agent off")
    shown.answer("›", "again").answer(QUESTION, "n").asks("›")
    assert sorted(path.name for path in yoker.workspace.iterdir()) == list("bcdf")


def test_an_edit_is_shown_in_full_before_the_question(yoker, server, chat):
    yoker.write("a", "one\n  two\n")
    edit = Call("edit_file", {"path": "a", "old_text": "one\n  two", "new_text": "\x1b[2Jnew"})
    server.script = [Reply(calls=[edit]), "Done."]
    shown = chat("--tools", "files").answer("›", "go").answer(QUESTION, "y").sees("Done.")
    rows = ["edit_file", "  path: a", "  old_text:", "    one", "      two", "  new_text: ␛[2Jnew"]
    asked = "".join(f"▌ {row}\n" for row in rows)
    assert f"› go\n\n{asked}Run edit_file? {QUESTION} y\n\n✓ edit_file a" in shown.text
    assert [shown.cell_of(each).fg for each in ("two", "new_text")] == ["red", "green"]


def test_no_color(server, chat):
    server.script = ["`code`"]
    shown = chat(env={"NO_COLOR": "1"})
    assert "code" in shown.say("go") and "/exit" in shown.say("/help")
    assert {cell.fg for row in shown.cells for cell in row} == {"default"}


def test_a_subagents_change_asks_too(yoker, server, chat):
    server.script = [Reply(calls=[Call("agent", {"prompt": "write"})]), writing("a"), "Wrote.", "Done."]
    chat("--tools", "files,agent").answer("›", "go").answer(QUESTION, "y").sees("  │ ✓ write_file a")
    assert (yoker.workspace / "a").exists()


def test_a_plan_is_carried_out_only_once_confirmed(yoker, server, chat):
    server.script = ["1. Too much", "1. Write a", writing("a"), "Done."]
    shown = chat("--tools", "files")
    shown.say("/plan on")
    shown.say("/agent on")
    shown.answer("›", "go").answer("[n]o", "n").answer("›", "less").answer("[n]o", "y").sees("Done.")
    assert ["write_file" in each.tool_names for each in server.requests] == [False, False, True, True]
    assert "1. Write a" in server.requests[2].text and (yoker.workspace / "a").exists()


def test_thinking(server, chat):
    server.script = lambda _: Reply("ok", thinking="pondering")
    shown = chat()
    shown.say("/think on")
    assert "pondering" in shown.say("a")
    shown.say("/think silent")
    assert "pondering" not in shown.say("b")
    shown.say("/think off")
    shown.say("c")
    assert [each.body.get("reasoning_effort") for each in server.requests] == ["medium", "medium", "none"]
    assert "takes on, off, silent" in shown.say("/think hard")


def test_another_model_gets_the_conversation_at_its_own_address(yoker, server, chat):
    server.script = lambda _: "here"
    server.routes["/v1/models"] = Raw(json.dumps({"data": [{"id": "large", "context_length": 8000}]}))
    with FakeProvider(["there"], key="its-own-key") as other:
        entry = f'[providers.other]\nbase_url = "{other.base_url()}"\napi_key = "its-own-key"\n'
        yoker.write("~/.config/yoker/config.toml", entry)
        shown = chat()
        assert "openai/large  8,000 tokens" in shown.say("/model")
        assert "needs a key" in shown.say("/model anthropic/claude")
        for name in ("qwen3:8b", "other/far", "openai/large"):
            assert f"{name}." in shown.say(f"/model {name}")
            shown.say("hi")
    assert [each.model for each in server.requests] == ["qwen3:8b", "large"]
    assert [(each.model, each.text) for each in other.requests] == [("far", "hi\nhere\nhi")]


def test_skills_agents_and_help(yoker, server, chat):
    server.script = ["Reviewed."]
    yoker.write(
        ".yoker/skills/review/SKILL.md", "---\nname: review\ndescription: Finds faults\n---\nLook hard."
    )
    yoker.write(".yoker/agents/scout.md", "---\nname: scout\ndescription: Looks around\n---\nScout.")
    shown = chat()
    assert "/review  Finds faults" in shown.say("/skills")
    assert "scout  Looks around" in shown.say("/agents")
    assert "did you mean /review?" in shown.say("/reveiw")
    assert "Reviewed." in shown.say("/review src/a.py")
    assert "Look hard." in server.requests[0].text and "src/a.py" in server.requests[0].text
    names = "help model think tools skills agents context compact agent plan mode revoke clear exit SKILL"
    assert re.findall(r"(?m)^  /(\w+)", shown.say("/help")) == names.split()


def test_context_and_compact(server, chat):
    server.script = ["long " * 300, Reply("second", usage=(995, 5)), "THE GIST", "third"]
    shown = chat("--context-window", "10000")
    assert "nothing to summarise" in shown.say("/compact")
    shown.say("one")
    shown.say("two")
    assert "1,000 tokens, 10% of 10,000" in shown.say("/context")
    assert "≡ summarised" in shown.say("/compact")
    shown.say("three")
    assert "THE GIST" in server.requests[-1].text and "long long" not in server.requests[-1].text


def test_an_error_is_shown_and_the_chat_goes_on(server, chat):
    server.script = [Raw('{"error":{"message":"out of sorts"}}', 400), "Better."]
    shown = chat()
    assert shown.say("one").count("out of sorts") == 1
    assert "Better." in shown.say("two")


def test_what_would_fail_at_each_prompt_fails_at_the_start(yoker, terminal, chat):
    assert "needs a terminal" in yoker("chat", code=2).stderr
    assert "no model is named" in terminal("chat").ends(2)
    assert "cannot read" in chat("-f", "missing").ends(2)
    assert "nonesuch" in chat("--tools", "nonesuch").ends(2)


def test_a_file_goes_with_the_first_prompt_only(yoker, server, chat):
    server.script = ["A1", "A2"]
    chat("-f", yoker.write("notes.txt", "NOTED"), "Q1").sees("A1").say("Q2")
    assert [each.text.count("NOTED") for each in server.requests] == [1, 1]
