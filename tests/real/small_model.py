"""The real model of the tests, and a task that is within its reach."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import text_of

REPO = "HuggingFaceTB/SmolLM2-360M-Instruct"
OLLAMA_NAME = "smol:360m"
ROOT = Path(__file__).parents[2]
CACHE = ROOT / ".cache"
FLAGS = ["--tools", "read_file", "--system", "You are a helpful assistant.", "--max-turns", "3"]
# Ollama's /v1 endpoints sample at temperature 1 unless asked, whatever the Modelfile says.
FLAGS += ["--temperature", "0", "--max-tokens", "100"]
STOPPED_BY_A_LIMIT = 3
# One worker runs them all, so that there is one download, one server and one busy core.
MARKS = [pytest.mark.real, pytest.mark.xdist_group("real"), pytest.mark.timeout(600)]


def hub_env():
    """What this machine needs to reach the hub."""
    names = [
        name for name in os.environ if name.startswith(("HF_", "SSL_")) or name.lower().endswith("_proxy")
    ]
    return {name: os.environ[name] for name in names}


def fetch(home):
    """The model's GGUF file, fetched and converted by the embedded provider's own code."""
    code = f"from yoke_py.providers.embedded.weights import locate; print(locate({REPO!r}, download=True))"
    env = hub_env() | {"HOME": str(home), "XDG_CACHE_HOME": str(CACHE)}
    found = subprocess.run([sys.executable, "-c", code], env=env, stdout=subprocess.PIPE, check=True)
    return Path(os.fsdecode(found.stdout.strip()))


def read_a_word(yoker, *flags, name="notes.txt", word="walrus", stdin=b"", env=None):
    """A turn in which the model reads a file and is asked again. What it says then is its own affair."""
    yoker.write(name, f"The secret word is {word}.\n")
    turn = yoker(*flags, *FLAGS, f"Read the file {name}", stdin=stdin, env=env, code=None)
    assert turn.code in (0, STOPPED_BY_A_LIMIT), turn
    prompt = turn.messages.index(turn.of("user")[-1])
    asked, result, *later = turn.messages[prompt + 1 :]
    call = next((block for block in asked["content"] if block["type"] == "toolCall"), {})
    assert (asked["stopReason"], call.get("name")) == ("toolUse", "read_file"), turn
    assert (result["toolCallId"], result["isError"]) == (call["id"], False), turn
    assert word in text_of(result)
    answered = next(line for line in later if line["role"] == "assistant")
    assert answered["content"], turn
    assert 0 < prompt_tokens(asked) < prompt_tokens(answered)
    assert answered["usage"]["output"] > 0
    return turn


def prompt_tokens(reply):
    return reply["usage"]["input"] + reply["usage"]["cache_read"]
