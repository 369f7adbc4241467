"""Records fixtures/streams from a real Ollama: python -m tests.real.record"""

import tempfile
import urllib.request
from pathlib import Path

from tests.conftest import Yoker
from tests.fakes import FakeProvider, Raw
from tests.real.ollama_server import ENDPOINTS, serving
from tests.real.small_model import OLLAMA_NAME, ROOT, fetch, read_a_word

STREAMS = ROOT / "fixtures/streams"
STEPS = ("call", "answer")


def stream_path(api, step):
    return STREAMS / f"{api}-{step}.{'ndjson' if api == 'ollama' else 'sse'}"


def record(yoker, url, api):
    steps = iter(STEPS)

    def relay(request):
        headers = {"Content-Type": "application/json"}
        with urllib.request.urlopen(
            urllib.request.Request(url + request.path, request.raw, headers)
        ) as reply:
            body = reply.read()
        stream_path(api, next(steps)).write_bytes(body)
        return Raw(body, content_type=reply.headers["Content-Type"])

    with FakeProvider(relay, validate=False) as relaying:
        read_a_word(yoker, *relaying.flags(api, OLLAMA_NAME))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, serving(fetch(scratch), Path(scratch)) as ollama:
        command = Yoker(Path(scratch).resolve(), ollama.rpartition(":")[2])
        for endpoint in ENDPOINTS:
            record(command, ollama, endpoint)
