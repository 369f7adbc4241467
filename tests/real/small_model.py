"""The real model of the tests, and a task that is within its reach."""

import os
from pathlib import Path

import pytest

REPO = "HuggingFaceTB/SmolLM2-360M-Instruct"
OLLAMA_NAME = "smol:360m"
CACHE = Path(__file__).parents[2] / ".cache"
FLAGS = ["--tools", "read_file", "--system", "You are a helpful assistant.", "--max-turns", "3"]
# One worker runs them all, so that there is one download, one server and one busy core.
MARKS = [pytest.mark.real, pytest.mark.xdist_group("real"), pytest.mark.timeout(600)]


def hub_env():
    """What this machine needs to reach the hub."""
    names = [
        name for name in os.environ if name.startswith(("HF_", "SSL_")) or name.lower().endswith("_proxy")
    ]
    return {name: os.environ[name] for name in names}


def read_a_word(yoker, *flags, name="notes.txt", word="walrus", stdin=b"", env=None):
    """A turn whose answer can only have come through a tool call."""
    yoker.write(name, f"The secret word is {word}.\n")
    turn = yoker(*flags, *FLAGS, f"Read the file {name}", stdin=stdin, env=env)
    asked, answered = turn.of("assistant")[-2:]
    calls = [
        (block["name"], block["arguments"]["path"]) for block in asked["content"] if "arguments" in block
    ]
    assert (asked["stopReason"], calls) == ("toolUse", [("read_file", name)]), turn
    assert word in turn.results[-1][1]
    assert word in turn.answer, turn
    assert answered["usage"]["output"] > 0
    return turn
