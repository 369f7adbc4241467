"""The stated limits. Each function runs the command at its limit or just over it, and checks the result."""

import json
from functools import partial

from benchmark_programs import jsonl
from benchmark_rows import answer
from benchmark_trials import confirm
from scale_rig import MIB, messages

from tests.fakes import Call, Raw, Reply
from tests.fakes.wire import sse

WORDS = "a line of a log\n"


def ending(over, code, says):
    return {"code": code, "says": says} if over else {}


def padded(text, size):
    return text.encode().ljust(size)


def input_size(rig, over):
    return rig.run(
        "hi", stdin=padded(jsonl(messages(100_000)), 256 * MIB + over), **ending(over, 2, "256 MiB")
    )


def text_size(rig, over):
    return rig.run("hi", stdin=WORDS.encode() * (16 * MIB) + b"x" * over, **ending(over, 2, "256 MiB"))


def depth(rig, over):
    line = '{"role":"user","content":"hi","extra":%s}' % ("[" * (199 + over) + "]" * (199 + over))
    return rig.run(stdin=line, **ending(over, 2, "200 deep"))


def event_size(rig, over):
    def event(text):
        return sse({"choices": [{"delta": {"content": text + " w19"}, "finish_reason": "stop"}]})

    # The limit is applied to what has arrived, which comes in pieces of up to 1.25 MiB.
    body = event("x" * ((66 if over else 64) * MIB - len(event(""))))
    return rig.run("hi", replies=[Raw(body)], **ending(over, 75, "64 MiB"))


def called(rig, over, says, call, *flags):
    """The tool's result holds `says` if and only if the limit was passed."""
    tools = "none" if "__" in call.name else call.name
    figures = rig.run("hi", "--tools", tools, *flags, replies=[Reply(calls=[call]), answer()])
    result = rig.server.requests[1].body["messages"][-1]["content"]
    confirm(len(result.encode()) <= 50 * 1024 and (says in result) == over, result[-200:])
    confirm(over or b'"isError":false' in rig.stdout, result[-200:])
    return figures


def result_size(rig, over):
    source = f'def big() -> str:\n    "Big."\n    return ("x" * 99 + "\\n") * 512 + "x" * {over}'
    return called(rig, over, "[Cut:", Call("big__big"), "--with", rig.file("big.py", source))


def shell_output(rig, over):
    return called(rig, over, "256 MiB", Call("bash", {"command": f"yes | head -c {256 * MIB + over}"}))


def image_size(rig, over):
    image = rig.file("a.png", b"\x89PNG\r\n\x1a\n".ljust(15 * MIB // 4 + over))
    return rig.run("hi", "-f", image, **ending(over, 2, "3.75 MiB"))


def config_size(rig, over):
    return rig.run("hi", "--config", rig.file("a.toml", padded("#", MIB + over)), **ending(over, 2, "1 MiB"))


def session_size(rig, over):
    file = rig.file("s.jsonl", padded(jsonl(messages(100_000)), 256 * MIB + over))
    return rig.run("hi", "--session", file, **ending(over, 2, "256 MiB"))


def line_size(command, code, rig, over):
    line = padded(json.dumps({"messages": messages(99_999)}), 256 * MIB + over)
    return rig.run(command, stdin=line, **ending(over, code, "256 MiB"))


def instructions_size(rig, over):
    rig.file("AGENTS.md", "x" * (MIB + over))
    return rig.run("hi", **ending(over, 2, "1024 KiB"))


def skill(rig, over, text, says):
    (rig.root / ".config/yoker/skills").mkdir(parents=True, exist_ok=True)
    rig.file(".config/yoker/skills/big.md", text)
    figures = rig.run("hi", **ending(over, 0, says))
    confirm((b"does-much" in rig.server.requests[0].raw) != over, "the skill's index is wrong")
    return figures


def skill_size(rig, over):
    return skill(rig, over, padded("does-much\n", MIB + over), "1 MiB")


def front_matter_size(rig, over):
    fields = "description: does-much\n#".ljust(2**14 - 2 + 3 * over, "x")
    return skill(rig, over, f"---\n{fields}\n---\ntext", "16 KiB")


def result_lines(rig, over):
    source = f'def big() -> str:\n    "Big."\n    return "\\n".join("x" * {2000 + over})'
    return called(rig, over, "[Cut:", Call("big__big"), "--with", rig.file("big.py", source))


def written_size(rig, over):
    call = Call("write_file", {"path": "new", "content": WORDS * MIB + "x" * over, "overwrite": True})
    figures = called(rig, over, "16 MiB", call)
    confirm((rig.root / "new").stat().st_size == 16 * MIB, "the file is wrong")
    return figures


def edited_size(rig, over):
    file = rig.file("old", padded(WORDS * (MIB - 1) + "before", 16 * MIB + over))
    call = Call("edit_file", {"path": file, "old_text": "before", "new_text": "after!"})
    figures = called(rig, over, "16 MiB", call)
    confirm((b"after!" in (rig.root / file).read_bytes()) != over, "the file is wrong")
    return figures


def line_length(rig, over):
    """Over it is one line of more than the cap, as a file of any size can be read."""
    with (rig.root / rig.file("long", "x" * (10**5 if over else 2000))).open("a") as file:
        file.truncate((rig.cap + 1) * MIB if over else 2000)
    return called(rig, over, "…", Call("read_file", {"path": "long"}))


def listed(rig, over):
    (rig.root / "many").mkdir(exist_ok=True)
    for number in range(500 + over):
        rig.file(f"many/{number}", "")
    return called(rig, over, "[", Call("list_files", {"path": "many"}))


def matches(rig, over):
    call = Call("search", {"pattern": "log", "path": rig.file("log", WORDS * (500 + over))})
    return called(rig, over, "[", call)


def memory_key(rig, over):
    return called(rig, over, "200 characters", Call("remember", {"key": "k" * (200 + over), "value": "v"}))


def memory_size(rig, over):
    value = "v" * (40 * 1024 - len('{"k":""}') + over)
    return called(rig, over, "40 KiB", Call("remember", {"key": "k", "value": value}))


def fetched(rig, over, says, **arguments):
    call = Call("web_fetch", {"url": f"{rig.server.url}/0"} | arguments)
    return called(rig, over, says, call, "--allow-host", f"127.0.0.1:{rig.server.port}")


def page_size(rig, over):
    rig.server.routes["/0"] = Raw("x" * (5 * MIB + over), 200, "text/plain")
    return fetched(rig, over, "too large", offset=5 * MIB - 10)


def redirects(rig, over):
    rig.server.routes = {f"/{n}": Raw("", 302, headers={"Location": f"/{n + 1}"}) for n in range(10 + over)}
    rig.server.routes[f"/{10 + over}"] = Raw("here", 200, "text/plain")
    return fetched(rig, over, "10 times")


LIMITS = {
    "256 MiB of context": input_size,
    "256 MiB of text": text_size,
    "256 MiB session file": session_size,
    "256 MiB line, batch": partial(line_size, "batch", 2),
    "256 MiB line, stdio": partial(line_size, "stdio", 0),
    "200 deep": depth,
    "64 MiB event": event_size,
    "50 KiB tool result": result_size,
    "2,000 lines of a tool result": result_lines,
    "256 MiB of shell output": shell_output,
    "16 MiB written": written_size,
    "16 MiB edited": edited_size,
    "2,000 characters of a line": line_length,
    "500 entries listed": listed,
    "500 matches": matches,
    "5 MiB page": page_size,
    "10 redirects": redirects,
    "3.75 MiB image": image_size,
    "1 MiB of configuration": config_size,
    "1 MiB AGENTS.md": instructions_size,
    "1 MiB skill": skill_size,
    "16 KiB of front matter": front_matter_size,
    "200 characters of a memory's key": memory_key,
    "40 KiB of memories": memory_size,
}
