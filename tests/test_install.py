"""yoker, installed away from the checkout, runs a turn. Its dependencies are borrowed, not downloaded."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.conftest import Finished
from tests.fakes import Call, Reply

ROOT = Path(__file__).parents[1]
UV = str(Path(sys.executable).with_name("uv"))
OFFLINE = ["--offline", "--no-cache", "--no-config", "--no-build-isolation"]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    pytest.importorskip("hatchling", reason="the build backend is missing; scripts/test installs it")
    copy = tmp_path / "source"
    for folder in ("yoke_py", "scripts"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "requirements.lock", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    return copy


def borrowing_environment(folder):
    """A path in a .pth file is not searched for more .pth files, so the editable yoker stays out of sight."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return packages


def wheel(source, python, env):
    run(UV, "build", *OFFLINE, "--python", python, "--out-dir", source.parent / "dist", source, env=env)
    return next((source.parent / "dist").glob("*.whl"))


def git_url(source, python, env):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], [*identity, "commit", "-m", "all"]):
        run("git", *step, cwd=source, env=env)
    return f"git+{source.as_uri()}"


def list_files_with(command, yoker, server, **env):
    yoker.write("marker.txt", "")
    server.script = [Reply(calls=[Call("list_files")]), "done"]
    options = {"cwd": yoker.workspace, "env": yoker.env | env, "capture_output": True}
    done = subprocess.run([command, *server.flags(), "list"], input=b"piped text", **options)
    turn = Finished(done.returncode, done.stdout, done.stderr)
    assert (turn.code, turn.answer) == (0, "done"), turn
    assert "marker.txt" in turn.results[0][1]
    assert "piped text" in server.requests[-1].text
    return turn


def package_files(package):
    files = [path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    return {path.relative_to(package) for path in files}


@pytest.mark.parametrize("distribution", [wheel, git_url])
def test_an_installed_copy_is_whole_and_runs_a_turn(distribution, source, tmp_path, yoker, server):
    packages = borrowing_environment(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    target = distribution(source, python, yoker.env)
    # uv takes even a file: git URL for the network when it is offline.
    run(
        UV,
        "pip",
        "install",
        "--no-index",
        *OFFLINE[1:],
        "--no-deps",
        "--python",
        python,
        target,
        env=yoker.env,
    )
    assert package_files(packages / "yoke_py") == package_files(source / "yoke_py")
    shutil.rmtree(source)
    origin = run(python, "-I", "-c", "import yoke_py; print(yoke_py.__file__)")
    assert origin.startswith(str(packages))
    list_files_with(python.with_name("yoker"), yoker, server)


@pytest.fixture
def launcher(source, tmp_path, yoker):
    """scripts/yoker through a symlink, and the log of its installs. The real uv runs, offline."""
    borrowing_environment(source / ".venv")
    (tmp_path / "bin").mkdir()
    log = tmp_path / "installs"
    (uv := tmp_path / "bin/uv").write_text(
        f'#!/bin/sh\necho "$*" >>"{log}"\necho chatter\nexec "{UV}" "$@" --no-deps {" ".join(OFFLINE)}\n'
    )
    uv.chmod(0o755)
    (link := tmp_path / "bin/y").symlink_to(source / "scripts/yoker")
    yoker.env["PATH"] = f"{uv.parent}:{yoker.env['PATH']}"
    return link, log


def test_the_launcher_sets_up_once_and_leaves_the_pipe_and_the_directory_alone(
    launcher, source, yoker, server
):
    command, log = launcher
    for module in ("click", "venv", "yoke_py"):
        yoker.write(f"{module}.py", "raise SystemExit('imported from the workspace')")
    assert "chatter" in list_files_with(command, yoker, server, PYTHONPATH=".").stderr
    assert list((source / "yoke_py/ui").rglob("*.pyc"))
    assert list_files_with(command, yoker, server, PYTHONPATH=".").stderr == ""
    assert len(log.read_text().splitlines()) == 1
    older = (source / "requirements.lock").stat().st_mtime - 10
    os.utime(source / ".venv/installed-embedded", (older, older))
    assert "chatter" in list_files_with(command, yoker, server).stderr


def test_both_ends_of_a_pipe_can_be_the_first_run(launcher, yoker, server):
    command, log = launcher
    server.script = ["one", "two"]
    pipe = '"$0" "$@" first </dev/null | "$0" "$@" -o text second'
    assert run("sh", "-c", pipe, command, *server.flags(), cwd=yoker.workspace, env=yoker.env) == "two\n"
    assert len(log.read_text().splitlines()) == 1


def test_the_lock_file_satisfies_the_project_and_names_no_source():
    lines = [line for line in (ROOT / "requirements.lock").read_text().splitlines() if line[0] != "#"]
    pins = [Requirement(line) for line in lines]
    assert not any(pin.url for pin in pins)
    locked = {pin.name: next(iter(pin.specifier)).version for pin in pins}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for group in [project["dependencies"], *project["optional-dependencies"].values()]:
        for wanted in map(Requirement, group):
            if wanted.name != project["name"]:
                assert locked[canonicalize_name(wanted.name)] in wanted.specifier
