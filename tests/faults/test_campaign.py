"""The short form of the campaign, and the proof that each of its checks can fail."""

import subprocess
import sys
from dataclasses import replace

import faults
import pytest
from faults_checks import CHECKS, problems
from faults_plan import Exchange, plan
from faults_turn import KEY, play, survivors
from fuzz_targets import TARGETS, grafted


def test_a_short_campaign_breaks_no_promise():
    run = subprocess.run([sys.executable, faults.__file__, "--turns", "25"], capture_output=True, text=True)
    assert run.returncode == 0 and "turns 25\n" in run.stdout, run.stdout + run.stderr


@pytest.fixture(scope="module")
def record():
    exchanges = [Exchange([("tally", "one"), ("read_file", None)]), Exchange([])]
    planned = next(each for number in range(99) if (each := plan(1, number)).history)
    played = play(replace(planned, keeping="pipe", output="jsonl", blow=None, exchanges=exchanges, code=0))
    assert problems(played) == []
    return played


def with_turn(record, **changes):
    return replace(record, turn=replace(record.turn, **changes))


def with_stdout(record, old, new):
    return with_turn(record, stdout=record.turn.stdout.replace(old, new))


def with_child(record):
    with subprocess.Popen(
        [sys.executable, "-c", "input()", f"{id(record)}-left"], stdin=subprocess.PIPE
    ) as child:
        found = survivors(f"{id(record)}-left", patience=0.2)
        child.kill()
    return replace(record, children=found)


def with_follow_up(record, **changes):
    return replace(record, follow_up=replace(record.follow_up, **changes))


SPOILERS = [
    ("exit_code", lambda record: with_turn(record, code=75)),
    ("exit_code", lambda record: with_stdout(record, b'"exit_code":0', b'"exit_code":1')),
    ("schema", lambda record: with_stdout(record, b'"kind":"text"', b'"kind":"prose"')),
    ("input_kept", lambda record: with_stdout(record, record.plan.history[0] + b"\n", b"")),
    ("tools_once", lambda record: with_follow_up(with_turn(record, ran=["one"] * 2), ran=["one"] * 2)),
    ("no_child", with_child),
    ("no_key", lambda record: with_stdout(record, b"[redacted]", KEY.encode())),
    ("continues", lambda record: with_follow_up(record, code=1)),
    ("continues", lambda record: with_follow_up(record, requests=record.turn.requests[:1])),
]


@pytest.mark.parametrize(("check", "spoil"), SPOILERS)
def test_each_check_can_fail(record, check, spoil):
    assert {name for name, _ in SPOILERS} == {each.__name__ for each in CHECKS}
    assert {name for name, _ in problems(spoil(record))} == {check}


@pytest.mark.parametrize("name", [name for name in TARGETS if name != "stdin"])
def test_a_stream_with_an_odd_value_gives_lines_that_read_back(name):
    check, seeds = TARGETS[name]
    for seed in seeds():
        for number in range(40):
            check(grafted(seed, number))
