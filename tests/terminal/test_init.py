import json
import re
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fakes import Raw
from yoke_py.ui.first_run.config import edited

KEY = "sk-ant-0123456789abcdefghij"
CONFIG = "~/.config/yoker/config.toml"


@pytest.fixture
def anthropic(server):
    """The variables that put Anthropic at a server which wants the key."""

    def models(request):
        if request.headers.get("x-api-key") != KEY:
            return Raw('{"error":{"type":"authentication_error","message":"invalid x-api-key"}}', 401)
        return Raw(
            json.dumps({"data": [{"id": "claude-one"}, {"id": "claude-two", "max_input_tokens": 9000}]})
        )

    server.key, server.script, server.routes["/v1/models"] = KEY, ["Hello!", "Again."], models
    return {"ANTHROPIC_BASE_URL": server.url}


def config(yoker):
    return yoker.home / CONFIG[2:]


def test_from_nothing_to_a_turn(yoker, server, terminal, anthropic):
    shown = terminal("init", env=anthropic).answer("Provider:", "antropic").sees("did you mean anthropic?")
    shown.answer("Provider:", "1").answer("none):", "wrong").sees("invalid x-api-key").answer("none):", KEY)
    text = shown.sees("claude-two  9,000 tokens").answer("[claude-one]:", "2").ends()
    assert "It answered: Hello!" in text and KEY.encode() not in shown.raw
    assert config(yoker).stat().st_mode & 0o777 == 0o600
    assert yoker("hi", env=anthropic).answer == "Again."
    assert [each.model for each in server.requests] == ["claude-two"] * 2


def test_the_key_is_masked_on_a_dumb_terminal(terminal, anthropic):
    shown = terminal("init", env=anthropic | {"TERM": "dumb"}).sees("Provider:")
    shown.type("1\r")
    shown.asks("none):").type(f"{KEY}\r")
    assert KEY.encode() not in shown.sees("claude-two").raw


def test_the_choices_fit_a_small_window(terminal):
    shown = terminal("init").asks("Provider:")
    assert "Choose the model" in shown.screen.display[0] and "22  other" in shown.text
    shown.answer("Provider:", "99").sees("The numbers go from 1 to 22.")


def test_a_part_of_a_name_narrows_the_list_and_a_failed_trial_keeps_the_key(
    yoker, server, terminal, anthropic
):
    models = [{"id": name} for name in ("small", "large-a", "large-b")]
    server.routes["/v1/models"] = Raw(json.dumps({"data": models}))
    server.script = [Raw('{"error":{"message":"not for you"}}', 400), "Hello!"]
    shown = terminal("init", env=anthropic).answer("Provider:", "1").answer("none):", KEY)
    shown.answer("[small]:", "large").answer("[large-a]:", "2").sees("not for you")
    shown.answer("same? [y]es / [n]o", "n").answer("anthropic? [y]es / [n]o", "y")
    shown.answer("[small]:", "large").answer("[large-a]:", "large").ends()
    assert [each.model for each in server.requests] == ["large-b", "large"]
    assert KEY in config(yoker).read_text()


def test_bare_yoker_tells_which_keys_are_set(terminal):
    shown = terminal(env={"GROQ_API_KEY": KEY})
    text = shown.ends()
    assert re.findall(r"\w+ \(set\)", text) == ["GROQ_API_KEY (set)"] and KEY not in text
    assert re.search("ollama +no key", text) and "yoker runs" in shown.screen.display[0]


def test_what_was_there_is_kept(yoker, terminal, anthropic):
    before = '# Mine.\r\nretries = 7\r\nmodel = "groq/x" # old\r\n\r\n[providers.groq]\r\napi_key = "g"\r\n'
    real = yoker.write("~/dotfiles/yoker.toml", "\ufeff" + before)
    config(yoker).parent.mkdir(parents=True)
    config(yoker).symlink_to(real)
    shown = terminal("init", env=anthropic).answer("[groq]:", "anthropic").answer("none):", KEY)
    shown.answer("]:", "one").ends()
    added = f'\r\n[providers.anthropic]\r\napi_key = "{KEY}"\r\n'
    assert real.read_bytes().decode() == before.replace("groq/x", "anthropic/claude-one") + added
    assert config(yoker).is_symlink() and real.stat().st_mode & 0o777 == 0o600


def test_the_last_models_address_does_not_get_the_new_key(yoker, terminal, anthropic, closed_port):
    yoker.write(CONFIG, f'model = "local"\nbase_url = "http://127.0.0.1:{closed_port}/v1"\n')
    terminal("init", env=anthropic).answer("Provider:", "1").answer("none):", KEY).answer("]:", "").ends()
    assert f'# base_url = "http://127.0.0.1:{closed_port}/v1"' in config(yoker).read_text()
    assert yoker("hi", env=anthropic).answer == "Again."


def test_a_key_in_the_environment_is_not_copied(yoker, terminal, anthropic):
    shown = terminal("init", env=anthropic | {"ANTHROPIC_API_KEY": KEY})
    shown.answer("[anthropic]:", "").answer("[claude-one]:", "").ends()
    assert config(yoker).read_text() == 'model = "anthropic/claude-one"\n'


def test_a_server_of_ones_own_with_no_list(yoker, server, terminal):
    server.script = [Raw('{"error":{"message":"not loaded"}}', 400), "Loaded."]
    shown = terminal("init").answer("Provider:", "other").answer("):", server.base_url())
    shown.answer("[custom]:", "openai").answer("[custom]:", "box").answer("none):", "")
    shown.sees("No list of models").answer("Model:", "m").sees("not loaded").answer("[n]o", "y").ends()
    assert yoker("hi").answer == "Loaded."


@pytest.mark.parametrize("key", ["\x03", "\x04"])
def test_leaving_saves_nothing(yoker, terminal, anthropic, key):
    shown = terminal("init", env=anthropic).answer("Provider:", "1").answer("none):", KEY).asks("]:")
    shown.type(key)
    assert "nothing was saved" in shown.ends(130) and not config(yoker).exists()


def test_it_needs_a_terminal_and_a_file_that_it_can_read(yoker, terminal):
    assert "needs a terminal" in yoker("init", code=2).stderr
    yoker.write(CONFIG, "model = ")
    assert "not TOML" in terminal("init").ends(2)
    assert config(yoker).read_text() == "model = "


@given(
    st.sampled_from(["", "# note\n", 'model = "a/b"\n', 'base_url = "http://x" # mine\n']),
    st.sampled_from(
        [
            "",
            "[providers]\n",
            "providers = {}\n",
            'providers = { groq = { api_key = "g" } }\n',
            'providers.groq.api_key = "g"\nmax_turns = 3\n',
            'providers.gemini.key_env = "G"\nmax_turns = 3\n',
            '[providers]\ngroq.api_key = "g"\nxai = { api_key = "x" }\n',
            '[providers.gemini]\napi_key = "old"\n[providers.gemini.params]\na = 1\n',
            '[providers.gemini.params]\na = 1\n[web_search]\nurl = "u"\n[providers.xai]\napi_key = "x"\n',
            '[providers.groq]\napi_key = "g"\n[web_search]\nurl = "u"\n[providers.xai]\napi_key = "x"\n',
        ]
    ),
    st.sampled_from(["", "[prices.m]\ninput = 1\noutput = 2"]),
    st.text(st.characters(min_codepoint=33, max_codepoint=126), min_size=1),
)
def test_an_edit_changes_only_the_choice(head, providers, tail, key):
    before = head + providers + tail
    expected = tomllib.loads(before) | {"model": "gemini/m"}
    expected.pop("base_url", None)
    expected.setdefault("providers", {}).setdefault("gemini", {})["api_key"] = key
    after = edited(before, "gemini", "m", {"api_key": key}, ["base_url"])
    assert tomllib.loads(after) == expected
    assert all(comment in after for comment in ("# note", "# mine") if comment in before)
