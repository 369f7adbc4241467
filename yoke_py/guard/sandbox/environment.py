"""What a child process inherits, and which programs may run unconfined."""

import os

from yoke_py.guard.paths import within_any
from yoke_py.guard.policy import Policy
from yoke_py.guard.redact import is_secret_name

# Git dies on a count whose GIT_CONFIG_KEY_n is gone, and CI systems put tokens in the values.
_GIT_SETTINGS = ("GIT_CONFIG_COUNT", "GIT_CONFIG_VALUE_", "GIT_CONFIG_PARAMETERS")


def child_environment(policy: Policy) -> dict[str, str]:
    keys = {os.environ.get(name) for name in policy.key_variables - set(policy.pass_env)} - {""}
    return {
        name: value
        for name, value in os.environ.items()
        if name in policy.pass_env
        or not (is_secret_name(name) or name.startswith(_GIT_SETTINGS) or value in keys)
    }


def trusted_program(name: str, policy: Policy) -> str | None:
    """A program on PATH, but none that the repository brought or a command wrote, as in `.venv/bin`."""
    writable = (policy.workspace, *policy.allow_write)
    folders = [each for each in map(os.path.realpath, os.get_exec_path()) if not within_any(each, writable)]
    paths = (f"{folder}/{name}" for folder in [*folders, *os.defpath.split(":")])
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)
