from hypothesis import given
from hypothesis import strategies as st

from tests.fakes import Raw, Reply
from tests.tools.turns import details, edit, errors, read, search, texts, write
from yoke_py.guard.redact import Redactor

SECRET = "tok_4f9a1c77e2b05d3861aa"
ENV = {"DEPLOY_TOKEN": SECRET}


def test_a_known_secret_reaches_neither_the_model_nor_stdout(yoker, server):
    yoker.write("a.txt", f"token = {SECRET}\nname = old\n")
    yoker.write("long.txt", f"{'x' * 1990}{SECRET}\nneedle{'y' * 385}{SECRET}{'z' * 900}\n")
    calls = [read("a.txt"), search("token"), read("long.txt"), search("needle")]
    calls += [edit("a.txt", "old", "new"), edit("a.txt", "token = t0k", "x")]
    server.script = [Reply(calls=calls), "done"]
    run = yoker(*server.flags(), "--tools", "files", "-f", "a.txt", "go", stdin=f"log {SECRET}", env=ENV)
    assert run.results[:2] == [
        (False, "1\ttoken = [redacted]\n2\tname = old"),
        (False, "a.txt:1:token = [redacted]"),
    ]
    assert " token = [redacted]\n-name = old\n" in details(run)[4]["diff"]
    assert SECRET[:6] not in run.text + run.stderr + server.requests[1].raw.decode()
    assert (yoker.workspace / "a.txt").read_text() == f"token = {SECRET}\nname = new\n"


def test_a_key_is_redacted_from_a_providers_error(yoker, server):
    server.script = [Raw(f'{{"error": {{"message": "bad key {SECRET}"}}}}', status=401)]
    run = yoker(*server.flags(), "--key-env", "MINE", "go", env={"MINE": SECRET}, code=1)
    assert "bad key [redacted]" in run.stderr
    assert SECRET not in run.text + run.stderr


def test_credentials_are_known_by_their_place_and_by_their_lines(yoker):
    body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7"
    env = {"SIGNING_KEY": f"-----BEGIN\n{body}\n-----END", "AWS_SECRET": "/Jalr0tnFEMI/K7MDENG+bPxRfi"}
    lines = {
        "postgres://app:hunter2@db/main": "postgres://app:[redacted]@db/main",
        "mysql://root:password1@db": "mysql://root:[redacted]@db",
        "redis://:hunter2@cache": "redis://:[redacted]@cache",
        f"https://{'g' * 40}@example.com/a": "https://[redacted]@example.com/a",
        "Authorization: Bearer abcdef0123456789": "Authorization: Bearer [redacted]",
        '"authorization": "Basic dXNlcjpwYXNzd29yZA=="': '"authorization": "Basic [redacted]"',
        body: "[redacted]",
        env["AWS_SECRET"]: "[redacted]",
    }
    yoker.write("a.txt", "\n".join(lines))
    [text] = texts(yoker.calls(read("a.txt"), env=env))
    assert [line.partition("\t")[2] for line in text.splitlines()] == list(lines.values())


def test_what_is_no_secret_is_left_alone(yoker):
    env = {"DEBUG_TOKEN": "true", "KEY_FILE": "/etc/service/key", "OPENAI_API_KEY": "anything"}
    env |= {"TOKEN_LIMIT": "1000000000000", "EDITOR": "an-editor-with-a-long-name"}
    line = " ".join(env.values()) + ' ssh://git@host/a https://u:${PASS}@h f"Authorization: Bearer {token}"'
    line += " http://user:pass@host http://host:8080?mail=a@b.c docker://alpine:3@sha256:0a"
    line += " Authorization: Bearer YOUR_API_TOKEN"
    yoker.write("a.txt", line)
    assert texts(yoker.calls(read("a.txt"), env=env)) == [f"1\t{line}"]


def test_the_placeholder_is_never_written(yoker):
    path = yoker.write("a.txt", f"token = {SECRET}\n")
    calls = [write("a.txt", "token = [redacted]\n", overwrite=True), write("b.txt", "[redacted]")]
    calls += [edit("a.txt", "token = ", "[redacted] = "), edit("a.txt", "= [redacted]", "= [redacted] # a")]
    run = yoker.calls(*calls, flags=["--tools", "files"], env=ENV)
    assert all("stands for a secret" in text for text in errors(run))
    assert path.read_text() == f"token = {SECRET}\n"


def test_a_file_that_really_holds_the_placeholder_can_be_edited(yoker):
    path = yoker.write("a.md", "Secrets become [redacted].\n")
    texts(yoker.calls(edit("a.md", "become [redacted]", "show as [redacted]"), flags=["--tools", "files"]))
    assert path.read_text() == "Secrets show as [redacted].\n"


@given(st.lists(st.text("abc123", min_size=12, max_size=20), min_size=1), st.text("abc123 \n"), st.data())
def test_no_secret_survives(secrets, filler, data):
    text = filler.join(data.draw(st.permutations(secrets)))
    assert not any(secret in Redactor(secrets)(text) for secret in secrets)
