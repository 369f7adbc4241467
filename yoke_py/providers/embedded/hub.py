"""Downloads a model from the Hugging Face hub."""

import errno
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled

from yoke_py.errors import Unavailable, UsageError
from yoke_py.providers.embedded import convert

PREFERRED_QUANTS = ("Q4_K_M", "Q8_0")
_PART = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")


class NotServed(UsageError):
    """The hub answered, and will not give this model. Unlike a network fault, that justifies a fallback."""

    def __init__(self, repo: str, status: int) -> None:
        self.summary = f"the hub will not serve {repo} (HTTP {status})"
        super().__init__(f"{self.summary}: check the name, and set HF_TOKEN if the model is gated or private")


def fetch(repo: str, quant: str | None, folder: Path) -> list[Path]:
    """Return the model's GGUF files, in order, somewhere under `folder`."""
    folder.mkdir()
    with _hub_errors(repo):
        tree = huggingface_hub.list_repo_tree(repo, recursive=True)
        sizes = {entry.path: entry.size for entry in tree if isinstance(entry, huggingface_hub.RepoFile)}
    if names := choose(repo, sizes, quant):
        _announce(repo, sum(sizes[name] for name in names), folder)
        return [_download(repo, name, folder) for name in names]
    unconvertible = UsageError(
        f"{repo} has no GGUF file, and only SmolLM2 is converted: name a GGUF repository of this model"
    )
    if not sizes.keys() >= {*convert.DESCRIPTION, convert.WEIGHTS}:
        raise unconvertible
    if quant and quant.upper() != convert.QUANT:
        raise UsageError(f"{repo} has no GGUF file, and conversion gives only {convert.QUANT}: drop :{quant}")
    for name in convert.DESCRIPTION:
        _download(repo, name, folder)
    if not convert.is_smollm2(folder):
        raise unconvertible
    _announce(repo, sizes[convert.WEIGHTS], folder, growth=convert.GROWTH)
    _download(repo, convert.WEIGHTS, folder)
    print("yoker: converting it to GGUF, which takes about half a minute", file=sys.stderr)
    return [convert.to_gguf(folder)]


def choose(repo: str, files: Iterable[str], quant: str | None) -> list[str]:
    """The parts of the one model among `files` that `quant` names; none if there is no GGUF at all."""
    models: dict[str, list[str]] = {}
    for name in sorted(files):
        # An mmproj file is a vision model's image encoder, and no model by itself.
        if name.endswith(".gguf") and "mmproj" not in name.lower():
            models.setdefault(_PART.sub("", name).removesuffix(".gguf"), []).append(name)
    for wanted in [quant] if quant else PREFERRED_QUANTS:
        ending = re.compile(rf"(^|[-._/]){re.escape(wanted)}$", re.IGNORECASE)
        if matches := [stem for stem in models if ending.search(stem)]:
            return models[min(matches, key=len)]
    if not models or (len(models) == 1 and not quant):
        return next(iter(models.values()), [])
    offered = ", ".join(sorted({repr(re.split(r"[-./]", stem)[-1]) for stem in models}))
    raise UsageError(f"{repo} has no {quant or 'usual'} file: add :QUANT with one of {offered}")


def _announce(repo: str, size: int, folder: Path, growth: float = 1) -> None:
    needed, free = size * growth, shutil.disk_usage(folder).free
    if needed > free:
        raise OSError(f"it needs {needed / 1e9:.1f} GB of disk, and {free / 1e9:.1f} GB is free")
    print(f"yoker: downloading {repo}, {size / 1e9:.2f} GB, once", file=sys.stderr)


def _download(repo: str, name: str, folder: Path) -> Path:
    # The library draws the progress bar, when stderr is a terminal.
    with _hub_errors(repo):
        return Path(huggingface_hub.hf_hub_download(repo, name, local_dir=folder))


@contextmanager
def _hub_errors(repo: str) -> Iterator[None]:
    try:
        yield
    except HFValidationError as error:
        raise UsageError(f"{repo!r} is no repository name: {error}") from error
    except OfflineModeIsEnabled as error:
        raise UsageError(f"{repo} is not downloaded yet, and HF_HUB_OFFLINE is set") from error
    except Exception as error:
        # A full disk is not the hub's fault. All else is: the library lets through the errors of its
        # HTTP clients, which share no base class, and wraps some refusals in errors of its own.
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        refusal = error if isinstance(error, HfHubHTTPError) else error.__cause__
        if isinstance(refusal, HfHubHTTPError) and refusal.response.status_code in (401, 403, 404, 410, 451):
            raise NotServed(repo, refusal.response.status_code) from error
        raise Unavailable(f"cannot download {repo}: {' '.join(str(error).split())}") from error
