import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.fakes import Call, Reply

FILE = ".local/share/yoker/memory.json"
FLAGS = ["--tools", "memory"]


def remember(key, value="v"):
    return Call("remember", {"key": key, "value": value})


def stored(yoker):
    return json.loads((yoker.home / FILE).read_text())["entries"]


def test_the_four_tools_and_the_next_sessions_prompt(yoker):
    done = yoker.calls(
        remember("indent", "spaces"),
        remember("indent", "täbs"),
        remember("gone"),
        Call("forget", {"key": "gone"}),
        Call("recall", {"key": "indent"}),
        Call("list_memories"),
        Call("recall", {"key": "gone"}),
        Call("forget", {"key": "gone"}),
        remember(" "),
        remember("big", "x" * 50_000),
        remember("token", "it is s3cr3t-s3cr3t-s3cr3t"),
        flags=FLAGS,
        env={"MY_TOKEN": "s3cr3t-s3cr3t-s3cr3t"},
    )
    assert [failed for failed, _ in done.results] == [False] * 6 + [True] * 5
    assert [text for _, text in done.results[4:6]] == ["täbs", '{"indent":"täbs"}']
    assert stored(yoker) == {"indent": "täbs"} and (yoker.home / FILE).stat().st_mode & 0o777 == 0o600
    assert "- indent: täbs" in yoker.calls(Call("list_memories"), flags=FLAGS).of("system")[0]["content"]
    assert "täbs" not in yoker.calls(Call("list_memories")).text


def test_concurrent_runs_lose_nothing(yoker):
    def run(number):
        yoker.calls(*(remember(f"{number}-{each}") for each in range(25)), flags=FLAGS)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(4)))
    assert len(stored(yoker)) == 100


def test_a_killed_run_leaves_a_whole_file_and_no_lock(yoker, server):
    server.script = lambda _: Reply(calls=[remember("k", str(each) * 5000) for each in range(200)])
    for results in (2, 9, 23):
        with yoker.start(*server.flags(), *FLAGS, "go") as process:
            answered = (line for line in process.stdout if line.startswith(b'{"role":"toolResult"'))
            for _ in range(results):
                assert b"Remembered" in next(answered)
            process.kill()
        assert len(stored(yoker)["k"]) >= 5000


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{"version": 1, "entr', "truncated"), ('{"version": 2, "entries": []}', "version 2")],
)
def test_an_unreadable_file_is_reported_and_kept(yoker, server, content, cause):
    path = yoker.write(f"~/{FILE}", content)
    assert cause in yoker(*server.flags(), *FLAGS, "go", code=2).stderr
    assert yoker.calls(remember("k"), flags=[*FLAGS, "--system", "Own."]).results[0][0]
    assert path.read_text() == content
