"""Starts llama.cpp's server on a GGUF file."""

import http.client
import json
import os
import secrets
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from yoke_py.errors import UsageError, missing_extra

# The whole window is allocated at the start, about 1.5 GB for this many tokens with either default model.
DEFAULT_WINDOW = 8192
# Generation is bound by memory, so more threads than this only contend.
MAX_THREADS = 8

# A server stops when its object is collected.
_servers: list[object] = []


class Served(NamedTuple):
    base_url: str
    key: str
    window: int


def llama_cpp() -> Any:
    # Read as the library loads. By default its threads spin a hundred times longer, which on a busy machine
    # starves the thread that they wait for.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    try:
        import xllamacpp
    except ModuleNotFoundError as error:
        raise missing_extra("embedded") from error
    except ImportError as error:
        hint = "; install libgomp1 (Debian, Ubuntu) or libgomp (Fedora)" if "libgomp" in str(error) else ""
        raise UsageError(f"llama.cpp does not load on this system: {error}{hint}") from error
    return xllamacpp


def start(path: Path, window: int | None) -> Served:
    key = secrets.token_urlsafe(32)
    try:
        server = llama_cpp().Server(_params(path, key, window or DEFAULT_WINDOW))
    except MemoryError as error:
        raise UsageError(f"no memory for {path}: pass a smaller --context-window or model") from error
    except (RuntimeError, OverflowError) as error:
        raise UsageError(f"llama.cpp cannot load {path}: {' '.join(str(error).split())}") from error
    _servers.append(server)
    address = server.listening_address
    return Served(f"{address}/v1", key, _granted_window(address, key))


def _params(path: Path, key: str, window: int) -> Any:
    params = llama_cpp().CommonParams()
    params.model.path = str(path)
    # Replies name the model, and would otherwise carry its path into the session.
    params.model_alias = {path.stem}
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    # Without a key, any local user and any open web page could use the port.
    params.api_keys = [key]
    params.ui = False
    params.endpoint_slots = False
    params.verbosity = -1
    params.warmup = False
    params.n_ctx = window
    # A small model can repeat itself until the window is full. A request's max_tokens replaces this.
    params.n_predict = window // 4
    # Idle prompts would otherwise be kept in up to 8 GB of memory.
    params.cache_ram_mib = 0
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = min(_cores(), MAX_THREADS)
    if "smollm2" in path.name.lower():
        # SmolLM2's own template drops tools, and at any temperature it mistypes paths.
        params.chat_template = Path(__file__).with_name("smollm2.jinja").read_text(encoding="utf-8")
        params.sampling.temp = 0
    return params


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _granted_window(address: str, key: str) -> int:
    """llama.cpp rounds the window up, and cuts it to the length that the model was trained on."""
    with closing(http.client.HTTPConnection(address.removeprefix("http://"))) as connection:
        connection.request("GET", "/props", headers={"Authorization": f"Bearer {key}"})
        return int(json.load(connection.getresponse())["default_generation_settings"]["n_ctx"])
