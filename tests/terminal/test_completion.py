"""Tab, pressed in the real shells."""

import shutil

import pytest

SHELLS = {"bash": ["--norc", "-i"], "zsh": ["-f", "-i"], "fish": ["--no-config", "-i"]}
CASES = {
    "rend": "render",
    "render --ht": "render --html",
    "render sess": "render session.jsonl",
    "--no-th": "--no-thinking",
    "-o pre": "-o pretty",
    "--output=pre": "--output=pretty",
    "chat --thinking hi": "chat --thinking high",
    "-m oll": "-m ollama/",
    "--tools web,mem": "--tools web,memory",
    "--session sess": "--session session.jsonl",
    "completion fi": "completion fish",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab(yoker, terminal, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    yoker.write("session.jsonl", "")
    yoker.write("~/script", yoker("completion", shell).stdout)
    # Any start of the real command would now show.
    yoker.write("~/bin/yoker", '#!/bin/sh\necho "$*" >> ~/ran; echo "ran <$*>"\n').chmod(0o755)
    (yoker.home / ".local/share/fish/generated_completions").mkdir(parents=True)
    path = f"{yoker.home}/bin:{yoker.env['PATH']}"
    shown = terminal(*SHELLS[shell], program=shell, env={"PATH": path})
    shown.type("source ~/script; yoker ready\r")
    shown.sees("ran <ready>")
    for count, typed in enumerate(CASES, 2):
        shown.type(f"yoker {typed}\t\r")
        shown.sees("ran <", count)
    assert (yoker.home / "ran").read_text().splitlines() == ["ready", *CASES.values()]
