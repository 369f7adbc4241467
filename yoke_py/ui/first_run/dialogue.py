"""The questions, in order: provider, key, model. Then a trial, and only then the file."""

import os
import re
import sys
from dataclasses import dataclass, field

from msgspec.structs import replace
from rich.text import Text

from yoke_py.agent.endpoints import ENDPOINT_OPTIONS, endpoint_of
from yoke_py.agent.models import offered
from yoke_py.agent.runner import open_runner
from yoke_py.agent.services import guard_for
from yoke_py.agent.vendors import key_of, vendor_named, vendors
from yoke_py.errors import UsageError, YokerError
from yoke_py.http import Transport
from yoke_py.providers.endpoint import Endpoint, public_url
from yoke_py.providers.table import ALIASES
from yoke_py.settings import places
from yoke_py.settings.layers import with_options
from yoke_py.settings.options import Settings, variable
from yoke_py.stream.reader import Context
from yoke_py.ui.first_run.config import save
from yoke_py.ui.first_run.menus import grid, menu, pick, verdict
from yoke_py.ui.questions import ask, confirm
from yoke_py.ui.summary import model_facts, one_line
from yoke_py.ui.terminal.layout import columns
from yoke_py.ui.terminal.screen import Screen

OTHER = "other"
MODELS_SHOWN = 12
_KEYLESS = {
    "ollama": "models that run on this machine",
    "embedded": "a small model, with nothing to set up",
    "litellm": "any provider that LiteLLM knows",
    OTHER: "any server that speaks OpenAI's Chat Completions",
}
_TRIAL = {"tools": ["none"], "system": "Be brief.", "retries": 1, "timeout": 600, "max_turns": 1}
_NOT_IN_TRIAL = (
    "session",
    "resume",
    "check",
    "schema",
    "agent",
    "skill",
    "skills",
    "with_",
    "mcp",
    "plugins",
)


@dataclass
class Setup:
    """The user's settings, and what is to be added to one provider's table."""

    base: Settings
    provider: str
    entry: dict[str, str] = field(default_factory=dict)

    @property
    def retired(self) -> list[str]:
        """The file's endpoint keys that are not this provider's. Left in, they would send its key astray."""
        in_file = [
            key for key in ENDPOINT_OPTIONS if (layer := self.base.layer_of(key)) and layer.kind == "file"
        ]
        if "base_url" in self.entry:
            return in_file
        without = with_options(self.base, dict.fromkeys(in_file))
        return in_file if _endpoint(self.provider, self.base) == _endpoint(self.provider, without) else []

    @property
    def settings(self) -> Settings:
        name = next(
            (each for each in self.base.providers if ALIASES.get(each) == self.provider), self.provider
        )
        return with_options(self.base, {"providers": {name: self.entry}, **dict.fromkeys(self.retired)})

    @property
    def endpoint(self) -> Endpoint:
        return _endpoint(self.provider, self.settings)


async def set_up(settings: Settings) -> None:
    screen = Screen(sys.stdout)
    screen.say("Choose the model that yoker uses when none is named.", "bold")
    screen.say("Answer with a number or a name. Ctrl-C leaves with nothing saved.", "dim")
    model = None
    while not model:
        try:
            setup = await _provider(screen, settings)
            model = await _tried_model(screen, setup, await _key_and_models(screen, setup))
        except UsageError as error:
            verdict(screen, False, str(error))
    save(places.config_file(), setup.provider, model, setup.entry, setup.retired)
    verdict(screen, True, f"Saved in {places.config_file()}, which only you can read.")
    if setup.retired:
        screen.say(
            f"  {', '.join(setup.retired)} went with the last model, and became comments there.", "dim"
        )
    for name in filter(os.environ.get, map(variable, ("model", "provider"))):
        screen.say(f"  {name} is set, and wins over this until you unset it.", "yellow")
    screen.say("\nNext:")
    steps = {
        'yoker "what files are here?"': "One turn.",
        "yoker chat": "A conversation.",
        "yoker completion --help": "Tab completion for your shell.",
    }
    screen.show(
        columns([(Text(name, "cyan"), Text(text, "dim")) for name, text in steps.items()], screen.width)
    )


async def _provider(screen: Screen, settings: Settings) -> Setup:
    known = vendors(settings)
    keyed = {name: "has a key" * bool(key_of(each, settings)) for name, each in known.items()}
    keyed = {name: remark for name, remark in keyed.items() if name not in _KEYLESS}
    screen.say("")
    grid(screen, keyed)
    menu(screen, _KEYLESS, len(keyed) + 1)
    default = next(
        (name for name, each in known.items() if key_of(each, settings) and not each.general_key), ""
    )
    while True:
        given = await pick(screen, "Provider", keyed | _KEYLESS, default)
        try:
            if given.lower() == OTHER:
                return await _own_server(screen, settings)
            return Setup(settings, vendor_named(given, settings).name)
        except UsageError as error:
            verdict(screen, False, str(error))


async def _own_server(screen: Screen, settings: Settings) -> Setup:
    url = await ask("Base URL", "(such as http://localhost:8080/v1)")
    while True:
        name = await ask("A name for it", "[custom]") or "custom"
        # A known provider's key would go to this server.
        if re.fullmatch(r"[a-z][a-z0-9_-]*", name) and name not in {*vendors(settings), *ALIASES, OTHER}:
            break
        verdict(screen, False, "Give a name in small letters that no other provider has.")
    setup = Setup(settings, name, {"base_url": url})
    setup.entry["base_url"] = setup.endpoint.base_url  # Checked, and with no slash at its end.
    return setup


async def _key_and_models(screen: Screen, setup: Setup) -> dict[str, str]:
    """The models with their facts. Listing them is the first test of the key."""
    endpoint = setup.endpoint
    if endpoint.custom and "base_url" not in setup.entry:
        screen.say(f"Its address is {public_url(endpoint.base_url)}.", "dim")
    from_variable = bool(endpoint.key_env and os.environ.get(endpoint.key_env, "").strip())
    if from_variable:
        screen.say(f"The key is in {endpoint.key_env}, which wins over a saved one. It is not copied.", "dim")
    wanted = not from_variable and setup.provider not in _KEYLESS
    while True:
        if wanted:
            await _key(screen, setup)
        try:
            models = await offered(setup.endpoint.vendor, setup.settings, Transport())
        except YokerError as error:
            refused = error.code == "auth" and not from_variable
            said = guard_for(setup.settings).redact(str(error))
            verdict(screen, False, said.rpartition("; ")[0] if refused else f"No list of models: {said}")
            if not refused:
                return {}
            setup.entry.pop("api_key", None)
            wanted = True
        else:
            return {each["id"]: model_facts(each) for each in models}


async def _key(screen: Screen, setup: Setup) -> None:
    endpoint = setup.endpoint
    optional = endpoint.custom or endpoint.vendor.key_optional
    hint = "(Enter keeps the saved one)" if endpoint.key else "(Enter for none)" if optional else ""
    while True:
        key = await ask("API key", hint, secret=True)
        if re.fullmatch("[!-~]+", key):
            setup.entry["api_key"] = key
            return
        if hint and not key:
            return
        verdict(screen, False, "Paste the key: one word, in ASCII.")


async def _tried_model(screen: Screen, setup: Setup, models: dict[str, str]) -> str | None:
    """None, to begin again with the provider."""
    usual = setup.endpoint.vendor.default_model or ""
    models = dict(sorted(models.items(), key=lambda each: each[0] != usual))
    while True:
        model = await _model(screen, models, usual)
        if await _try(screen, setup, model) or await confirm("Save it all the same?"):
            return model
        if not await confirm(f"Try another model of {setup.provider}?"):
            return None


async def _model(screen: Screen, models: dict[str, str], usual: str) -> str:
    """A part of several names narrows the list. Given again, it is taken as a name."""
    listed, last = models, None
    while True:
        screen.say("")
        more = len(listed) - MODELS_SHOWN
        note = f"and {more} more: type a part of a name to see them" * (more > 0)
        menu(screen, dict(list(listed.items())[:MODELS_SHOWN]), note=note)
        given = await pick(screen, "Model", listed, next(iter(listed), usual))
        listed = {name: facts for name, facts in models.items() if given.lower() in name.lower()}
        if given in models or given == last:
            return given
        if len(listed) < 2:
            return next(iter(listed), given)
        last = given


async def _try(screen: Screen, setup: Setup, model: str) -> bool:
    screen.say(f"\nTrying {setup.provider}/{model}…", "dim")
    options = {"provider": setup.provider, "model": model, **dict.fromkeys(_NOT_IN_TRIAL), **_TRIAL}
    try:
        async with open_runner(with_options(setup.settings, options), notice=screen.say) as runner:
            outcome = await runner.turn(Context(), runner.prompt("Say hello."), lambda *lines: None)
    except YokerError as error:
        verdict(screen, False, str(error))
        return False
    verdict(screen, not outcome.error, str(outcome.error or f"It answered: {one_line(outcome.answer)}"))
    return not outcome.error


def _endpoint(provider: str, settings: Settings) -> Endpoint:
    """With or without a key."""
    return endpoint_of(vendor_named(provider, settings), replace(settings, dry_run=True))
