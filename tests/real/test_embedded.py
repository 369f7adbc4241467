from tests.real.small_model import CACHE, MARKS, REPO, read_a_word

pytestmark = MARKS


def test_the_model_calls_a_tool_and_the_session_continues_offline(yoker, small_model):
    env = {"XDG_CACHE_HOME": str(CACHE), "HF_HUB_OFFLINE": "1", "OMP_THREAD_LIMIT": "1"}
    first = read_a_word(yoker, "-m", f"embedded/{REPO}", env=env)
    second = read_a_word(yoker, name="todo.txt", word="pepper", stdin=first.stdout, env=env)
    assert second.messages[: len(first.messages)] == first.messages
    assert {(line["provider"], line["model"]) for line in second.of("assistant")} == {("embedded", REPO)}
    assert "download" not in first.stderr + second.stderr
    assert str(CACHE) not in second.text
