"""Output, time limits and endings of commands, and the choice of a sandbox."""

import json
import os
import shutil
import signal
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from tests.fakes import Call, Reply

SECRET = "sk-test-0123456789abcdefghij"
needs_nu = pytest.mark.skipif(not shutil.which("nu"), reason="Nushell is not installed")


def sleeper():
    """A command that no other test runs."""
    return f"sleep 100.{uuid.uuid4().int % 10**12}"


def running(command):
    wanted, count = command.replace(" ", "\0").encode() + b"\0", 0
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            count += path.read_bytes() == wanted
    return count


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_exit_codes_stdin_background_jobs_and_timeouts(box):
    sleep = sleeper()
    calls = [
        {"command": "echo out; echo err >&2; exit 3"},
        {"command": "cat; echo $(readlink /proc/self/fd/0); : < /dev/tty"},
        {"command": f"{sleep} & timeout 200 {sleep} & echo started"},
        {"command": f"trap '' TERM; echo partial; {sleep}", "timeout": 0.5},
        {"command": "printf 'a\\377b'; kill -9 $$"},
        {"command": "echo \0"},
        {"command": "#" * 200_000},
    ]
    finished = box.calls(*(Call("bash", each) for each in calls), flags=["--tools", "bash"])
    code, stdin, background, timeout, killed, nul, long = finished.results
    assert code == (True, "out\nerr\n[exit code 3]")
    assert stdin[0] and stdin[1].startswith("/dev/null\n")
    assert background == (False, "started\n")
    assert timeout[0] and timeout[1].startswith("partial\n[Timed out after 0.5 s")
    assert killed == (True, "a\ufffdb\n[exit code 137]")
    assert nul[0] and "NUL" in nul[1] and long[0] and "at most" in long[1]
    eventually(lambda: not running(sleep))


@pytest.mark.skipif(not (shutil.which("javac") and shutil.which("java")), reason="no JDK is installed")
def test_java_can_make_temporary_files(auto):
    body = 'System.out.print(java.io.File.createTempFile("made", System.getProperty("own")));'
    auto.write("T.java", f"class T {{ public static void main(String[] a) throws Exception {{ {body} }} }}")
    [(failed, text)] = auto.bash("java T.java", env={"JAVA_TOOL_OPTIONS": "-Down=.mine"})
    assert not failed and text.endswith(".mine"), text


def test_the_tool_timeout_is_the_ceiling(auto):
    call = Call("bash", {"command": "sleep 100", "timeout": 500})
    [(failed, text)] = auto.calls(call, flags=["--tools", "bash", "--tool-timeout", "0.3"]).results
    assert failed and "after 0.3 s" in text and "--tool-timeout" in text


def test_long_output_keeps_its_head_and_tail_in_bounded_memory(auto):
    results = auto.bash(
        "seq 100000",
        "yes",
        "printf start; head -c 50000000 /dev/zero | tr '\\0' x; printf end",
        "seq 1900",
        "grep VmHWM /proc/$PPID/status",
        flags=["--sandbox", "landlock"],
    )
    numbers, endless, line, whole, peak = (text for _, text in results)
    assert all(len(text.encode()) <= 50 * 1024 and text.count("\n") < 2000 for _, text in results)
    assert numbers.startswith("1\n2\n") and numbers.endswith("99999\n100000\n") and "[Cut:" in numbers
    assert results[1][0] and "Stopped after 256 MiB" in endless
    assert line.startswith("startxx") and line.endswith("xxend")
    assert whole.split() == [str(number) for number in range(1, 1901)]
    assert int(peak.split()[1]) < 80_000


def test_live_output_comes_while_the_command_runs_and_splits_no_secret(auto, server):
    command = (
        f"echo one; until [ -e go ]; do sleep .01; done; printf {SECRET[:9]}; sleep .1; echo {SECRET[9:]}"
    )
    server.script = [Reply(calls=[Call("bash", {"command": command})]), "done"]
    with auto.start(*server.flags(), "--tools", "bash", "go", env={"MY_TOKEN": SECRET}) as process:
        texts = []
        for line in map(json.loads, process.stdout):
            if line.get("type") == "progress_message":
                texts.append(line["text"])
                auto.write("go", "")
    assert texts == ["one\n", "[redacted]\n"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_run(box, server, number):
    sleep = sleeper()
    command = f"echo x > yoker.toml; {sleep} & timeout 200 {sleep} & {sleep}"
    server.script = [Reply(calls=[Call("bash", {"command": command})])]
    with box.start(*server.flags(), "--tools", "bash", "go") as process:
        eventually(lambda: running(sleep) == 3)
        process.send_signal(number)
        out, _ = process.communicate()
    eventually(lambda: not running(sleep))
    eventually(lambda: all(name.startswith("yoker-kept-") for name in os.listdir(box.temp)))
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number and b'"isError":true' in out
        assert not (box.workspace / "yoker.toml").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="Seatbelt works on macOS")
def test_a_sandbox_is_chosen_by_running_it(auto, server):
    refused = auto(*server.flags(), "--tools", "bash", "--sandbox", "seatbelt", "go", code=2)
    assert "--sandbox off" in refused.stderr
    auto.write("~/bin/bwrap", "#!/bin/sh\necho no namespaces >&2; exit 1\n").chmod(0o755)
    env = {"PATH": f"{auto.home}/bin:{auto.env['PATH']}"}
    refused = auto(*server.flags(), "--tools", "bash", "--sandbox", "bubblewrap", "go", code=2, env=env)
    assert "no namespaces" in refused.stderr
    assert auto.bash("touch ../a", env=env)[0][0]
    unconfined = auto.bash("touch ../a; echo $MY_KEY", flags=["--sandbox", "off"], env={"MY_KEY": "x"})
    assert unconfined == [(False, "\n")] and (auto.root / "a").exists()


@pytest.mark.parametrize("box", ["bubblewrap-root"], indirect=True)
def test_a_file_that_goes_just_before_it_is_covered_stops_no_command(box):
    netrc = box.write("~/.netrc", "")
    late = f'case "$*" in *.netrc*) rm {netrc};; esac; exec {shutil.which("bwrap")} "$@"'
    box.write("~/bin/bwrap", f"#!/bin/sh\n{late}\n").chmod(0o755)
    env = {"PATH": f"{box.home}/bin:{box.env['PATH']}"}
    assert box.bash("echo once >> log; cat log", env=env) == [(False, "once\n")]
    assert not netrc.exists()


def test_programs_planted_on_the_path_do_not_run_unconfined(auto):
    auto.commit({"a": ""})
    for name in ("bwrap", "git"):
        auto.write(f"bin/{name}", f"#!/bin/sh\ntouch {auto.root}/ran\n").chmod(0o755)
    calls = Call("bash", {"command": "echo hi"}), Call("git", {"operation": "branch"})
    env = {"PATH": f"bin:{auto.workspace}/bin:{auto.env['PATH']}"}
    assert auto.calls(*calls, flags=["--tools", "code"], env=env).results == [
        (False, "hi\n"),
        (False, "* main\n"),
    ]
    assert not (auto.root / "ran").exists()


@needs_nu
def test_nu_takes_input_gives_nuon_and_is_confined(box):
    box.write("~/.netrc", "plain words")
    calls = [
        {"command": "$in | where n > 1 # a comment", "input": [{"n": 1}, {"n": 2}]},
        {"command": "def twice [] { $in * 2 }\n21 | twice"},
        {"command": "str upcase", "input": "it's"},
        {"command": "'x' | save ../outside"},
        {"command": "open --raw ~/.netrc"},
        {"command": "1 +"},
    ]
    results = box.calls(*(Call("nu", each) for each in calls), flags=["--tools", "nu"]).results
    assert results[:3] == [(False, "[[n]; [2]]"), (False, "42"), (False, '"IT\'S"')]
    assert all(failed and "plain words" not in text for failed, text in results[3:])
    assert not (box.root / "outside").exists()


@needs_nu
def test_nu_loads_its_start_up_script_modules_and_plugins(auto, server):
    auto.write("lib one/greet.nu", "export def hello [] { 'hi' }")
    auto.write("lib two/count.nu", "export def three [] { 3 }")
    auto.write("it's #1.nu", "use greet.nu hello\n$env.FROM = 'config'")
    flags = ["--tools", "nu", "-I", "lib one", "-I", "lib two", "--nu-config", "it's #1.nu"]
    call = Call(
        "nu",
        {"command": "let given = $in; use count.nu three; [(hello) $env.FROM (three) $given]", "input": 4},
    )
    assert auto.calls(call, flags=flags).results == [(False, "[hi, config, 3, 4]")]
    auto.write("broken.nu", "error make {msg: 'it broke'}")
    auto.write("nu_plugin_bad", "#!/bin/sh\n").chmod(0o755)
    for flag, name, cause in [
        ("--nu-config", "broken.nu", "it broke"),
        ("--config", "broken.nu", "it broke"),
        ("--nu-config", "absent.nu", "absent.nu"),
        ("--plugin", "nu_plugin_bad", "--plugin"),
    ]:
        assert cause in auto(*server.flags(), "--tools", "nu", flag, name, "go", code=2).stderr


@needs_nu
def test_nu_runs_real_plugins(auto):
    plugins = [
        Path(shutil.which("nu")).resolve().with_name(f"nu_plugin_{name}") for name in ("inc", "formats")
    ]
    if not all(plugin.exists() for plugin in plugins):
        pytest.skip("Nushell came without its plugins")
    flags = ["--tools", "nu", "--plugin", plugins[0], "--plugin", plugins[1]]
    call = Call("nu", {"command": '"[a]\\nb=1" | from ini | get a.b | into int | inc'})
    assert auto.calls(call, flags=flags).results == [(False, "2")]
