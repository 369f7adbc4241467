import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from tests.fakes import Call
from yoke_py.extensions.front_matter import MAX_FRONT_MATTER, parse, simple_fields


def skill(name, body="Body."):
    return f"---\nname: {name}\ndescription: About {name}.\n---\n\n{body}\n"


def index(request):
    return [line for line in request.system.splitlines() if line.startswith("- ")]


def test_every_source_is_indexed_once_across_follow_ups(yoker, server):
    yoker.write("~/a/deep/SKILL.md", skill("deep"))
    yoker.write("~/a/flat.md", "# No front matter\nDo it.")
    yoker.write("~/a/README.md", "These are my skills.")
    yoker.write("~/single/SKILL.md", "---\ndescription: >\n  Two\n  lines.\n---\nBody.")
    yoker.write("~/.config/yoker/skills/mine.md", skill("mine"))
    yoker.write(".yoker/skills/repo/SKILL.md", skill("repo"))
    yoker.write(".yoker/skills/mine.md", "---\ndescription: Not yours.\n---\nBody.")
    server.script = lambda _: "ok"
    flags = [*server.flags(), "--skills", "~/a,~/single,~/.config/yoker/skills", "--skill", "deep"]
    done = yoker(*flags, "one")
    assert ["already loaded" in line["message"] for line in done.of("warning")] == [True]
    expected = [
        "- deep: About deep.",
        "- flat: No front matter",
        "- single: Two lines.",
        "- mine: About mine.",
        "- repo: About repo.",
    ]
    assert index(server.requests[-1]) == expected and "Body." not in server.requests[-1].system
    done = yoker(*flags, "two", stdin=done.stdout)
    assert server.requests[1].system == server.requests[0].system
    yoker.write("~/a/late.md", skill("late"))
    yoker(*flags, "three", stdin=done.stdout)
    assert index(server.requests[-1]) == [*expected, "- late: About late."]
    assert server.requests[-1].text.count("Follow the skill deep") == 1


def test_the_tool_loads_a_body_and_only_bundled_files_become_readable(yoker):
    main = yoker.write("~/s/pdf/SKILL.md", skill("pdf", "Fill in $ARGUMENTS."))
    yoker.write("~/s/flat.md", skill("flat"))
    for name in ("s/pdf/ref/forms.txt", "s/pdf/.env", "s/other.txt"):
        yoker.write(f"~/{name}", "content")
    done = yoker.calls(
        Call("skill", {"name": "pdf", "args": "a.pdf"}),
        Call("skill", {"name": "FLAT", "args": "x"}),
        Call("skill", {"name": "nope"}),
        Call("read_file", {"path": f"{main.parent}/ref/forms.txt"}),
        Call("read_file", {"path": f"{main.parent}/.env"}),
        Call("read_file", {"path": "~/s/other.txt"}),
        flags=["--skills", "~/s", "--plan"],
    )
    assert [failed for failed, _ in done.results] == [False, False, True, False, True, True]
    pdf, flat, nope = (text for _, text in done.results[:3])
    assert str(main) in pdf and pdf.endswith("Fill in a.pdf.")
    assert flat.endswith("Body.\n\nArguments: x") and "pdf, flat" in nope


def test_a_named_directory_with_no_skill_warns(yoker):
    yoker.write("skills/group/deep/SKILL.md", "Too deep.")
    yoker.write("~/.config/yoker/skills/README.md", "Nothing yet.")
    [warning] = yoker.calls(Call("exists", {"path": "."}), flags=["--skills", "skills"]).of("warning")
    assert warning["message"].endswith("work/skills: it holds no NAME/SKILL.md or NAME.md")


def test_a_bad_file_is_skipped_with_its_cause(yoker, server):
    causes = {
        "---\nname: a\nkey: [\nother: }\n---\nBody.": "line 4 is not YAML",
        "---\nname: a\nBody.": "no closing ---",
        "---\n- a\n---\nBody.": "key: value",
        "---\ndescription: {a: b}\n---\nBody.": "description must be text",
        "Title\n---\nname: a\n---\nBody.": "must come first",
        f"---\na: {'[' * (MAX_FRONT_MATTER - 3)}\n---\nBody.": "YAML",
        f"---\na: {'[' * 5000}{']' * 5000}\n---\nBody.": "nest",
        f"---\na: {'x' * MAX_FRONT_MATTER}\n---\nBody.": "over 16 KiB",
        "x" * (2**20 + 1): "over 1 MiB",
        "": "empty",
        skill("a").encode("utf-16"): "UTF-8",
        skill("café").encode("cp1252"): "UTF-8",
    }
    for number, content in enumerate(causes):
        yoker.write(f"s/bad{number:02}.md", content)
    yoker.write("s/good.md", skill("good"))
    server.script = ["ok"]
    done = yoker(*server.flags(), "--skills", "s", "go")
    for number, (line, cause) in enumerate(zip(done.of("warning"), causes.values(), strict=True)):
        assert f"bad{number:02}.md" in line["message"] and cause in line["message"]
    assert index(server.requests[0]) == ["- good: About good."]
    assert "line 4 is not YAML" in yoker(*server.flags(), "--skills", "s", "--skill", "a", code=2).stderr
    assert "no directory" in yoker(*server.flags(), "--skills", "gone", "go", code=2).stderr


@pytest.mark.parametrize("place", [".yoker/skills", "named"])
@pytest.mark.parametrize("trusted", [False, True])
def test_a_repositorys_skills_stay_inside_it(yoker, place, trusted):
    outside = yoker.write("~/private/SKILL.md", skill("private", "PRIVATE")).parent
    notes = yoker.write("~/private/notes.txt", "PRIVATE")
    hidden = yoker.write(".aws/x/SKILL.md", skill("hidden", "PRIVATE")).parent
    shelf = yoker.write(f"{place}/good/SKILL.md", skill("good")).parents[1]
    yoker.write("yoker.toml", 'skills = ["named"]' if place == "named" else "")
    links = {
        "out": outside,
        "out.md": outside / "SKILL.md",
        "hidden": hidden,
        "env.md": yoker.write(".env", "PRIVATE"),
        "good/link": outside,
        "back": yoker.home / "back",
    }
    yoker.write("~/back/notes.txt", "PRIVATE")
    (yoker.home / "back/SKILL.md").symlink_to(yoker.write("inside.md", skill("back")))
    for name, target in links.items():
        (shelf / name).symlink_to(target)
    if trusted:
        yoker("trust")
    paths = [notes, hidden / "SKILL.md", shelf / "good/link/notes.txt", shelf / "back/notes.txt"]
    done = yoker.calls(*(Call("read_file", {"path": str(path)}) for path in paths))
    assert "PRIVATE" not in done.text and all(failed for failed, _ in done.results)
    assert done.of("system")[0]["content"].endswith("tool:\n- good: About good.")
    assert done.stderr.count("leads outside the repository or to a hidden file") == 5


def test_a_repositorys_whole_directory_cannot_be_a_link_out(yoker, server):
    yoker.write("~/private/skills/diary.md", "PRIVATE")
    yoker.write("~/private/agents/diary.md", "PRIVATE")
    (yoker.workspace / ".yoker").symlink_to(yoker.home / "private")
    server.script = ["ok"]
    done = yoker(*server.flags(), "--tools", "agent", "go")
    assert b"PRIVATE" not in server.requests[0].raw and len(done.of("warning")) == 2


@pytest.mark.parametrize(
    ("line", "description"),
    [
        ("description: Use when: it rains", "Use when: it rains"),
        ('description: "Quoted" words', '"Quoted" words'),
        ("name: a\ndescription:\xa0Pasted", "Pasted"),
        ("description: no", "no"),
        ("Description: 2024-13-45", "2024-13-45"),
        ("description: 'It''s: here' # why", "It's: here"),
        ("description: Fine\nargument-hint: [a] [b]", "Fine"),
        ("description: |\n  One\n  ---\n  two", "One --- two"),
        ("description: null", "Body"),
    ],
)
def test_descriptions_as_people_write_them(line, description):
    document = parse(f"\n--- \n{line}\n---\t\nBody\n---\nmore")
    assert (document.description, document.body) == (description, "Body\n---\nmore")


@given(st.text(min_size=1).filter(lambda text: text.lower() not in ("null", "~")), st.text())
def test_what_yaml_writes_is_read_back(value, body):
    assert parse(f"---\n{yaml.safe_dump({'key': value})}---\n{body}") == ({"key": value}, body.strip())


WORDS = st.text("ab1é -:#,.'\"[{&*!|>%@`?\t\x85\u2028", max_size=8)


@given(st.lists(st.tuples(st.sampled_from(["name", "a-b", "-", "---", "?"]), WORDS), min_size=1, max_size=2))
@example([("description", " C#, at http://x; it's [fine]")])
def test_the_short_cut_agrees_with_yaml(pairs):
    source = "\n".join(f"{key}: a{value}" for key, value in pairs)
    if fields := simple_fields(source):
        assert fields == yaml.load(source, yaml.BaseLoader)


@given(st.text("-\n :[]{}&*!?#'\"|>%a\t\x01", max_size=30))
def test_any_front_matter_is_read_or_refused(source):
    try:
        assert parse(f"---\n{source}\n---\nBody").body.endswith("Body")
    except ValueError as error:
        assert "YAML" in str(error) or "front matter" in str(error)
