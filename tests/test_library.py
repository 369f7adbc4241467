import json
import shutil
import subprocess
import sys
import textwrap

import pytest

from tests.docs import examples
from tests.fakes import Call, Raw, Reply

PRELUDE = """
import asyncio, json, sys
from typing import Annotated
import yoke_py
from yoke_py import Agent, Path, errors
OPTIONS = dict(model="mock", base_url=sys.argv[1])
"""


@pytest.fixture
def python(yoker, server):
    """Runs a program that uses the library, in the scratch home. It must print nothing."""

    def run(source):
        program = PRELUDE + textwrap.dedent(source)
        arguments = [sys.executable, "-W", "error", "-c", program, server.base_url("openai-chat")]
        done = subprocess.run(arguments, env=yoker.env, cwd=yoker.workspace, capture_output=True, text=True)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")

    return run


def test_the_export_list_and_an_import_that_does_no_work(yoker):
    program = (
        "import sys, yoke_py; print(*sorted({'asyncio', 'click', 'msgspec', 'pycurl'} & {*sys.modules}));"
    )
    program += "yoke_py.errors.Paused; assert {*yoke_py.__all__} < {*dir(yoke_py)};"
    program += "from yoke_py import *; print(*[n for n in yoke_py.__all__ if callable(globals()[n])])"
    heavy, names = subprocess.check_output([sys.executable, "-c", program], env=yoker.env, text=True).split(
        "\n"
    )[:2]
    assert (heavy, names) == (
        "",
        "Agent Path PluginManifest Query Result Text ToolContext ToolError Url YokerError run tool",
    )


def test_run_yields_the_commands_lines_and_then_raises(python, server):
    server.script = ["hi", Raw('{"error":"no"}', status=400)]
    python("""
        async def main():
            context = [{"role": "system", "content": "S"}]
            lines = [line async for line in yoke_py.run("q", context, tools="none", **OPTIONS)]
            kinds = "AgentStart SystemMessage TurnStart UserMessage Delta AssistantMessage TurnEnd AgentEnd"
            assert [type(line).__name__ for line in lines] == kinds.split()
            try:
                async for last in yoke_py.run("again", lines, **OPTIONS):
                    pass
            except errors.ProviderError as error:
                assert error.exit_code == last.exit_code == 1
            else:
                raise SystemExit("no error")
        asyncio.run(main())
    """)
    assert [each["content"] for each in server.requests[1].body["messages"]] == ["S", "q", "hi", "again"]


def test_an_agent_keeps_its_context_its_connection_and_its_guard(python, server):
    server.script = [Reply(calls=[Call("size", {"path": "../home"})]), "one", "two"]
    python("""
        def size(path: Annotated[str, Path()]) -> int:
            '''Bytes in a file.'''
            raise SystemExit("the guard was skipped")

        async def main():
            plain, awaited = [], []
            async def later(line):
                await asyncio.sleep(0)
                awaited.append(line)
            async with Agent(tools=["exists", size], **OPTIONS) as agent:
                assert (agent.model, agent.tools, agent.skills) == ("mock", ["exists", "size"], [])
                agent.add_event_handler(plain.append)
                agent.add_event_handler(later)
                assert await agent.process("q1") == "one" and plain == awaited != []
                agent.remove_event_handler(plain.append)
                assert await agent.process("q2") == "two" and len(plain) < len(awaited)
            assert "--allow-read" in agent.context[3].text and len(agent.context) == 7
        asyncio.run(main())
    """)
    assert server.connections == 1


def test_a_typed_answer_meets_the_models_own_validators(python, server):
    server.script = ['{"n": 3}', '{"n": 4}']
    python("""
        import pydantic
        class Even(pydantic.BaseModel):
            n: int
            @pydantic.field_validator("n")
            @classmethod
            def even(cls, n):
                assert n % 2 == 0, "must be even"
                return n
        assert Agent(**OPTIONS).process_sync("q", output_type=Even) == Even(n=4)
    """)
    assert "must be even" in server.requests[1].text


@pytest.mark.skipif(not shutil.which("ps"), reason="ps is not installed")
def test_cancellation_kills_tools_and_keeps_the_context(python, server):
    server.script = [Reply(calls=[Call("bash", {"command": "echo $$; exec sleep 60"})]), "went on"]
    python("""
        import os
        async def main():
            agent = Agent(tools="bash", sandbox="off", **OPTIONS)
            pids = []
            def cancel(line):
                if type(line).__name__ == "ProgressMessage":
                    pids.append(int(line.text))
                    task.cancel()
            agent.add_event_handler(cancel)
            task = asyncio.create_task(agent.process("q"))
            await asyncio.wait([task])
            assert task.cancelled() and agent.context[-1].is_error and len(asyncio.all_tasks()) == 1
            state = os.popen(f"ps -o stat= -p {pids[0]}")
            assert state.read().strip()[:1] in ("", "Z")
            state.close()
            assert await agent.process() == "went on"
        asyncio.run(main())
    """)


def test_a_session_is_shared_with_the_command_and_a_skill_is_injected(python, yoker, server):
    server.script = ["one", "two", "three"]
    yoker.write("skills/tidy.md", "---\ndescription: Tidies.\n---\nSweep first.")
    yoker(*server.flags(), "--session", "s.jsonl", "q1")
    python("""
        agent = Agent(session="s.jsonl", skills="skills", **OPTIONS)
        assert agent.context[-1].text == "one" and agent.skills == ["tidy"]
        agent.inject_skill_context("tidy")
        assert [agent.process_sync("q2"), agent.process_sync("q3")] == ["two", "three"]
    """)
    stored = [json.loads(line)["role"] for line in (yoker.workspace / "s.jsonl").read_text().splitlines()]
    assert stored.count("assistant") == 3 and server.requests[-1].text.count("Sweep first.") == 1


def test_a_scripted_provider_and_wrong_options(python):
    python("""
        from yoke_py.testing import Call, ScriptedProvider
        def double(n: int) -> int:
            '''Twice n.'''
            return 2 * n
        model = ScriptedProvider(Call("double", n=4), "eight")
        assert Agent(model=model, tools=[double]).process_sync("q") == "eight"
        assert model.results[0].text == "8"
        try:
            Agent(max_turn=3)
        except yoke_py.YokerError as error:
            assert "max_turns" in str(error)
        else:
            raise SystemExit("no error")
    """)


def test_functions_are_named_apart_and_warned_of(python):
    python("""
        import pytest
        from yoke_py.testing import Call, ScriptedProvider
        class Index:
            def search(self, words: str):
                return "found"
        def write(): pass
        for tools in (Index().search, [write], [lambda: 1, lambda: 2]):
            with pytest.raises(errors.UsageError, match="is taken"):
                Agent(tools=tools)
        model, lines = ScriptedProvider(Call("find", words="x"), "one", "two"), []
        agent = Agent(model=model, tools=yoke_py.tool(name="find")(Index().search))
        agent.add_event_handler(lines.append)
        agent.process_sync("q"), agent.process_sync("q")
        assert model.results[0].text == "found"
        assert [line.code for line in lines if hasattr(line, "code")] == ["unmarked_parameter"]
        with pytest.raises(errors.UsageError, match="no JSON schema"):
            agent.process_sync("q", output_type=Index)
    """)


def test_an_agent_in_a_turn_refuses_another_from_a_handler_or_a_thread(python):
    python("""
        import pytest
        from yoke_py.testing import Call, ScriptedProvider
        def again():
            return agent.process_sync("from a thread")
        model = ScriptedProvider(Call("again"), "one", "two", "three")
        agent = Agent(model=model, tools=[again])
        assert agent.process_sync("q") == "one" and "in a turn already" in model.results[0].text
        agent.add_event_handler(handler := lambda line: agent.process("from a handler"))
        with pytest.raises(errors.UsageError, match="in a turn already"):
            agent.process_sync("q")
        agent.remove_event_handler(handler)
        assert agent.process_sync("q") in ("two", "three")
    """)


def test_an_interrupt_stops_a_blocking_turn_in_a_notebook(python):
    python("""
        import pytest, signal, threading
        from yoke_py.testing import Call, ScriptedProvider
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def wait(context: yoke_py.ToolContext):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            context.cancelled.wait(60)
        agent = Agent(model=ScriptedProvider(Call("wait"), "went on"), tools=wait)
        async def cell():
            with pytest.raises(KeyboardInterrupt):
                agent.process_sync("q")
            for thread in threading.enumerate()[1:]:  # The signal can come while the turn's thread starts.
                thread.join()
            assert "interrupted" in agent.context[-1].text and agent.process_sync() == "went on"
        loop = asyncio.new_event_loop()
        loop.run_until_complete(cell())
        loop.close()
    """)


def test_a_plugin_file_is_imported_once(python, yoker):
    yoker.write("kit.py", "calls = []\ndef count():\n 'Count.'\n calls.append(1)\n return len(calls)")
    python("""
        from yoke_py.testing import Call, ScriptedProvider
        model = ScriptedProvider(*[Call("kit:count"), "ok"] * 2)
        agent = Agent(model=model, with_="kit.py")
        agent.process_sync("q"), agent.process_sync("q")
        assert [each.text for each in model.results] == ["1", "2"]
    """)


@pytest.mark.parametrize("source", [block for [block] in examples("docs/library.md", "python").values()])
def test_an_example_in_the_docs(yoker, server, source):
    server.script = lambda _: '{"ok": true, "reason": "eight"}'
    env = yoker.env | {"YOKER_MODEL": "mock", "YOKER_BASE_URL": server.base_url("openai-chat")}
    printed = subprocess.check_output([sys.executable, "-c", source], env=env, cwd=yoker.workspace, text=True)
    assert "eight" in printed or printed == "True\n"


def test_what_begins_a_turn_applies_to_the_first_alone(python, server):
    server.script = ["again", Reply(calls=[Call("exists", {"path": "."})]), "next"]
    python("""
        said = [{"role": "user", "content": "one"}, {"role": "assistant", "content": "old"}]
        agent = Agent(context=said, rewind=1, ask="exists", approver=lambda call: True, **OPTIONS)
        agent.process_sync(), agent.process_sync("two")
        assert [each.text for each in agent.context[1:]] == ["one", "again", "two", "", "directory", "next"]
    """)


def test_a_resumed_agent_shows_its_context_before_any_turn(python, server):
    server.script = ["answer"]
    python("""
        Agent(resume=True, **OPTIONS).process_sync("q")
        assert Agent(resume=True, **OPTIONS).context[-1].text == "answer"
    """)


def test_the_module_form_imports_nothing_from_the_workspace(yoker):
    yoker.write("click.py", "raise SystemExit(9)")
    command = [sys.executable, "-m", "yoke_py", "--version"]
    assert subprocess.run(command, env=yoker.env, cwd=yoker.workspace, capture_output=True).returncode == 0
