from tests.real.ollama_server import ENDPOINTS
from tests.real.small_model import MARKS, OLLAMA_NAME, read_a_word

pytestmark = MARKS

WORDS = ("walrus", "pepper", "violin", "harbor")


def flags(url, api):
    return ["--api", api, "--base-url", f"{url}/v1" if api.startswith("openai") else url, "-m", OLLAMA_NAME]


def test_one_session_makes_a_tool_turn_on_each_endpoint(yoker, ollama):
    session, messages = b"", []
    for api, word in zip(ENDPOINTS, WORDS, strict=True):
        turn = read_a_word(yoker, *flags(ollama, api), name=f"{word[0]}.txt", word=word, stdin=session)
        assert turn.messages[: len(messages)] == messages
        session, messages = turn.stdout, turn.messages
    assert {line["metadata"]["api"] for line in turn.of("assistant")} == set(ENDPOINTS)


def test_litellm_makes_a_tool_turn(yoker, ollama):
    read_a_word(yoker, "-m", f"litellm/ollama_chat/{OLLAMA_NAME}", env={"OLLAMA_API_BASE": ollama})


def test_models_lists_what_the_server_holds(yoker, ollama):
    listed = yoker("models", "--provider", "ollama", env={"OLLAMA_HOST": ollama})
    assert [line["id"] for line in listed.lines] == [OLLAMA_NAME]


def test_a_running_ollama_is_found_when_no_model_is_named(yoker, ollama):
    turn = read_a_word(yoker, env={"OLLAMA_HOST": ollama})
    assert turn.of("agent_start")[0]["model"] == OLLAMA_NAME
    assert OLLAMA_NAME in turn.stderr


def test_a_model_that_the_server_lacks_names_the_pull(yoker, ollama):
    turn = yoker("-m", "ollama/absent:1b", "hello", env={"OLLAMA_HOST": ollama}, code=1)
    assert "ollama pull absent:1b" in turn.stderr
