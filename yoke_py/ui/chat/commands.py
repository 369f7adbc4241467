"""The slash commands."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack
from typing import NamedTuple, get_args

from rich.text import Text

from yoke_py.agent.choice import named_vendor, switch
from yoke_py.agent.endpoints import ENDPOINT_OPTIONS
from yoke_py.agent.extras import load_extras
from yoke_py.agent.models import offered
from yoke_py.agent.vendors import split
from yoke_py.errors import UsageError
from yoke_py.extensions.kinds import candidates, named
from yoke_py.provider.request import Thinking
from yoke_py.providers.endpoint import Endpoint
from yoke_py.providers.prices import window_of
from yoke_py.settings.layers import with_options
from yoke_py.settings.values import nearest
from yoke_py.stream.messages import AssistantMessage, UserMessage, is_prompt
from yoke_py.ui import summary
from yoke_py.ui.chat.conversation import Conversation
from yoke_py.ui.terminal.layout import columns, literal

MODELS_SHOWN = 20
KEYS = (
    "Enter sends. Alt-Enter, or \\ and Enter, begins a new line. Tab completes, and Ctrl-R searches earlier"
    " prompts. Ctrl-C stops the turn, and Ctrl-D leaves."
)


class Leave(Exception):
    """The user is done."""


class Command(NamedTuple):
    run: Callable[[Conversation, str], Awaitable[None]]
    help: str
    choices: tuple[str, ...] = ()
    argument: str = ""


async def obey(chat: Conversation, line: str) -> None:
    """Run a command or a skill, or else answer. Raises UsageError."""
    word, *rest = line.split(maxsplit=1)
    name, argument = word[1:], "".join(rest)
    if not word.startswith("/") or "/" in name:  # Such as: /etc/hosts is what?
        return await chat.answer(line)
    if command := COMMANDS.get(name.lower()):
        if argument and not (command.argument or argument.lower() in command.choices):
            raise UsageError(f"{word} takes {', '.join(command.choices) or 'nothing after it'}")
        return await command.run(chat, argument if command.argument else argument.lower())
    skills = chat.runner.bench.extras.skills
    if not candidates(name, skills):
        advice = nearest(word, [f"/{each}" for each in (*COMMANDS, *skills)]) or "; /help lists them"
        raise UsageError(f"no command or skill is named {word}{advice}")
    return await chat.answer(named(name, skills, "skill").text(argument))


def model_name(endpoint: Endpoint) -> str:
    return f"{endpoint.vendor.name}/{endpoint.model}"


async def _help(chat: Conversation, _: str) -> None:
    rows = [
        (f"/{name} {each.argument or '|'.join(each.choices[:3])}", each.help)
        for name, each in COMMANDS.items()
    ]
    _table(chat, [*rows, ("/SKILL [ARGS]", "Run a skill.")])
    chat.screen.say(f"\n{KEYS}", "dim")


async def _model(chat: Conversation, name: str) -> None:
    if name:
        await _switch(chat, name)
    endpoint = await chat.endpoint()
    chat.screen.say(f"The model is {model_name(endpoint)}.")
    if name:
        return
    models = await offered(endpoint.vendor, chat.settings, chat.runner.bench.transport)
    listed = {f"{each['provider']}/{each['id']}": summary.model_facts(each) for each in models}
    chat.models |= listed
    _table(chat, list(listed.items())[:MODELS_SHOWN])
    if len(listed) > MODELS_SHOWN:
        chat.screen.say(f"  and {len(listed) - MODELS_SHOWN} more, which Tab completes after /model", "dim")


async def _switch(chat: Conversation, name: str) -> None:
    given, current = chat.runner.settings, await chat.endpoint()
    if current.custom and not split(name, given)[0]:
        name = f"{current.vendor.name}/{name}"
    wish = switch(with_options(given, dict.fromkeys(ENDPOINT_OPTIONS)), current.vendor, name)
    # From the settings that the chat began with, so that their endpoint comes back with its provider.
    changes = {key: value for key, value in chat.changes.items() if key not in ENDPOINT_OPTIONS}
    changes |= switch(given, named_vendor(given), f"{wish['provider']}/{wish['model']}")
    await chat.endpoint(with_options(given, changes))
    chat.changes = changes


async def _think(chat: Conversation, mode: str) -> None:
    if mode:
        level = mode
        if mode in ("on", "silent"):
            level = "medium" if chat.settings.thinking in ("default", "off") else chat.settings.thinking
        chat.changes |= {"thinking": level, "no_thinking": mode == "silent"}
    chat.screen.say(f"Thinking is {_thinking(chat)}.")


async def _tools(chat: Conversation, _: str) -> None:
    asking = chat.asking()
    rows = [(each.name, "Asks first. " * (each.name in asking) + each.description) for each in chat.tools()]
    _listing(chat, rows, "No tool is granted.")
    chat.screen.say("\nTools are granted at the start, as in: yoker chat -c --tools code", "dim")


async def _skills(chat: Conversation, _: str) -> None:
    rows = [(f"/{name}", skill.description) for name, skill in chat.runner.bench.extras.skills.items()]
    _listing(chat, rows, "No skill is loaded. Put one in .yoker/skills, or start with --skills DIR.")


async def _agents(chat: Conversation, _: str) -> None:
    bench, usable = chat.runner.bench, any(tool.name == "agent" for tool in chat.tools())
    extras = bench.extras
    if not (usable or extras.agents):  # Definitions are read only where something can use them.
        async with AsyncExitStack() as stack:
            settings = with_options(chat.settings, {"tools": "agent", "mcp": None})
            extras = await load_extras(settings, bench.guard, stack)
    rows = [(name, each.description) for name, each in extras.agents.items()]
    _listing(chat, rows, "No agent is defined. Put a Markdown file in .yoker/agents.")
    if rows and not usable:
        chat.screen.say("\nTo use one, start with --agent NAME, or with --tools readonly,agent.", "dim")


async def _context(chat: Conversation, _: str) -> None:
    said, endpoint = chat.saved.read().said, await chat.endpoint()
    if not said:
        return chat.screen.say("Nothing has been said yet.")
    window = endpoint.window
    if not (window or endpoint.custom):
        window = await asyncio.to_thread(window_of, endpoint.vendor.name, endpoint.model)
    size = "not counted yet"
    for message in said:
        if isinstance(message, AssistantMessage) and (tokens := message.usage.total_tokens):
            size = f"{tokens:,} tokens" + (f", {tokens / window:.0%} of {window:,}" if window else "")
        elif isinstance(message, UserMessage) and message.compaction:
            size = "summarised since the last reply"
    rows = [
        ("messages", f"{len(said):,}, of which you wrote {sum(map(is_prompt, said)):,}"),
        ("size", size),
        ("spent", summary.footer(said, chat.settings)),
    ]
    _table(chat, rows)
    return chat.screen.show([Text.assemble(("  file      ", "cyan"), literal(chat.saved.path))])


async def _compact(chat: Conversation, _: str) -> None:
    if not (chat.saved.read().said and await chat.compact()):
        chat.screen.say("There is nothing to summarise.")


async def _agent(chat: Conversation, state: str) -> None:
    chat.unattended = state == "on" if state else chat.unattended
    chat.screen.say(f"Agent mode is {_agent_mode(chat)}.")


async def _plan(chat: Conversation, state: str) -> None:
    chat.planning = state == "on" if state else chat.planning
    chat.screen.say(f"Plan mode is {_plan_mode(chat)}.")


async def _mode(chat: Conversation, _: str) -> None:
    rows = [("model", model_name(await chat.endpoint())), ("think", _thinking(chat))]
    rows += [("agent", _agent_mode(chat)), ("plan", _plan_mode(chat))]
    _table(chat, [*rows, ("always", ", ".join(sorted(chat.always)) or "no tool")])


async def _revoke(chat: Conversation, _: str) -> None:
    revoked, chat.always = ", ".join(sorted(chat.always)), set()
    chat.screen.say(f"No longer always allowed: {revoked}." if revoked else "No tool was always allowed.")
    if chat.unattended:
        chat.screen.say("Tools still run without asking until /agent off.")


async def _clear(chat: Conversation, _: str) -> None:
    if chat.saved.read().said and not chat.settings.is_flag("model"):
        endpoint = await chat.endpoint()  # It may be known only from the session.
        chat.changes |= {"provider": endpoint.vendor.name, "model": endpoint.model}
    chat.clear()
    chat.screen.say("This is a new session. The last one is kept.")


async def _exit(chat: Conversation, _: str) -> None:
    raise Leave


def _thinking(chat: Conversation) -> str:
    level = chat.settings.thinking
    said = {"default": "left to the model", "off": "off"}.get(level, f"on ({level})")
    return f"{said}, and not shown" if chat.settings.no_thinking and level != "off" else said


def _agent_mode(chat: Conversation) -> str:
    if not chat.unattended:
        return "off: tools that change things ask first"
    still = ", ".join(chat.asking())
    return "on: tools run without asking" + (f", except {still}, which --ask names" if still else "")


def _plan_mode(chat: Conversation) -> str:
    return "on: each prompt gets a plan, for you to confirm" if chat.planning else "off"


def _table(chat: Conversation, rows: Iterable[tuple[str, str]]) -> None:
    pairs = [(literal(name.strip(), "cyan"), literal(text)) for name, text in rows]
    chat.screen.show(columns(pairs, chat.screen.width))


def _listing(chat: Conversation, rows: list[tuple[str, str]], otherwise: str) -> None:
    if not rows:
        return chat.screen.say(otherwise)
    return _table(chat, [(name, summary.one_line(text)) for name, text in rows])


_SWITCH = ("on", "off")
_LEVELS = tuple(level for level in get_args(Thinking) if level != "off")
COMMANDS = {
    "help": Command(_help, "Show this."),
    "model": Command(_model, "Go on with another model, or list this provider's.", argument="[NAME]"),
    "think": Command(
        _think, "Think aloud, not at all, or unseen. A level works too.", (*_SWITCH, "silent", *_LEVELS)
    ),
    "tools": Command(_tools, "List the tools, and which of them ask first."),
    "skills": Command(_skills, "List the skills."),
    "agents": Command(_agents, "List the agent definitions."),
    "context": Command(_context, "Show the session's size, cost and file."),
    "compact": Command(_compact, "Summarise the older steps, to make room."),
    "agent": Command(_agent, "Run tools without asking.", _SWITCH),
    "plan": Command(_plan, "Show a plan first, and carry it out once you confirm.", _SWITCH),
    "mode": Command(_mode, "Show the model and the modes."),
    "revoke": Command(_revoke, 'Forget each "always" that you answered.'),
    "clear": Command(_clear, "Begin a new session. The last one is kept."),
    "exit": Command(_exit, "Leave."),
}
