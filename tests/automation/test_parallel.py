"""The recipe for several machines, with GNU parallel and two sshd on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress

import pytest

from tests.docs import examples
from tests.fakes import Reply

SSHD = shutil.which("sshd", path="/usr/sbin:/usr/bin")
pytestmark = pytest.mark.skipif(
    not (SSHD and all(map(shutil.which, ["parallel", "jq", "pgrep"])))
    or (os.geteuid() == 0 and not os.path.isdir("/run/sshd")),
    reason="needs GNU parallel, jq and sshd",
)


def family(pid):
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()
    return [pid, *(each for child in children for each in family(int(child)))]


def stop(host):
    if host.poll() is None:
        for pid in family(host.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        host.wait()


def start_host(yoker, name, key, environment):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    variables = " ".join(f"{name}={value}" for name, value in environment.items())
    serving = f"ListenAddress 127.0.0.1:{port}\nHostKey {key}\nAuthorizedKeysFile {key}.pub\n"
    serving += f"StrictModes no\nPidFile none\nUsePAM yes\nSetEnv {variables}\n"
    with open(yoker.home / "ssh_config", "a") as config:
        config.write(f"Host {name}\nHostName 127.0.0.1\nPort {port}\nIdentityFile {key}\nBatchMode yes\n")
        config.write("StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel ERROR\n")
    host = subprocess.Popen([SSHD, "-D", "-f", yoker.write(f"~/{name}", serving)], cwd=yoker.home)
    while host.poll() is None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return host
        time.sleep(0.05)
    pytest.fail("sshd did not start")


def test_every_job_gets_a_result_though_a_host_stops_midway(yoker, server):
    spread, collect = examples("docs/batch.md", "sh")["More than one machine"]
    key = yoker.home / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    yoker.write("jobs.jsonl", "".join(json.dumps({"id": n, "prompt": f"q{n}"}) + "\n" for n in range(100)))

    def shell(script, logins=""):
        env = yoker.env | {"HOSTS": logins, "PARALLEL_SSH": f"ssh -F {yoker.home}/ssh_config"}
        return subprocess.run(["bash", "-c", script], env=env, cwd=yoker.workspace, capture_output=True)

    def model(request):
        name = request.body["model"]
        if name == "doomed" and sum(each.body["model"] == name for each in server.requests) == 12:
            stop(hosts[name])
        return Reply(f"{name} {request.body['messages'][-1]['content']}", delay=0.1)

    server.script = model
    with ExitStack() as stack:
        hosts = {}
        for name in ("doomed", "steady"):
            settings = {"YOKER_MODEL": name, "YOKER_BASE_URL": server.base_url("openai-chat")}
            hosts[name] = start_host(yoker, name, key, yoker.env | settings)
            stack.callback(stop, hosts[name])
        first = shell(spread, "1/doomed,1/steady")
        assert first.returncode != 0 and hosts["doomed"].poll() is not None, first
        second = shell(spread, "1/steady")
        assert second.returncode == 0, second
    results = [json.loads(line) for line in shell(collect).stdout.splitlines()]
    assert sorted(each["id"] for each in results) == list(range(100))
    assert all(each["text"].endswith(f" q{each['id']}") for each in results)
    assert len(server.requests) <= 120
