"""A model with no key and no separate server: llama.cpp in this process, on a loopback port."""

import threading
from pathlib import Path

from yoke_py.providers.embedded.server import Served, start
from yoke_py.providers.embedded.weights import locate

__all__ = ["Served", "serve"]

_starting = threading.Lock()
_running: dict[Path, Served] = {}


def serve(model: str, *, download: bool, window: int | None) -> Served:
    """Block until `model` answers. Its server lasts as long as the process, and keeps its first window."""
    with _starting:
        path = locate(model, download=download)
        if path not in _running:
            _running[path] = start(path, window)
        return _running[path]
