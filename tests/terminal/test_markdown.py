import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yoke_py.settings.options import DEFAULTS
from yoke_py.stream.observations import Delta
from yoke_py.ui.terminal import Renderer
from yoke_py.ui.terminal.markdown import Markdown

PIECES = [
    *("\n", "\n", "\n\n", "\r\n", " ", "    ", "\t", "- ", "1. ", "> ", "# ", "---", "**", "*", "`", "~~"),
    *("```\n", "```python\n", "```json\n", '"""', "|", "| a | b |\n|--|-:|\n", "[a](http://b)", "![a](b)"),
    *("word", "日本語", "x" * 50, "\x1b[2J", "&#13;", "&#x202e;", "\x9b", "[bold]", "<b>", "\\"),
]
documents = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


def rows_of(*pieces, width=40):
    markdown = Markdown(width, highlight=True)
    rows = []
    for piece in pieces:
        rows += markdown.feed(piece)
        markdown.preview()
    return rows + markdown.finish()


def shown(text, width=40):
    return "\n".join(row.plain.rstrip() for row in rows_of(text, width=width))


@given(documents, st.integers(1, 30))
def test_rows_do_not_depend_on_how_the_text_was_cut(text, size):
    assert rows_of(*(text[at : at + size] for at in range(0, len(text), size))) == rows_of(text)


@given(documents, st.integers(20, 60))
def test_rows_fit_and_hold_no_control_character(text, width):
    for row in rows_of(text, width=width):
        assert row.cell_len <= width
        assert not re.search("[\x00-\x1f\x7f-\x9f\u202e]", row.plain)


@given(
    st.lists(
        st.tuples(st.sampled_from([piece for piece in PIECES if "```" not in piece and "|" not in piece]))
    )
)
def test_no_word_is_lost(marks):
    text = "".join(f"{mark} w{number}w " for number, (mark,) in enumerate(marks))
    assert re.findall(r"w(\d+)w", shown(text, 10_000)) == [str(number) for number in range(len(marks))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# Title\n\n\n\nsome **bold** `code`", "Title\n\nsome bold code"),
        ("- a\n  - b\n- c", "• a\n  • b\n• c"),
        ("9. a\n10. " + "word " * 9, "9. a\n10. " + "word " * 6 + "word\n    word word"),
        ("> a\n>\n> b", "▎ a\n▎\n▎ b"),
        ("1. run\n   ```sh\n   ls *a*\n\n   ```\n2. b", "1. run\n     ls *a*\n\n2. b"),
        ("````md\n```\n# a\n```\n````\nb", "  ```\n  # a\n  ```\nb"),
        ("```\nnever closed", "  never closed"),
        ("a | b\nplain", "a | b\nplain"),
        ("|a|b|\n|-|-:|\n|long|1|\n|`c\\|d`|22|\nafter", "a      b\n────  ──\nlong   1\nc|d   22\nafter"),
        ("|a|b|\n|-|-|\n|1|2 | 3|", "a  b\n─  ─────\n1  2 | 3"),
        ("[words](http://x.test) <http://y.test>", "words (http://x.test) http://y.test"),
        ("<script>a</script> [red]b[/red] :smile:", "<script>a</script> [red]b[/red] :smile:"),
        ("__init__.py a/*/b/*.c src/**/*.py", "__init__.py a/*/b/*.c src/**/*.py"),
        ("2*3*4 and a**2 + b**2", "2*3*4 and a**2 + b**2"),
        ("**a**/**b** (*c*) ***d*** __e f__ 日**本**語", "a/b (c) d e f 日本語"),
        ("## Closed ##\n# C#", "Closed\nC#"),
        ("snake_case_name 2 * 3 * 4", "snake_case_name 2 * 3 * 4"),
    ],
)
def test_layout(text, expected):
    assert shown(text) == expected


def test_a_table_too_wide_for_columns_is_stacked():
    text = "|first|second|third|\n|-|-|-|\n|something long|something longer|the longest of all|"
    assert "second: something" in shown(text, 20)


@pytest.mark.parametrize(
    ("head", "unit"),
    [
        ("", "word{} "),
        ("", "word{}"),
        ("", "- word{}\n"),
        ("```python\n", "word{} = 1\n"),
        ('```python\n"""\n', "word{}\n"),
        ("|a|b|\n|-|-|\n", "|word{}|b|\n"),
    ],
)
def test_only_a_bounded_tail_is_held(head, unit):
    markdown = Markdown(80, highlight=True)
    rows = markdown.feed(head)
    for number in range(1500):
        rows += markdown.feed(unit.format(number))
    assert len(markdown.preview()) < min(150, len(rows))
    text = "".join(row.plain for row in rows + markdown.finish())
    assert re.findall(r"word(\d+)", text) == [str(number) for number in range(1500)]


def test_a_long_paragraph_wraps_with_no_seam():
    assert {row.plain for row in rows_of("abcd " * 1600)} == {" ".join(["abcd"] * 8)}


def test_a_string_keeps_its_colour_from_one_batch_to_the_next():
    rows = rows_of('```python\nx = """\n' + "if text\n" * 110 + '"""\nif code:\n```')
    assert [{span.style for span in row.spans} for row in rows[1:111]] == [{"green"}] * 110
    assert rows[-1].spans[0].style == "magenta"


def test_each_token_has_its_colour():
    (row,) = rows_of('```python\nif x: f("a\\n", 12)  # so\n```')
    coloured = [(row.plain[span.start : span.end], span.style) for span in row.spans]
    assert coloured == [("if", "magenta"), ('"a\\n"', "green"), ("12", "yellow"), ("# so", "dim italic")]


def test_the_renderer_writes_a_line_once_it_is_whole():
    file = io.StringIO()
    renderer = Renderer(file, DEFAULTS)
    renderer(Delta("text", "first\nsec"))
    assert "first" in file.getvalue() and "sec" not in file.getvalue()
    renderer.close()
    assert "sec" in file.getvalue()
