"""Each titled block of a page is written to its file, and each `sh` line is run against a scripted model."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.conftest import Finished
from tests.fakes import Call, Raw, Reply

DOCS = Path(__file__).parents[2] / "docs"
# For each command of a page, the call that the model makes and a part of its result.
STEPS = {
    "plugins.md": [
        ("text__count_lines", {"path": "text.py"}, "9"),
        ("pages__size", {"url": "/page"}, '{"words":3}'),
        ("dice__roll", {"sides": 1}, "1"),
    ],
    "mcp.md": [("math__add", {"a": 2, "b": 3}, "5")],
    "skills-and-agents.md": [
        ("skill", {"name": "changelog", "args": "v1.2"}, "Read the log since v1.2."),
        ("skill", {"name": "changelog"}, "Write one line"),
        ("search", {"pattern": "release notes"}, "SKILL.md:3"),
        ("agent", {"prompt": "look", "name": "reviewer"}, "You review code."),
    ],
    "memory.md": [("recall", {"key": "indent"}, "tabs")],
}


@pytest.mark.parametrize("page", STEPS)
def test_the_examples_run(yoker, server, page):
    text = (DOCS / page).read_text()
    for name, content in re.findall(r'(?ms)^```\w+ title="(.*?)"\n(.*?)^```', text):
        yoker.write(name, content)
    yoker.write("~/text.py", "def hello(): 'The file that the configuration names.'")
    server.routes["/page"] = Raw("<p>one two three</p>", content_type="text/html")
    env = yoker.env | {
        "YOKER_BASE_URL": server.base_url(),
        "YOKER_MODEL": "m",
        "YOKER_ALLOW_HOST": "127.0.0.1",
    }
    commands = "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", text)).splitlines()
    for command, (tool, arguments, expected) in zip(commands, STEPS[page], strict=True):
        arguments = {key: server.url + value if key == "url" else value for key, value in arguments.items()}
        server.script = [Reply(calls=[Call(tool, arguments)]), lambda request: request.system, "done"]
        ran = subprocess.run(
            command, shell=True, env=env, cwd=yoker.workspace, input=b"", capture_output=True
        )
        done = Finished(ran.returncode, ran.stdout, ran.stderr)
        assert (done.code, done.stderr) == (0, ""), done
        ((failed, result),) = done.results
        assert not failed and expected in result, result
