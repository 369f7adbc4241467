"""From a model's name to a GGUF file on disk, through the cache."""

import fcntl
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from yoke_py.errors import UsageError, missing_extra
from yoke_py.providers.embedded.server import llama_cpp

_NAME = re.compile(r"(\w[\w.-]{0,95}/\w[\w.-]{0,95})(?::(\w[\w.-]{0,95}))?", re.ASCII)


class HubModel(NamedTuple):
    repo: str
    quant: str | None = None

    def __str__(self) -> str:
        return f"{self.repo}:{self.quant}" if self.quant else self.repo

    @property
    def folder(self) -> Path:
        # The XDG rules say to ignore a relative path.
        home = Path(os.environ.get("XDG_CACHE_HOME", ""))
        cache = home if home.is_absolute() else Path.home() / ".cache"
        return cache / "yoker" / "models" / self.repo.lower() / (self.quant or "default").lower()


BEST = HubModel("unsloth/Qwen3-4B-Instruct-2507-GGUF", "Q4_K_M")
FALLBACK = HubModel("HuggingFaceTB/SmolLM2-1.7B-Instruct")


def locate(model: str, *, download: bool) -> Path:
    if model.lower().endswith(".gguf"):
        return _local(model)
    choices = [BEST, FALLBACK] if model == "default" else [_parse(model)]
    for choice in choices:
        if path := _cached(choice):
            return path
    if not download:
        flag = "embedded" if model == "default" else f"embedded/{model}"
        raise UsageError(f"the session's model is not on this machine: pass -m {flag} to download it")
    llama_cpp()  # Fail before fetching gigabytes that could not be run.
    try:
        return _fetch(*choices)
    except ModuleNotFoundError as error:
        raise missing_extra("embedded") from error


def _local(model: str) -> Path:
    try:
        path = Path(os.path.expanduser(model)).absolute()
        if stat.S_ISREG(path.stat().st_mode):
            with path.open("rb") as file:
                if file.read(4) == b"GGUF":
                    return path
    except OSError as error:
        hint = "an absolute path has two slashes, as in embedded//models/a.gguf"
        raise UsageError(f"cannot read the model {model!r}: {error.strerror} ({hint})") from error
    except ValueError as error:
        raise UsageError(f"cannot read the model {model!r}: {error}") from error
    raise UsageError(f"{model!r} is not a GGUF file")


def _parse(model: str) -> HubModel:
    if match := _NAME.fullmatch(model):
        return HubModel(match[1], match[2])
    raise UsageError(f"{model!r} is no embedded model: use embedded/PATH.gguf or embedded/OWNER/REPO[:QUANT]")


def _cached(model: HubModel) -> Path | None:
    # Of a model in several parts, llama.cpp takes the first and finds the rest.
    return min(model.folder.glob("*.gguf"), default=None)


def _fetch(model: HubModel, fallback: HubModel | None = None) -> Path:
    from yoke_py.providers.embedded import hub

    try:
        with _locked(model.folder):
            return _cached(model) or _fill(model)
    except hub.NotServed as error:
        if fallback is None:
            raise
        print(f"yoker: {error.summary}; taking {fallback}", file=sys.stderr)
        return _fetch(fallback)
    except OSError as error:
        raise UsageError(
            f"cannot store {model}: {error}; set XDG_CACHE_HOME to use another folder"
        ) from error


def _fill(model: HubModel) -> Path:
    """Work beside the model's folder and rename at the end, so that the folder is whole or absent."""
    from yoke_py.providers.embedded import hub

    work = model.folder.with_name(f".{model.folder.name}.partial")
    shutil.rmtree(work, ignore_errors=True)  # Left by a killed run.
    try:
        (ready := work / "ready").mkdir(parents=True)
        files = hub.fetch(model.repo, model.quant, work / "download")
        for file in files:
            with file.open("rb") as written:
                os.fsync(written.fileno())
            file.rename(ready / file.name)
        ready.rename(model.folder)
    finally:
        shutil.rmtree(work, ignore_errors=True)
    return model.folder / files[0].name


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f".{folder.name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("yoker: waiting for another run that is fetching this model", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
