"""Installs this checkout into .venv with one extra, at the versions of requirements.lock.

Run by setup.sh, from the checkout, with nothing but the standard library.
"""

import compileall
import fcntl
import shutil
import subprocess
import sys
import venv
from collections.abc import Iterator
from pathlib import Path

ROOT = Path.cwd()
VENV = ROOT / ".venv"
PYTHON = str(VENV / "bin" / "python")
# Inside a virtual environment, sys.executable is not the Python that has the system's pip.
SYSTEM_PYTHON = sys._base_executable


def succeeds(*command: str) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


def installers() -> Iterator[list[str]]:
    """Fastest first. pip is still tried after uv, which does not read pip's mirror settings."""
    if uv := shutil.which("uv"):
        yield [uv, "pip", "install", "--quiet", "--python", PYTHON, "--compile-bytecode"]
    if succeeds(PYTHON, "-I", "-m", "pip", "--version") or succeeds(PYTHON, "-I", "-m", "ensurepip"):
        yield [PYTHON, "-I", "-m", "pip", "install", "-qq", "--no-user"]
    elif succeeds(SYSTEM_PYTHON, "-E", "-P", "-m", "pip", "--version"):
        # Debian leaves out ensurepip. Its pip refuses to touch the system, but will fill a venv.
        yield [SYSTEM_PYTHON, "-E", "-P", "-m", "pip", "--python", PYTHON, "install", "-qq", "--no-user"]
    else:
        print("yoker: this Python has no pip: install uv, or python3-venv on Debian and Ubuntu", flush=True)


def is_current(stamp: Path) -> bool:
    if not stamp.exists() or stamp.read_bytes() != bytes(ROOT) + b"\n":
        return False
    sources = (ROOT / "requirements.lock", ROOT / "pyproject.toml")
    return all(source.stat().st_mtime_ns <= stamp.stat().st_mtime_ns for source in sources)


def create_venv() -> None:
    # The link to a Python that has since been removed would stay dangling, and its packages may not fit.
    for stale in [*VENV.glob("bin/python*"), *VENV.glob("installed-*")]:
        stale.unlink()
    venv.create(VENV, symlinks=True)


def install(extra: str) -> None:
    print(f"yoker: installing the '{extra}' extra into {VENV}, once; this may take minutes", flush=True)
    wanted = ["--constraint", "requirements.lock", "--editable", f".[{extra}]"]
    if extra == "dev":
        wanted += ["hatchling", "editables"]  # The build backend, so that tests can build with no network.
    if not any(subprocess.run([*installer, *wanted]).returncode == 0 for installer in installers()):
        print("yoker: the set-up failed; mend the cause above and run the command again")
        sys.exit(2)
    # Installers compile what they copy, and an editable package is not copied.
    compileall.compile_dir(ROOT / "yoke_py", quiet=2)


def main(extra: str) -> None:
    VENV.mkdir(exist_ok=True)
    with (VENV / "setup.lock").open("w") as lock:
        # Both ends of a pipe arrive here at once. The second finds the work done.
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not Path(PYTHON).exists():
            create_venv()
        stamp = VENV / f"installed-{extra}"
        if not is_current(stamp):
            install(extra)
            stamp.write_bytes(bytes(ROOT) + b"\n")


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        print(f"yoker: cannot set up {VENV}: {error}")
        sys.exit(2)
