"""What a real Ollama sent on each of its endpoints, replayed with no model."""

import json

import pytest

from tests.fakes import Raw
from tests.providers.adapters import Target
from tests.real.ollama_server import ENDPOINTS
from tests.real.record import STEPS, stream_path
from tests.real.small_model import read_a_word

pytestmark = pytest.mark.parametrize("api", ENDPOINTS)


def test_a_tool_turn_replays_through_the_command(yoker, server, api):
    server.script = [Raw(stream_path(api, step).read_bytes()) for step in STEPS]
    turn = read_a_word(yoker, *server.flags(api))
    asked, answered = turn.of("assistant")
    (call,) = asked["content"]
    assert call["arguments"] == {"path": "notes.txt"}
    assert f'"{call["id"]}"' in stream_path(api, "call").read_text()
    assert (turn.code, turn.answer) == (0, "The file says: The secret word is walrus.")
    usage = [(reply["usage"]["input"], reply["usage"]["output"]) for reply in (asked, answered)]
    assert usage == [(304, 31), (371, 12)]


@pytest.mark.parametrize("step", STEPS)
def test_a_stream_reads_the_same_byte_by_byte(api, step):
    def read(*chunks):
        reply, _, error = Target(api).read(*chunks)
        assert not error
        return json.loads(reply.line) | {"timestamp": 0}

    body = stream_path(api, step).read_bytes()
    assert read(*(bytes([byte]) for byte in body)) == read(body)
