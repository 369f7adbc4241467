"""The served page, in Chromium."""

import json
import shlex
import subprocess

from playwright.sync_api import expect

from tests.fakes import Call, FakeProvider, Raw, Reply

ANSWER = ".reply > .prose"


def send(page, prompt):
    page.get_by_label("Prompt", exact=True).fill(prompt)
    page.keyboard.press("Enter")


def ask(page, prompt):
    send(page, prompt)
    expect(page.locator(".prompt").last).to_have_text(prompt)
    expect(page.locator("#send")).to_be_visible()


def listed(*models):
    return Raw(json.dumps({"data": list(models)}))


def test_a_turn_shows_its_work_and_is_there_after_a_restart(page, serve, server, yoker):
    yoker.write("a.py", "x = 1\n")
    yoker.write("~/.config/yoker/config.toml", "[prices.mock]\ninput = 1000\noutput = 1000\n")
    cited = {"type": "url_citation", "url_citation": {"url": "https://example.test/a", "title": "A page"}}
    delta = {"content": "It is **two**:\n```python\nimport os\n```", "annotations": [cited]}
    event = json.dumps({"choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}]})
    edit = Call("edit_file", {"path": "a.py", "old_text": "x = 1", "new_text": "x = 2"})
    server.script = [
        Reply(thinking="pondering", calls=[edit, Call("agent", {"prompt": "look"})]),
        Reply(calls=[Call("read_file", {"path": "a.py"})]),
        "the subagent's answer",
        Raw(f"data: {event}\n\ndata: [DONE]\n\n", content_type="text/event-stream"),
    ]

    def check():
        expect(page.locator(f"{ANSWER} strong")).to_have_text("two")
        expect(page.locator(".diff .added")).to_have_text("+x = 2")
        expect(page.locator(".usage")).to_contain_text("openai/mock · 30 in, 15 out · $0.0450")
        expect(page.get_by_role("link", name="A page")).to_have_attribute("href", "https://example.test/a")
        page.get_by_text("Thinking", exact=True).click()
        expect(page.get_by_text("pondering")).to_be_visible()
        colours = page.locator("pre :is(.kn, .nn)").evaluate_all(
            "all => all.map(e => getComputedStyle(e).color)"
        )
        assert len(set(colours)) == 2

    page.goto(serve(*server.flags(), "--tools", "files,agent").url)
    ask(page, "change it")
    check()
    expect(page.locator(".subagent .tool.done")).to_contain_text("read_file a.py")
    expect(page.locator(".subagent .prose")).to_have_text("the subagent's answer")

    page.goto(serve(*server.flags()).url)
    page.get_by_role("link", name="change it").click()
    check()
    server.script = ["resumed"]
    ask(page, "go on")
    expect(page.locator(".prompt")).to_have_text(["change it", "go on"])
    assert server.requests[-1].text.startswith("change it")


def test_an_answer_is_live_survives_a_reload_and_stops(page, serve, server):
    server.script = [Reply(["# Live\n\n", "**bold**", *[" more"] * 6], fault="stall"), "next"]
    site = serve(*server.flags())
    page.goto(site.url)
    send(page, "talk")
    expect(page.locator(f"{ANSWER} strong")).to_have_text("bold")
    page.reload()
    expect(page.locator(f"{ANSWER} h1")).to_have_text("Live")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#log .notice")).to_have_text("Stopped.")
    expect(page.locator("#send")).to_be_visible()
    assert json.loads(site.sessions[0].read_text().splitlines()[-1])["stopReason"] == "aborted"
    ask(page, "go on")
    expect(page.locator(ANSWER).last).to_have_text("next")


def test_errors_are_shown_and_no_prompt_is_lost(page, serve, server):
    refusal = Raw(json.dumps({"error": {"message": "out of <b>credit</b>"}}), 400)
    server.script = [Reply(["torn", " off", " here"], fault="cut"), "whole", refusal]
    site = serve(*server.flags())
    page.goto(site.url)
    ask(page, "first")
    expect(page.locator(ANSWER)).to_have_text(["whole"])
    expect(page.locator(".notice.warning")).to_contain_text("trying again")
    ask(page, "second")
    expect(page.locator("#log .notice.error")).to_contain_text("out of <b>credit</b>")

    page.get_by_role("button", name="New session").click()
    page.locator("#model").click()
    page.keyboard.type("anthropic/some-model")
    page.keyboard.press("Enter")
    expect(page.locator("#model")).to_have_text("anthropic/some-model")
    send(page, "third")
    expect(page.get_by_role("alert")).to_contain_text("ANTHROPIC_API_KEY")
    expect(page.locator("#prompt")).to_have_value("third")
    assert len(site.sessions) == 1

    page.goto(f"{site.url}#deleted.jsonl")
    expect(page.get_by_role("alert")).to_have_text("no session is named deleted.jsonl")
    expect(page.locator("#welcome")).to_be_hidden()

    site.process.terminate()
    site.process.wait(30)
    send(page, "fourth")
    expect(page.get_by_role("alert")).to_contain_text("The server is gone")
    expect(page.locator("#prompt")).to_have_value("fourth")


def test_the_picker_and_forks_onto_another_model(page, serve, server, yoker):
    server.script = ["answer 1", "answer 2", "answer 3"]
    server.routes["/v1/models"] = listed({"id": "mock"})
    with FakeProvider(["another answer 1"]) as other:
        prices = {"prompt": "0.000003", "completion": "0.000015"}
        other.routes["/v1/models"] = listed({"id": "big", "context_length": 1_500_000, "pricing": prices})
        yoker.write("~/.config/yoker/config.toml", f'[providers.other]\nbase_url = "{other.base_url()}"')
        site = serve(*server.flags())
        page.goto(site.url)
        ask(page, "prompt 1")
        ask(page, "prompt 2")
        original = site.sessions[0]
        saved = original.read_bytes()

        page.get_by_role("button", name="Fork").first.click()
        expect(page.locator(".prompt")).to_have_text(["prompt 1"])
        ask(page, "prompt 3")
        assert server.requests[-1].text == "prompt 1\nanswer 1\nprompt 3"

        page.get_by_role("button", name="Ask again").first.click()
        expect(page.get_by_role("option")).to_have_count(2)
        page.keyboard.type("OTH big")
        expect(page.get_by_role("option").locator("span")).to_have_text(
            ["other/big", "1.5M", "$3.00 / $15.00"]
        )
        page.keyboard.press("Enter")
        expect(page.locator(ANSWER)).to_have_text(["another answer 1"])
        assert [(request.model, request.text) for request in other.requests] == [("big", "prompt 1")]
    expect(page.locator("#model")).to_have_text("other/big")
    expect(page.locator("#sessions a")).to_have_count(3)
    assert original.read_bytes() == saved


def test_a_long_session_opens_at_its_end_and_forks_from_any_turn(page, serve, server):
    def fork(prompt):
        page.locator(".turn", has=page.get_by_text(prompt, exact=True)).get_by_text("Fork").click()
        expect(page.locator(".prompt").last).to_have_text(prompt)

    server.script = lambda _: "fine"
    site = serve(*server.flags())
    name = site.turn(prompt="q1")[0]["session"]
    with site.sessions[0].open("a") as file:
        for number in range(2, 121):
            for role, text in (("user", f"q{number}"), ("assistant", f"a{number}")):
                print(json.dumps({"role": role, "content": text}), file=file)
    page.goto(f"{site.url}#{name}")
    expect(page.locator(".prompt")).to_have_text([f"q{number}" for number in range(71, 121)])
    ask(page, "q121")
    assert server.requests[-1].text.startswith("q1\nfine\nq2\na2\n")
    page.set_viewport_size({"width": 360, "height": 300})
    expect(page.locator(".usage").last).to_be_in_viewport()

    fork("q100")
    page.get_by_role("button", name="Show 50 earlier turns").click()
    expect(page.locator(".prompt")).to_have_text([f"q{number}" for number in range(1, 101)])
    expect(page.get_by_text("q51", exact=True)).to_be_in_viewport()
    fork("q2")
    expect(page.locator(ANSWER)).to_have_text(["fine", "a2"])


def test_copy_command_continues_the_session_in_a_shell(page, serve, server, yoker):
    server.script = ["one", "two"]
    (folder := yoker.workspace / "it's $here").mkdir()
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(serve(*server.flags(), cwd=folder).url)
    ask(page, "first")
    page.get_by_role("button", name="Copy command").click()
    expect(page.locator("#status")).to_have_text("Copied")
    command = page.evaluate("navigator.clipboard.readText()") + shlex.join([*server.flags(), "second"])
    subprocess.run(command, shell=True, env=yoker.env, cwd=folder, input=b"", capture_output=True, check=True)
    page.reload()
    expect(page.locator(ANSWER)).to_have_text(["one", "two"])


def test_calls_wait_for_approval(page, serve, server, yoker):
    calls = [
        Call("write_file", {"path": name, "content": f"all of {name}"}) for name in ("no", "yes", "stop")
    ]
    server.script = [Reply(calls=calls)]
    page.goto(serve(*server.flags(), "--tools", "files", "--ask", "write_file").url)
    send(page, "write")
    for name, button in (("no", "Deny"), ("yes", "Approve"), ("stop", "Stop")):
        expect(page.locator(".approval")).to_contain_text(f"all of {name}")
        page.reload()
        expect(page.locator("#status")).to_have_text("Waiting for you")
        assert not (yoker.workspace / name).exists()
        page.get_by_role("button", name=button, exact=True).click()
    expect(page.locator("#send")).to_be_visible()
    expect(page.locator(".approval")).to_have_count(0)
    expect(page.locator(".tool.failed").first).to_contain_text("denied")
    assert [path.name for path in yoker.workspace.iterdir()] == ["yes"]


def test_model_text_runs_nothing_and_loads_nothing(page, serve, server, yoker):
    text = (
        f"<script>window.ran = 1</script> <img src='{server.url}/a' onerror='window.ran = 1'>\n\n"
        f"![picture]({server.url}/b) [link](javascript:window.ran=1) <button data-do='approve'>x</button>"
    )
    yoker.write("page.html", text)
    server.script = [Reply(thinking=text, calls=[Call("read_file", {"path": "page.html"})]), text]
    site, requested = serve(*server.flags()), []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(site.url)
    ask(page, "<img src=x onerror='window.ran = 1'>")
    saved = yoker.write("saved.html", yoker("render", "--html", site.sessions[0]).stdout).as_uri()
    for address in (page.url, saved):
        if address == saved:
            page.goto(saved)
        expect(page.locator(ANSWER)).to_contain_text("<script>window.ran = 1</script>")
        expect(page.locator(".session :is(img, script, .reply button), #sessions img")).to_have_count(0)
        expect(page.locator(".prompt")).to_have_css("overflow-y", "auto")
        assert page.evaluate("window.ran") is None
    assert all(url.startswith((f"http://127.0.0.1:{site.port}/", saved)) for url in requested)
    assert not server.other_requests


def test_by_keyboard_on_a_phone_in_light_and_dark(page, serve, server):
    def reach(selector):
        for _ in range(30):
            page.keyboard.press("Shift+Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return page.keyboard.press("Enter")
        raise AssertionError(f"the keyboard does not reach {selector}")

    wide = "w" * 300
    server.script = [
        Reply(calls=[Call("exists", {"path": wide[:200]})]),
        f"{wide}\n```\n{wide}\n```\n|{wide}|\n|-|\n",
        Reply(["going", " on", " and", " on"], fault="stall"),
    ]
    page.set_viewport_size({"width": 340, "height": 640})
    page.goto(serve(*server.flags(model=wide[:80])).url)
    expect(page.locator("#prompt")).to_be_focused()
    page.keyboard.type("one")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("two")
    page.keyboard.press("Enter")
    expect(page.locator(".usage")).to_be_visible()
    assert server.requests[0].text == "one\ntwo"
    reach(".call > summary")
    expect(page.locator(".arguments")).to_be_visible()
    assert page.evaluate("[document.documentElement, scroller].every(e => e.scrollWidth <= e.clientWidth)")

    reach("#menu")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("navigation")).to_be_hidden()
    expect(page.locator(".usage")).to_be_visible()
    page.keyboard.type("more")
    page.keyboard.press("Enter")
    expect(page.locator(ANSWER).last).to_contain_text("going")
    page.keyboard.press("Escape")
    expect(page.locator("#log .notice")).to_have_text("Stopped.")

    for scheme, colour in (("light", "rgb(255, 255, 255)"), ("dark", "rgb(21, 24, 28)")):
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", colour)
