import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.real.small_model import CACHE, OLLAMA_NAME, REPO, hub_env


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    """The GGUF file of the real 360M model, fetched and converted by the embedded provider's own code."""
    if not os.environ.get("YOKER_TEST_REAL"):
        pytest.skip("set YOKER_TEST_REAL=1 to download and run a real model")
    fetch = f"from yoke_py.providers.embedded.weights import locate; print(locate({REPO!r}, download=True))"
    env = hub_env() | {"HOME": str(tmp_path_factory.mktemp("home")), "XDG_CACHE_HOME": str(CACHE)}
    found = subprocess.run([sys.executable, "-c", fetch], env=env, stdout=subprocess.PIPE, check=True)
    return Path(os.fsdecode(found.stdout.strip()))


@pytest.fixture(scope="session")
def ollama(small_model, tmp_path_factory):
    """The URL of a real Ollama that serves the small model."""
    if not shutil.which("ollama"):
        pytest.skip("ollama is not installed")
    with ollama_serving(small_model, tmp_path_factory.mktemp("ollama")) as url:
        yield url


@contextmanager
def ollama_serving(weights, home):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1"}
    template = Path(__file__).with_name("smollm2.ollama").read_text()
    (home / "Modelfile").write_text(
        f'FROM {json.dumps(str(weights))}\nTEMPLATE """{template}"""\n'
        "PARAMETER temperature 0\nPARAMETER num_predict 100\nPARAMETER num_thread 1\n"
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
