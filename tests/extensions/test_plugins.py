import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fakes import Call, Raw, Reply

EXAMPLE = Path(__file__).parents[2] / "fixtures/example_plugin"
HEAD = "from typing import *\nfrom yoke_py import *\nfrom yoke_py import Text\n"
HELLO = 'def hello():\n    """Greet."""\n    return "hi"\n'


def offered(yoker, server, *flags, **options):
    server.script = ["ok"]
    done = yoker(*server.flags(), "--tools", "none", *flags, "go", **options)
    tools = server.requests[-1].body.get("tools", [])
    return {each["function"]["name"]: each["function"] for each in tools}, done


def test_a_files_own_public_documented_callables_are_its_tools(yoker, server):
    yoker.write(
        "my-kit.py",
        f'''from __future__ import annotations
{HEAD}{HELLO}
import functools
from shutil import rmtree
from yoke_py.tools.read import read_file
if TYPE_CHECKING:
    from decimal import Decimal
again = hello
def _private(): "No."
def undocumented(): pass
@tool(name="renamed", description="Said here.")
def marked(context: ToolContext, mode: Literal["a", "b"] = "a", n: int | None = None) -> Decimal: pass
class Counter:
    def __call__(self, by: Annotated[int, "How far"]):
        """Count up."""
count = Counter()
@functools.cache
def cached(n: int): "Cached."
def _keyed(n: int, key: str): "Keyed."
keyed = tool(functools.partial(_keyed, key="hidden"))
''',
    )
    tools, done = offered(yoker, server, "--with", "./my-kit.py")
    assert {name.removeprefix("my-kit__"): each["description"] for name, each in tools.items()} == {
        "hello": "Greet.",
        "renamed": "Said here.",
        "count": "Count up.",
        "cached": "Cached.",
        "keyed": "Keyed.",
    }
    assert tools["my-kit__renamed"]["parameters"] == {
        "type": "object",
        "properties": {
            "mode": {"enum": ["a", "b"], "type": "string", "default": "a"},
            "n": {"type": "integer"},
        },
    }
    assert tools["my-kit__count"]["parameters"]["properties"]["by"]["description"] == "How far"
    assert list(tools["my-kit__keyed"]["parameters"]["properties"]) == ["n"]
    assert done.stderr == ""
    assert not (yoker.workspace / "__pycache__").exists()


def test_arguments_arrive_typed_and_results_leave_as_text_json_or_images(yoker):
    yoker.write(
        "kit.py",
        f'''{HEAD}
import dataclasses, pydantic, sys
print("noise at import")
@dataclasses.dataclass
class Point:
    x: int
    y: int = 2
class Order(pydantic.BaseModel):
    count: int = pydantic.Field(ge=1)
    at: list[Point] = []
async def echo(point: Point, order: Order, sizes: list[int] = [1]):
    """Echo."""
    print("noise")
    sizes.append(point.y)
    return {{"point": point, "order": order, "sizes": sizes}}
def picture():
    """Draw."""
    return ["a dot", b"\\x89PNG\\r\\n\\x1a\\n"]
def fail(how: Literal["tool", "bug", "exit"]):
    """Fail."""
    raise {{"tool": ToolError("try less"), "bug": KeyError("k"), "exit": SystemExit(9)}}[how]
def flood():
    """Flood."""
    import os
    return (os.environ["MY_TOKEN"] + "\\n") * 100_000
''',
    )
    good = {"point": {"x": "1"}, "order": {"count": 3, "at": [{"x": 5}]}, "sizes": None}
    done = yoker.calls(
        Call("kit__echo", good),
        Call("kit__echo", good),
        Call("kit__echo", good | {"order": {"count": 0}}),
        Call("kit__picture"),
        *(Call("kit__fail", {"how": how}) for how in ("tool", "bug", "exit")),
        Call("kit__flood"),
        flags=["--with", "kit.py"],
        env={"MY_TOKEN": "s3cr3t-s3cr3t-s3cr3t"},
    )
    first, second, invalid, picture, *failures, flood = done.results
    assert json.loads(first[1]) == {
        "point": {"x": 1, "y": 2},
        "order": {"count": 3, "at": [{"x": 5, "y": 2}]},
        "sizes": [1, 2],
    }
    assert second == first
    assert invalid[0] and "greater than or equal to 1" in invalid[1]
    assert picture == (False, "a dot") and done.of("toolResult")[3]["content"][1]["mimeType"] == "image/png"
    assert failures == [(True, "try less"), (True, "KeyError: 'k'"), (True, "RuntimeError: SystemExit(9)")]
    assert flood[1].startswith("[redacted]\n") and "[Cut: 1999 of" in flood[1]
    assert "s3cr3t" not in done.text and "noise" not in done.text and "noise at import" in done.stderr


def test_results_as_python_programs_have_them(yoker):
    returned = {
        "[numpy.int64(2), numpy.arange(2), {1: 2}.keys()]": "[2,[0,1],[1]]",
        "[os.environ['MY_TOKEN'], os.fsdecode(b'\\xff')]": '["[redacted]","\ufffd"]',
        "('a dot', bytearray(b'\\x89PNG\\r\\n\\x1a\\n'))": "a dot",
        "Result('kept', {'at': pathlib.Path('a')})": "kept",
        "Result('x', [1])": "The result cannot be shown: its details must be a dictionary",
        "map(str, [1])": "The result cannot be shown: the tool returned a map; return a list",
    }
    long = ["'x' * 60_000", "'\U0001f600' * 60_000", "{'page': 'x' * 60_000}"]
    source = "".join(f"def t{n}():\n 'Doc.'\n return {each}\n" for n, each in enumerate([*returned, *long]))
    yoker.write("kit.py", f"{HEAD}import numpy, os, pathlib\n{source}")
    calls = [Call(f"kit__t{n}") for n in range(len(returned) + len(long))]
    done = yoker.calls(*calls, flags=["--with", "kit.py"], env={"MY_TOKEN": 's3cr3t"s3cr3t\\s3cr3t'})
    texts = [text for _, text in done.results]
    assert texts[: len(returned)] == list(returned.values())
    assert done.of("tool_execution_end")[3]["result"]["details"] == {"at": "a"}
    for text in texts[len(returned) :]:
        assert 16_000 < len(text.encode()) <= 50 * 1024 and "[Cut:" in text


SHAPES = {
    "P": lambda path: path,
    "list[P] | None": lambda path: [path],
    "Annotated[list[str], Path]": lambda path: [path],
    "Annotated[pathlib.Path, Path()]": lambda path: path,
    "NewType('N', P)": lambda path: path,
    "tuple[P, ...]": lambda path: [path],
    "dict[str, P]": lambda path: {"a": path},
    "list[Data]": lambda path: [{"path": path}],
    "Model": lambda path: {"inner": [{"path": path}]},
    "Struct": lambda path: {"path": path},
    "Pair": lambda path: [path, 1],
    "Entry": lambda path: {"path": path},
    "dict[str, Entry]": lambda path: {"note": {"path": path}},
    "MutableMapping[str, list[Entry]]": lambda path: {"path": [{"path": path}]},
}


def test_a_marker_guards_its_string_however_deep_it_lies(yoker):
    source = f"""{HEAD}
import dataclasses, pathlib, msgspec, pydantic, typing_extensions
P = Annotated[str, Path()]
@dataclasses.dataclass(frozen=True)
class Data: path: P
class Model(pydantic.BaseModel): inner: list[Data]
class Struct(msgspec.Struct): path: P
class Pair(NamedTuple):
    path: P
    n: int
class Entry(typing_extensions.TypedDict):
    path: P
    note: NotRequired[Annotated[str, Text()]]
def default(path: P = ".env"): "Doc."
def change(path: Annotated[str, Path(write=True)]): "Doc."
def ask(query: Annotated[str, Query()]): "Doc."
def visit(url: Annotated[str, Url()]): "Doc."
"""
    source += "".join(f'def t{n}(x: {hint}):\n "Doc."\n return x\n' for n, hint in enumerate(SHAPES))
    yoker.write("kit.py", source)
    calls = [
        Call(f"kit__t{n}", {"x": shape(path)})
        for n, shape in enumerate(SHAPES.values())
        for path in ("a.txt", "../outside")
    ]
    others = [
        Call("kit__default"),
        Call("kit__change", {"path": "yoker.toml"}),
        Call("kit__ask", {"query": "x" * 501}),
        Call("kit__visit", {"url": "file:///a.txt"}),
    ]
    done = yoker.calls(*calls, *others, flags=["--with", "kit.py"])
    for n, hint in enumerate(SHAPES):
        inside, outside = done.results[2 * n : 2 * n + 2]
        assert not inside[0] and f"{yoker.workspace}/a.txt" in inside[1], (hint, inside)
        assert outside[0] and "outside the working directory" in outside[1], (hint, outside)
    for (failed, text), word in zip(done.results[-4:], ("hidden", "protected", "500", "http"), strict=True):
        assert failed and word in text
    assert done.stderr == ""


def test_an_unmarked_string_warns(yoker, server):
    yoker.write(
        "kit.py",
        f'''{HEAD}
import dataclasses
@dataclasses.dataclass
class Node:
    name: str
    children: list["Node"]
def f(a: str, b: list[str] | None, c, d: Node, n: int, m: Literal["x"],
      t: Annotated[str, Text], k: dict[str, int]):
    """Doc."""
''',
    )
    yoker.write("empty.py", "def undocumented(): pass")
    _, done = offered(yoker, server, "--with", "kit.py", "--with", "empty.py")
    assert [line["code"] for line in done.of("warning")] == ["unmarked_parameter", "empty_plugin"]
    assert "nothing guards a, b, c, d of kit:f" in done.stderr


def test_a_blocking_tool_streams_progress_and_times_out(yoker, server):
    yoker.write(
        "kit.py",
        f'''{HEAD}
import os, threading, time
def wait(context: ToolContext):
    """Wait for the reader."""
    context.progress("waiting")
    while not os.path.exists("seen"):
        time.sleep(0.01)
    return "released"
def hang():
    """Never return."""
    threading.Event().wait()
''',
    )
    server.script = [Reply(calls=[Call("kit__wait")]), "done"]
    with yoker.start(*server.flags(), "--with", "kit.py", "go") as process:
        assert any(b"progress_message" in line for line in process.stdout)
        yoker.write("seen", "")
        assert b"released" in process.stdout.read()
    done = yoker.calls(Call("kit__hang"), flags=["--with", "kit.py", "--tool-timeout", "0.1"])
    assert "Timed out after 0.1 s" in done.results[0][1] and done.answer == "done"


def test_the_context_fetches_only_what_the_guard_allows(yoker, server):
    yoker.write(
        "kit.py",
        f'''{HEAD}
async def get(context: ToolContext):
    """Get."""
    return context.html_to_text((await context.fetch("{server.url}/page")).text)
async def talk(context: ToolContext):
    """Talk."""
    return await context.websocket("ws://127.0.0.1:{server.port}/socket", "hi")
''',
    )
    server.routes["/page"] = Raw("<p>Hello <script>x()</script>there</p>", content_type="text/html")
    refused = yoker.calls(Call("kit__get"), Call("kit__talk"), flags=["--with", "kit.py"])
    assert all(failed and "--allow-host" in text for failed, text in refused.results)
    assert server.other_requests == []
    allowed = yoker.calls(Call("kit__get"), flags=["--with", "kit.py", "--allow-host", "127.0.0.1"])
    assert allowed.results == [(False, "Hello there")]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("x = 1\ndef f(:\n", "bad.py:2: SyntaxError"),
        ("import json\n\njson.loads('')", "bad.py:3: JSONDecodeError"),
        ("import sibling", "bad.py:1: ModuleNotFoundError"),
        ("raise SystemExit(0)", "bad.py:1: SystemExit"),
        ("\ndef f(*args): 'Doc.'", "bad.py:2: bad:f cannot be a tool"),
        ("def f(x: 'Missing'): 'Doc.'", "bad.py:1: bad:f cannot be a tool: name 'Missing'"),
        ("import socket\ndef f(x: socket.socket): 'Doc.'", "bad.py:2: bad:f cannot be a tool"),
        ("def f():\n 'Doc.'\n yield 1", "it yields"),
        ("from pydantic import Field\ndef f(n: int = Field(ge=1)): 'Doc.'", "only inside a model"),
        ("from pydantic import PositiveInt\ndef f(n: list[PositiveInt]): 'Doc.'", "only inside a model"),
        (
            "import pydantic\n@pydantic.dataclasses.dataclass\nclass D: n: int\ndef f(d: D): 'Doc.'",
            "use a BaseModel",
        ),
        (f"{HEAD}def f(path: Path): 'Doc.'", "Annotated[str, Path()]"),
        (f"{HEAD}def f(pair: tuple[Annotated[str, Path], str]): 'Doc.'", "use a NamedTuple"),
        ("from yoke_py import tool\n@tool(nmae='x')\ndef f(): 'Doc.'", "bad.py:2: TypeError"),
        (
            "from yoke_py import tool\n@tool(name='a.b')\ndef f(): 'Doc.'\ndef a_b(): 'Doc.'",
            "two tools would be sent as bad__a_b",
        ),
        ("from yoke_py import *\n__YOKER_MANIFEST__ = PluginManifest(skills_dir='no')", "no directory"),
    ],
)
def test_a_broken_plugin_is_exit_2_with_its_place(yoker, server, source, expected):
    yoker.write("bad.py", source)
    yoker.write("sibling.py", "")
    assert expected in yoker(*server.flags(), "--with", "./bad.py", "go", code=2).stderr
    assert server.requests == []


def test_a_package_must_be_installed_and_have_a_manifest(yoker, server):
    yoker.write("local.py", "open('ran', 'w')")
    yoker.write("~/site/broken/__init__.py", "from broken import inner")
    yoker.write("~/site/broken/inner.py", "\n1 / 0")
    for name, expected in [
        ("local", "./local.py"),
        ("shutil", "__YOKER_MANIFEST__"),
        ("broken", "broken/inner.py:2: ZeroDivisionError"),
        ("./gone.py", "No such file"),
    ]:
        done = yoker(*server.flags(), "--with", name, "go", code=2, env={"PYTHONPATH": f"{yoker.home}/site"})
        assert expected in done.stderr
    assert not (yoker.workspace / "ran").exists()


def test_the_users_directory_and_table_load_each_plugin_once(yoker, server):
    for name in ("tools/one", "tools/off", "tools/_helper", "elsewhere"):
        yoker.write(f"~/.config/yoker/{name}.py", HELLO)
    yoker.write(
        "~/.config/yoker/config.toml", '[plugins]\nmine = "elsewhere.py"\noff = false\nabsent = false'
    )
    tools, _ = offered(yoker, server, "--with", "~/.config/yoker/tools/one.py")
    assert list(tools) == ["mine__hello", "one__hello"]
    assert list(offered(yoker, server, "--tools", "none,-mine")[0]) == ["one__hello"]


def test_a_repositorys_code_is_not_imported_before_trust(yoker, server):
    plugin = yoker.write(".yoker/tools/repo.py", f"open('ran', 'w')\n{HELLO}")
    assert "yoker trust" in yoker(*server.flags(), "go", code=2).stderr
    assert offered(yoker, server, "--no-project")[0] == {}
    assert not (yoker.workspace / "ran").exists()
    yoker("trust")
    assert list(offered(yoker, server)[0]) == ["repo__hello"]
    plugin.write_text("open('changed', 'w')")
    yoker(*server.flags(), "go", code=2)
    assert not (yoker.workspace / "changed").exists()


def test_what_is_not_used_is_not_imported(yoker, server):
    yoker.write("~/.config/yoker/agents/idle.md", "---\nname: idle\n---\nHi.")
    yoker.write("kit.py", HEAD + HELLO)

    def imported(*flags):
        _, done = offered(yoker, server, *flags, env={"PYTHONPROFILEIMPORTTIME": "1"})
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    plain = imported()
    assert {name for name in plain if "extensions." in name} == {"yoke_py.extensions.kinds"}
    assert not (plain | imported("--with", "kit.py", "--skills", "~/.config/yoker/agents")) & {
        "yaml",
        "mcp",
        "pydantic",
        "jsonschema",
    }


def test_the_example_package_installs_and_runs(yoker, server):
    site = yoker.home / "site"
    install = [
        "pip",
        "install",
        "--offline",
        "--no-cache",
        "--python",
        sys.executable,
        "--target",
        site,
        EXAMPLE,
    ]
    subprocess.run([sys.executable, "-m", "uv", *install], env=yoker.env, cwd=yoker.home, check=True)
    yoker.write("a.txt", "very very good")
    done = yoker.calls(
        Call("example_plugin__common_words", {"path": "a.txt", "top": 1}),
        Call("skill", {"name": "tighten"}),
        Call("read_file", {"path": f"{site}/example_plugin/skills/tighten/filler.txt"}),
        flags=["--with", "example_plugin", "--agent", "editor"],
        env={"PYTHONPATH": str(site)},
    )
    words, skill, bundled = (text for _, text in done.results)
    assert words == '{"very":2}' and "Keep every number" in skill and "basically" in bundled
    system = done.of("system")[0]["content"]
    assert system.startswith("You are a copy editor") and "- example_plugin:tighten: Shorten" in system
    assert done.stderr == ""


def test_what_a_tool_reports_in_any_form_is_readable_and_redacted(yoker):
    yoker.write(
        "kit.py",
        "import json, os\nfrom yoke_py import ToolContext\n"
        "def go(context: ToolContext):\n    'Go.'\n    context.progress(['a'])\n"
        "    raise ExceptionGroup('tasks', [ValueError(json.dumps(os.environ['MY_SECRET']))])\n",
    )
    run = yoker.calls(Call("kit__go"), flags=["--with", "./kit.py"], env={"MY_SECRET": 'one"two-three-four'})
    assert run.results == [(True, 'ValueError: "[redacted]"')]
    assert run.of("progress_message")[0]["text"] == "['a']"
