import os
import shutil

import pytest

from tests.real.ollama_server import serving
from tests.real.small_model import fetch


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    if not os.environ.get("YOKER_TEST_REAL"):
        pytest.skip("set YOKER_TEST_REAL=1 to download and run a real model")
    return fetch(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def ollama(small_model, tmp_path_factory):
    """The URL of a real Ollama that serves the small model."""
    if not shutil.which("ollama"):
        pytest.skip("ollama is not installed")
    with serving(small_model, tmp_path_factory.mktemp("ollama")) as url:
        yield url
