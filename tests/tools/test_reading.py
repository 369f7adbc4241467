"""read_file, list_files, search and exists."""

import base64
import os
import re
import subprocess

from tests.fakes import Call
from tests.tools.turns import edit, errors, listing, read, search, texts, with_peak, write

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def test_a_file_reads_the_same_however_it_was_saved(yoker):
    forms = [b"one\ntwo\n", b"one\r\ntwo\r\n", b"\xef\xbb\xbfone\ntwo", b"\xef\xbb\xbfone\r\ntwo\r\n"]
    for index, data in enumerate(forms):
        yoker.write(f"{index}.txt", data)
    *pages, found = texts(yoker.calls(*(read(f"{index}.txt") for index in range(4)), search("^one$")))
    assert pages == ["1\tone\n2\ttwo"] * 4
    assert found.splitlines() == [f"{index}.txt:1:one" for index in range(4)]


def test_pages_follow_one_another_without_a_gap(yoker):
    yoker.write("a.txt", "".join(f"line {number}\n" for number in range(1, 300_001)))
    calls = [read("a.txt"), read("a.txt", offset=2000, limit=2), read("a.txt", offset="299999", limit=None)]
    first, second, last = texts(yoker.calls(*calls))
    assert first.splitlines()[-2:] == ["1999\tline 1999", "[The file goes on. Continue with offset=2000.]"]
    assert second == "2000\tline 2000\n2001\tline 2001\n[The file goes on. Continue with offset=2002.]"
    assert last == "299999\tline 299999\n300000\tline 300000"


def test_a_page_of_wide_lines_stays_within_50_kib(yoker):
    yoker.write("a.txt", ("é" * 1000 + "\n") * 100)
    [page] = texts(yoker.calls(read("a.txt")))
    assert 45_000 < len(page.encode()) <= 50 * 1024
    assert page.endswith(f"offset={len(page.splitlines())}.]")


def test_what_cannot_be_read_says_why(yoker):
    yoker.write("dir/a.txt", "one\n")
    yoker.write("a.bin", b"\x7fELF\0\0")
    causes = {
        "does not exist": read("gone"),
        "a directory": read("dir"),
        "binary": read("a.bin"),
        "ends before line 2": read("dir/a.txt", offset=2),
        "negative": read("dir/a.txt", limit=-1),
        "Invalid arguments": Call("read_file", {"file": "dir/a.txt"}),
        "Invalid pattern": search("(a"),
        "look-around": search("a(?=b)"),
        "not a valid glob": listing(pattern="*.{a"),
        "Try the path": listing(path="gone"),
    }
    for cause, text in zip(causes, errors(yoker.calls(*causes.values())), strict=True):
        assert cause in text


def test_images_empty_files_latin_1_and_exists(yoker):
    yoker.write("a.png", PNG)
    yoker.write("d/empty", "")
    yoker.write("old.txt", b"caf\xe9\n")
    there = [Call("exists", {"path": path}) for path in ("a.png", "d", "gone")]
    run = yoker.calls(read("a.png"), read("d/empty"), read("old.txt"), *there)
    assert base64.b64decode(run.of("toolResult")[0]["content"][0]["data"]) == PNG
    assert texts(run)[1:] == ["d/empty is empty.", "1\tcaf\\xe9", "file", "directory", "nothing"]


def test_listing_goes_by_depth_and_glob(yoker):
    for name in ("a.py", "b.ts", "src/c.py", "src/d.tsx", "src/x/y/deep.py"):
        yoker.write(name, "")
    expected = [
        (listing(), "a.py b.ts src/ src/c.py src/d.tsx src/x/ src/x/y/"),
        (listing(max_depth=1), "a.py b.ts src/"),
        (listing(pattern="*.py"), "a.py src/c.py src/x/y/deep.py"),
        (listing(pattern="src/*.py"), "src/c.py"),
        (listing(pattern="**/*.{ts,tsx}"), "b.ts src/d.tsx"),
        (listing(path="src", pattern="x/**/*.py"), "src/x/y/deep.py"),
        (listing(pattern="[!a].py,*.ts"), "b.ts src/c.py"),
        (listing(pattern="src/x/"), "src/x/y/ src/x/y/deep.py"),
        (listing(pattern=f"{yoker.workspace}/src/*.py"), "src/c.py"),
        (listing(path="src", pattern="src/*.py"), "src/c.py"),
        (listing(path="a.py"), "a.py"),
        (listing(pattern="*.go"), "No files."),
    ]
    run = yoker.calls(*(call for call, _ in expected))
    assert [text.replace("\n", " ") for text in texts(run)] == [names for _, names in expected]


def test_listing_and_search_leave_out_what_git_does(yoker):
    (yoker.workspace.parent / ".gitignore").write_text("*\n")  # Above the repository, so of no account.
    subprocess.run(["git", "init", "-q"], cwd=yoker.workspace, env=yoker.env, check=True)
    yoker.write(".gitignore", "build/\r\n*.log\r\n!keep.log\r\n")
    yoker.write("src/.gitignore", "/made.py\n")
    for name in ("build/a", "a.log", "keep.log", "src/made.py", "src/b.log", "src/sub/made.py"):
        yoker.write(name, "needle\n")
    listed, found, below, named = texts(
        yoker.calls(listing(), search("needle"), search("needle", path="src"), search("needle", path="build"))
    )
    command = ["git", "ls-files", "-o", "--exclude-standard"]
    tracked = subprocess.check_output(command, cwd=yoker.workspace, env=yoker.env, text=True).split()
    assert [name for name in listed.split() if not name.endswith("/")] == tracked
    assert found == "keep.log:1:needle\nsrc/sub/made.py:1:needle"
    assert (below, named) == ("src/sub/made.py:1:needle", "build/a:1:needle")


def test_many_ignored_matches_do_not_crowd_out_the_rest(yoker):
    yoker.write(".gitignore", "*.log\n")
    for name in (*(f"a/{number}.log" for number in range(300)), "a/0.txt", "z.txt"):
        yoker.write(name, "needle")
    assert texts(yoker.calls(search("needle"))) == ["a/0.txt:1:needle\nz.txt:1:needle"]


def test_a_gitignore_that_never_ends_is_not_read(yoker):
    yoker.write("sub/deep/a.txt", "needle")
    yoker.write("other/b.txt", "needle")
    os.mkfifo(yoker.workspace / "pipe")
    (yoker.workspace / "sub/.gitignore").symlink_to("../pipe")
    run = yoker.calls(search("needle"), search("needle", path="sub/deep"), listing(max_depth=2))
    assert texts(run) == [
        "other/b.txt:1:needle\nsub/deep/a.txt:1:needle",
        "sub/deep/a.txt:1:needle",
        "other/\nother/b.txt\npipe\nsub/\nsub/.gitignore\nsub/deep/",
    ]


def test_search_agrees_with_a_plain_scan(yoker):
    files = {f"d{n % 3}/f{n:03}.txt": [f"Row {n} {m} é" for m in range(n % 7)] for n in range(400)}
    files["large.txt"] = [f"row {n} {'x' * (n % 50)}" for n in range(40_000)]
    for name, lines in files.items():
        yoker.write(name, "".join(f"{line}\n" for line in lines))
    yoker.write("binary", b"row 77 \0")
    patterns = ["^row 77 ", r"99\d9 x*$", r"39\d \d É$", r"7\s+5 \S$", "^$", r"\Arow 3\d\d "]
    for pattern, text in zip(patterns, texts(yoker.calls(*map(search, patterns))), strict=True):
        expected = [
            f"{name}:{number}:{line}"
            for name, lines in sorted(files.items())
            for number, line in enumerate(lines, 1)
            if re.search(pattern, line, re.IGNORECASE)
        ]
        assert text == ("\n".join(expected) or "No matches."), pattern


def test_search_narrows_and_says_when_there_is_more(yoker):
    yoker.write("a.py", "Name\nname\n")
    yoker.write("b.txt", "name\n" * 600)
    for number in range(600):
        yoker.write(f"many/{number}", "")
    calls = [search("Name", case_sensitive=True), search("name", include="*.py"), search("name"), listing()]
    exact, narrowed, found, listed = texts(yoker.calls(*calls))
    assert (exact, narrowed) == ("a.py:1:Name", "a.py:1:Name\na.py:2:name")
    assert [len(text.splitlines()) for text in (found, listed)] == [501, 501]
    assert "There are more" in found.splitlines()[-1]
    assert listed.startswith("a.py\nb.txt\nmany/\n")


def test_a_search_that_could_find_nothing_says_why(yoker):
    for name in ("app/[id]/page.tsx", "a.py"):
        yoker.write(name, "f(x)\ny\n")
    calls = [search("y", include="app/[id]/*"), search("y", include="!*.tsx"), search(r"\)\ny")]
    assert texts(yoker.calls(*calls)) == [
        "app/[id]/page.tsx:2:y",
        "a.py:2:y",
        "No matches. A match cannot span lines.",
    ]
    no_file, invalid = errors(yoker.calls(search("y", include=".py"), search("f(")))
    assert no_file.startswith("No file matches '.py'")
    assert invalid.startswith("Invalid pattern: missing ): f(. Put a backslash")


def test_huge_files_and_lines_take_little_memory(yoker):
    for name, start in (("zeros", b""), ("sparse.txt", b"text\n" * 60_000)):
        os.truncate(yoker.write(name, start), 2**30)
    yoker.write("line.txt", b"x" * 50_000_000 + b"needle\nnext\n")
    calls = [read("sparse.txt", limit=1), read("line.txt"), search("needle"), search("^next")]
    calls += [read("zeros"), edit("sparse.txt", "text", "y"), edit("line.txt", "next", "y")]
    run, peak = with_peak(yoker, *calls, flags=["--tools", "files"])
    page, line, found, after, *refused = (text for _, text in run.results)
    assert page.startswith("1\ttext\n[The file goes on")
    assert line == f"1\t{'x' * 2000}… [line clipped]\n2\tnext"
    assert re.fullmatch(r"line\.txt:1:…x+needle.*", found)
    assert after == "line.txt:2:next"
    assert ["binary" in refused[0], *("too large" in text for text in refused[1:])] == [True] * 3
    assert peak < 80


def test_fifos_and_symlink_loops_do_not_hang(yoker):
    os.mkfifo(yoker.workspace / "fifo")
    os.mkfifo(yoker.workspace / "fifo.pem")
    (yoker.workspace / "loop").symlink_to("loop")
    (yoker.workspace / "here").symlink_to(".")
    calls = [
        call
        for name in ("fifo", "fifo.pem", "loop")
        for call in (read(name), search("a", path=name), edit(name, "a", "b"), write(name, overwrite=True))
    ]
    assert len(errors(yoker.calls(*calls, flags=["--tools", "files"]))) == 12
    assert texts(yoker.calls(search("a"), listing())) == ["No matches.", "fifo\nfifo.pem\nhere/\nloop"]


def test_pathological_patterns_return(yoker):
    yoker.write("a" * 200, "a" * 100_000 + "!\n")
    calls = [search("(a+)+$"), search("(a|aa)*b"), listing(pattern="*a" * 40 + "b"), search("(a{999}){999}")]
    results = yoker.calls(*calls).results
    assert results[:3] == [(False, "No matches."), (False, "No matches."), (False, "No files.")]
    assert results[3][0] and "Invalid pattern" in results[3][1]
    yoker.write("line", "a" * 10_000_000)
    assert texts(yoker.calls(search("(a|aa){900}b", path="line"))) == ["No matches."]


def test_a_name_that_is_not_utf_8_is_still_listed(yoker):
    yoker.write(os.fsdecode(b"caf\xe9/a.txt"), "needle")
    assert texts(yoker.calls(search("needle"), listing(pattern="*.txt"))) == [
        "caf\ufffd/a.txt:1:needle",
        "caf\ufffd/a.txt",
    ]


def test_walks_side_by_side_get_through_many_names_that_are_not_utf_8(yoker):
    for n in range(400):
        yoker.write(os.fsdecode(b"caf\xe9%d" % n), "")
    assert [len(text.splitlines()) for text in texts(yoker.calls(*[listing()] * 16))] == [400] * 16
