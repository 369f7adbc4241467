"""A real Ollama on a free loopback port."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from tests.real.small_model import OLLAMA_NAME

ENDPOINTS = ("ollama", "openai-chat", "anthropic", "openai-responses")


@contextmanager
def serving(weights, home):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1"}
    template = Path(__file__).with_name("smollm2.ollama").read_text()
    (home / "Modelfile").write_text(
        f'FROM {json.dumps(str(weights))}\nTEMPLATE """{template}"""\nPARAMETER num_thread 1\n'
    )
    with (home / "log").open("w") as log:
        server = subprocess.Popen(
            ["ollama", "serve"], env=env, stdout=log, stderr=log, start_new_session=True
        )
    try:
        while not listens(port):
            assert server.poll() is None, (home / "log").read_text()
            time.sleep(0.1)
        created = subprocess.run(["ollama", "create", OLLAMA_NAME], cwd=home, env=env, capture_output=True)
        assert created.returncode == 0, created.stderr
        yield url
    finally:
        os.killpg(server.pid, signal.SIGKILL)  # The model runs in a child.
        server.wait()
        shutil.rmtree(home / ".ollama")


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
