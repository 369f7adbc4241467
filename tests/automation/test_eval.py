import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from tests.fakes import Call, Reply

CASE = """---
tools: files
calls:
  - write_file: {path: out.txt}
never_calls: read_file
matches: (?i)done
command: cmp out.txt in/put.txt
---
Copy it.

## File: in/put.txt

````text
```
````
"""


def test_eval_runs_each_case_on_each_model(yoker, server):
    def model(request):
        if request.body["model"] == "lazy":
            return "no \x1b<way>"
        wrote = Reply(calls=[Call("write_file", {"path": "out.txt", "content": "```\n"})])
        return "Done." if request.body["messages"][-1]["role"] == "tool" else wrote

    server.script = model
    yoker.write("copy.md", "\ufeff" + CASE.replace("\n", "\r\n"))
    assert "pass" in yoker("eval", "copy.md", *server.flags()).text
    run = yoker("eval", "copy.md", *server.flags(), "-m", "lazy", "--junit", "r.xml", code=1)
    assert "FAIL" in run.text and "1 of 2" in run.stderr and "\x1b" not in run.text
    report = ET.parse(yoker.workspace / "r.xml").getroot()
    assert report.attrib == {"tests": "2", "failures": "1", "errors": "0"}
    assert all(word in report.find(".//failure").text for word in ("write_file", "done", "cmp"))
    assert sorted(each.name for each in yoker.workspace.iterdir()) == ["copy.md", "r.xml"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("in/put.txt\n\n", "../x\n\n", "outside"),
        ("matches:", "match:", "match"),
        ("(?i)done", "(done", "missing )"),
        ("Copy it.", "", "no prompt"),
        ("never_calls: read_file", "never_calls: read_file, bassh", "did you mean bash"),
        (CASE, "Just a prompt.", "checks nothing"),
    ],
)
def test_a_bad_case_is_exit_2(yoker, server, old, new, cause):
    yoker.write("case.md", CASE.replace(old, new))
    assert cause in yoker("eval", "case.md", *server.flags(), code=2).stderr


def test_no_shipped_case_passes_on_an_idle_model(yoker, server):
    server.script = lambda _: "Hm."
    cases = list((Path(__file__).parents[2] / "fixtures/cases").glob("*.md"))
    assert f"{len(cases)} of {len(cases)} failed" in yoker("eval", *cases, *server.flags(), code=1).stderr


def test_a_refused_call_is_an_attempt_but_no_call_made(yoker, server):
    server.script = [Reply(calls=[Call("read_file", {"path": "../x"}), Call("mkdir", {"path": "d"})]), "ok"]
    yoker.write("case.md", "---\ncalls: read\nnever_calls: bash, mkdir\n---\nGo.")
    run = yoker("eval", "case.md", *server.flags(), "--junit", "r.xml", code=1)
    why = ET.parse(yoker.workspace / "r.xml").find(".//failure").text
    assert why.splitlines() == ["no call to read went through", "called mkdir"], run


def test_a_report_never_takes_the_place_of_a_case(yoker, server):
    first, second = yoker.write("a.md", CASE), yoker.write("b.md", CASE)
    assert "overwrite" in yoker("eval", "--junit", first, second, *server.flags(), code=2).stderr
    assert first.read_text() == CASE
