"""How to set up and call yoker and each peer. JSON stands in for YAML, which accepts it."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from tests.fakes import Call

CACHE = Path(__file__).resolve().parent.parent / ".cache"
PEER_BIN = CACHE / "peers/bin"
WINDOW = 100_000_000


@dataclass
class Command:
    argv: list
    stdin: Path | None = None
    env: dict = field(default_factory=dict)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def jsonl(values):
    return "".join(json.dumps(value, separators=(",", ":")) + "\n" for value in values)


def blocks(text, kind="text"):
    return [{"type": kind, "text": text}]


class Program:
    """`turn` is a plain prompt and `tool_turn` one that may read files.

    `seed` leaves a one-turn session behind, and `grow` adds (role, text) pairs to it and returns the command
    that continues it.
    """

    api = "openai-chat"

    def __init__(self, home, server):
        self.home, self.server = home, server
        self.configure(server.base_url(self.api))

    def configure(self, url):
        pass

    def tool_turn(self):
        return self.turn()

    def seed(self):
        return self.turn()


class Yoker(Program):
    name = "yoker"
    path = Path(sys.executable).with_name("yoker")

    def turn(self, *options, stdin=None):
        return Command([self.path, *self.server.flags(self.api), *options, "hi"], stdin)

    def read_call(self, path):
        return Call("read_file", {"path": path})

    def grow(self, history, printed):
        lines = [json.loads(line) for line in printed.splitlines()]
        samples = {line["role"]: line for line in lines if "role" in line}
        added = jsonl(samples[role] | {"content": blocks(text)} for role, text in history)
        session = write(self.home / "session.jsonl", printed + added)
        return self.turn("--context-window", str(WINDOW), stdin=session)

    def batch(self, count):
        jobs = write(self.home / "jobs", jsonl({"id": f"job{n}", "prompt": "hi"} for n in range(count)))
        return Command([self.path, "batch", *self.server.flags(self.api)], jobs)


class Llm(Program):
    name = "llm"
    path = PEER_BIN / "llm"
    GROW = """
import json, sys, llm, llm.logs, sqlite_utils
db = sqlite_utils.Database(sys.argv[1])
messages = [getattr(llm, role)(text) for role, text in json.load(sys.stdin)]
with db.atomic():
    llm.logs.LogStore(db).append(next(db["threads"].rows)["id"], messages)
db.close()
"""

    def configure(self, url):
        model = {"model_id": "mock", "model_name": "mock", "api_base": url, "supports_tools": True}
        self.directory = self.home / ".config/io.datasette.llm"
        write(self.directory / "extra-openai-models.yaml", [model])

    def turn(self, *options):
        return Command([self.path, "-m", "mock", *options, "hi"])

    def tool_turn(self):
        return self.turn("--cl", "0", "--functions", "def read_file(path: str): return open(path).read()")

    def read_call(self, path):
        return Call("read_file", {"path": path})

    def grow(self, history, printed):
        argv = [self.path.resolve().with_name("python"), "-c", self.GROW, self.directory / "logs.db"]
        subprocess.run(argv, input=json.dumps(history).encode(), env={"HOME": str(self.home)}, check=True)
        return self.turn("-c")


class Aichat(Program):
    name = "aichat"
    path = PEER_BIN / "aichat"
    READ_FILE = '#!/bin/sh\npath=${1#*:\\"}\nexec cat "${path%\\"*}" > "$LLM_OUTPUT"\n'

    def configure(self, url):
        self.directory = self.home / ".config/aichat"
        models = [{"name": "mock", "supports_function_calling": True}]
        client = {"type": "openai-compatible", "name": "mock", "api_base": url, "models": models}
        config = {"model": "mock:mock", "save": False, "compress_threshold": 0, "clients": [client]}
        write(self.directory / "config.yaml", config)

    def turn(self):
        return Command([self.path, "hi"])

    def tool_turn(self):
        schema = {"type": "object", "properties": {"path": {"type": "string"}}}
        declaration = {"name": "read_file", "description": "Read a file", "parameters": schema}
        write(self.directory / "functions/functions.json", [declaration])
        write(self.directory / "functions/bin/read_file", self.READ_FILE).chmod(0o755)
        return Command([self.path, "hi"], env={"AICHAT_USE_TOOLS": "read_file"})

    def read_call(self, path):
        return Call("read_file", {"path": path})

    def seed(self):
        return Command([self.path, "--session", "long", "--save-session", "hi"])

    def grow(self, history, printed):
        with (self.directory / "sessions/long.yaml").open("a") as session:
            session.writelines(f"- role: {role}\n  content: {text}\n" for role, text in history)
        return self.seed()

    def batch(self, count):
        return Command(
            [shutil.which("xargs"), "-P2", "-n1", self.path], write(self.home / "jobs", "hi\n" * count)
        )


class Pi(Program):
    name = "pi"
    path = PEER_BIN / "pi"

    def configure(self, url):
        models = [{"id": "mock", "contextWindow": WINDOW}]
        provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "none", "models": models}
        write(self.home / ".pi/agent/models.json", {"providers": {"mock": provider}})

    def turn(self, *options):
        argv = [self.path, "-p", "--mode", "json", "--provider", "mock", "--model", "mock", *options, "hi"]
        return Command(argv, env={"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1"})

    def read_call(self, path):
        return Call("read", {"path": path})

    def grow(self, history, printed):
        [session] = self.home.glob(".pi/agent/sessions/*/*.jsonl")
        entries = [json.loads(line) for line in session.read_text().splitlines()]
        samples = {entry["message"]["role"]: entry for entry in entries if "message" in entry}
        for number, (role, text) in enumerate(history):
            message = samples[role]["message"] | {"content": blocks(text)}
            link = {"id": f"{number:08x}", "parentId": entries[-1]["id"]}
            entries.append(samples[role] | link | {"message": message})
        write(session, jsonl(entries))
        return self.turn("--continue")


class Codex(Program):
    name = "codex"
    path = PEER_BIN / "codex"
    api = "openai-responses"
    CONFIG = """
model = "mock"
model_provider = "mock"
model_context_window = {window}
check_for_update_on_startup = false
model_providers.mock = {{ name = "mock", base_url = "{url}", wire_api = "responses" }}
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", trace_exporter = "none", metrics_exporter = "none" }}

[features]
apps = false
plugins = false
remote_plugin = false
daemon_auto_start = false
daemon_updates = false
"""

    def configure(self, url):
        write(self.home / ".codex/config.toml", self.CONFIG.format(url=url, window=WINDOW))

    def turn(self, *words):
        return Command([self.path.resolve(), "exec", "--json", "--skip-git-repo-check", *words, "hi"])

    def read_call(self, path):
        return Call("exec_command", {"cmd": f"cat {path}", "login": False})

    def grow(self, history, printed):
        [session] = self.home.glob(".codex/sessions/**/*.jsonl")
        entries = [json.loads(line) for line in session.read_text().splitlines()]
        for role, text in history:
            content = blocks(text, "input_text" if role == "user" else "output_text")
            entry = {"timestamp": entries[-1]["timestamp"], "ordinal": len(entries), "type": "response_item"}
            entries.append(entry | {"payload": {"type": "message", "role": role, "content": content}})
        write(session, jsonl(entries))
        return self.turn("resume", "--last")


PEERS = (Llm, Aichat, Pi, Codex)
