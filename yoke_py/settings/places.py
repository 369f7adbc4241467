"""Where yoker keeps things."""

import os

from yoke_py.settings.options import Settings


def config_dir() -> str:
    return _xdg("XDG_CONFIG_HOME", ".config")


def config_file() -> str:
    return f"{config_dir()}/config.toml"


def state_dir() -> str:
    return _xdg("XDG_STATE_HOME", ".local/state")


def data_dir() -> str:
    return _xdg("XDG_DATA_HOME", ".local/share")


def directory_key(directory: str) -> str:
    """A file name that stands for a directory."""
    import hashlib

    digest = hashlib.sha256(os.fsencode(directory)).hexdigest()[:16]
    return f"{os.path.basename(directory)[:40] or 'root'}-{digest}"


def own_session(workspace: str) -> str:
    """The file behind `--resume`."""
    return f"{state_dir()}/sessions/{directory_key(workspace)}/current.jsonl"


def session_of(settings: Settings) -> str | None:
    return settings.session or (own_session(settings.workspace) if settings.resume else None)


def up_to_git_root(directory: str) -> list[str]:
    """The directory and its parents as far as the repository's root. Outside one, itself alone."""
    chain = [directory]
    while not os.path.lexists(f"{chain[-1]}/.git"):
        if (parent := os.path.dirname(chain[-1])) == chain[-1]:
            return [directory]
        chain.append(parent)
    return chain


def _xdg(variable: str, default: str) -> str:
    base = os.environ.get(variable, "")
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser(f"~/{default}"), "yoker")
