"""The markup, as `yoker render --html` writes it and as it grows."""

from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fakes import Call, Reply
from yoke_py.settings.options import DEFAULTS
from yoke_py.stream.messages import (
    AssistantMessage,
    ImageBlock,
    TextBlock,
    ThinkingBlock,
    ToolCall,
    ToolResultMessage,
    Usage,
    UserMessage,
)
from yoke_py.stream.observations import ErrorLine, WarningLine
from yoke_py.ui.html import page
from yoke_py.ui.html.markdown import Growing, markdown
from yoke_py.ui.html.tree import Node, Tree

MARKUP = [
    *("<script>x()</script>", "<img src=x onerror=x()>", '"><b onclick="x()">', "</title>", "</pre>", "<!--"),
    *("[a](javascript:x())", "[a](data:text/html,x)", "[a](/api)", "<http://example.test>", "&lt;", "'"),
    *(
        '![a"b](http://example.test/a.png "t")',
        '```"><script>\n',
        "```html\n",
        "|a|\n|-:|\n",
        "\n",
        " ",
        "\x1b[1m",
    ),
]
BLOCKS = [
    *("# Title\n", "words ", "**bold** ", "\n", "\n\n", "- item\n", "  - inner\n", "1. one\n", "> quote\n"),
    *("```python\nx = 1\n\ny = 2\n```\n", "```\n", "    code\n", "|a|b|\n|-|-|\n|1|2|\n", "---\n", "\r\n"),
]


class Parsed(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def count(self, kind):
        return sum(attrs.get("class") == kind for _, attrs in self.tags)


@given(st.lists(st.sampled_from(MARKUP), min_size=1, max_size=8).map("".join))
def test_text_stays_text_wherever_it_stands(text):
    edit = ToolCall(text, "edit_file", {"old_text": text, "new_text": text * 2, text: text})
    blocks = [ThinkingBlock(text), TextBlock(text), edit, ToolCall("b", text, {"path": text})]
    sources = {"sources": [{"url": text, "title": text}, {"url": f"http://example.test/{text}"}]}
    lines = [
        UserMessage([TextBlock(text), ImageBlock(text, "image/png"), ImageBlock("", text)], 0),
        AssistantMessage(blocks, "error", text, text, Usage.of(), 0, text, sources),
        ToolResultMessage([TextBlock(text)], text, "edit_file", False, 0),
        WarningLine(text, text),
        ErrorLine(text, text),
    ]
    markup = page(lines, DEFAULTS)
    body = Parsed(markup.partition("</head>")[2])
    assert text.replace("\x1b", "␛") in body.text
    assert "<script" not in markup and "\x1b" not in markup
    for tag, attrs in body.tags:
        assert attrs.keys() <= {"id", "class", "href", "target", "rel", "title", "alt", "src", "aria-label"}
        assert attrs.get("href", "http://").startswith("http://")
        assert "src" not in attrs or (tag == "img" and attrs["src"].startswith("data:image/png;"))


@given(st.lists(st.sampled_from(BLOCKS), max_size=14).map("".join), st.integers(1, 9))
def test_growing_text_looks_as_it_will_when_whole(text, size):
    node = Node(Tree(), "div", {})
    growing = Growing(node)
    for start in range(0, len(text), size):
        growing.write(text[start : start + size])
        growing.show()
    grown, whole = Parsed(node.html()), Parsed(markdown(text))
    assert [tag for tag in grown.tags if tag[0] != "div"] == whole.tags
    assert grown.text.split() == whole.text.split()


@pytest.mark.parametrize(
    ("opening", "piece"),
    [("", "A paragraph.\n\n"), ("", "one long line "), ("```\n", "x = y + 12345\n"), ("", "- a list item\n")],
)
def test_what_a_browser_is_sent_grows_linearly(opening, piece):
    def sent(count):
        tree, sizes = Tree(), []
        tree.listener = lambda patch: sizes.append(len(patch[-1]))
        growing = Growing(Node(tree, "div", {}))
        for each in [opening, *[piece] * count]:
            growing.write(each)
            growing.show()
        return sum(sizes)

    assert sent(1600) < 5 * sent(400)


@pytest.mark.parametrize("depth", [3, 15, 16, 17, 31, 32, 33, 200])
def test_deep_nesting_loses_no_text(depth):
    for opening in ("> " * depth, "- " * depth, "[" * depth):
        assert "inside" in (text := Parsed(markdown(f"{opening}inside\n\nafter")).text) and "after" in text


@pytest.mark.parametrize("output", ["jsonl", "context"])
def test_a_stream_and_a_session_both_show_the_work(yoker, server, output):
    yoker.write("a.py", "x = 1\n")
    edit = Call("edit_file", {"path": "a.py", "old_text": "x = 1", "new_text": "x = 2"}, "same")
    missed = Call("edit_file", {"path": "a.py", "old_text": "absent", "new_text": "never"})
    server.script = [Reply(thinking="hmm", calls=[edit, missed]), "Now:\n```python\nimport os\n```"]
    run = yoker(*server.flags(), "--tools", "files", "-o", output, "change it")
    markup = yoker("render", "--html", stdin=run.stdout).text
    shown = Parsed(markup)
    kinds = ("prompt", "thinking", "tool done", "tool failed", "removed", "added", "kn", "usage")
    assert {kind: shown.count(kind) for kind in kinds} == dict.fromkeys(kinds, 1)
    assert "-x = 1\n+x = 2\n" in shown.text and "20 in, 10 out" in shown.text
    assert shown.text.count("Now:") == 1 and "<title>change it</title>" in markup
    assert "hmm" not in yoker("render", "--html", "--no-thinking", stdin=run.stdout).text
