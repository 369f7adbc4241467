"""What happens in one turn of the campaign. The seed and the turn's number decide all of it."""

import json
import random
import signal
from dataclasses import dataclass, field

from tests.fakes import APIS

WIRE_FAULTS = ("reset", "stall", "cut", "cut at a byte", "hang-up", "garble", "error", "429", "5xx", "page")
ENDINGS = {"answer": 0, "401": 1, "length": 3, "refusal": 4}
SIGNALS = {each.name: each for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL)}
BLOWS = (*SIGNALS, "SIGKILL", "slow reader", "closing reader", "full stdout", "full session")
TEXTS = ("plain", "naïve ☃ 😀", 'a "quoted" \\ line\n', "\u2028", '{"type":"agent_start"}')


@dataclass
class Exchange:
    """One request, and what the server does with it. `calls` are (tool, mark)."""

    calls: list
    fault: str | None = None
    ending: str = "answer"


@dataclass
class Plan:
    number: int
    api: str
    next_api: str
    keeping: str
    """How the session is kept: by a "pipe", by "append" (`< s >> s`), or by "--session"."""
    output: str
    retries: int
    blow: str | None
    moment: tuple[str, int, float]
    """A signal is sent after the "start", or the nth "request" or "tool" run, and then so many seconds."""
    room: int
    """Bytes left on a disk that fills up."""
    flags: list
    history: list = field(repr=False)
    exchanges: list = field(default_factory=list)
    code: int = 0
    """The exit code, if no blow falls."""

    @property
    def faults(self):
        return [each.fault for each in self.exchanges if each.fault]

    @property
    def marks(self):
        return marks_of(self.exchanges)


def marks_of(exchanges):
    return [mark for each in exchanges if not each.fault for tool, mark in each.calls if mark]


def moment(dice, exchanges):
    choices = [("start", 0, dice.random() * 0.3)]
    choices += [("request", dice.randint(1, len(exchanges)), dice.random() ** 3 * 0.1)]
    if marks := marks_of(exchanges):
        choices += [("tool", dice.randint(1, len(marks)), dice.random() ** 2 * 0.02)] * 2
    return dice.choice(choices)


def plan(seed, number):
    dice = random.Random(f"{seed}.{number}")
    api = APIS[number % len(APIS)]
    blow = dice.choice(BLOWS) if dice.random() < 0.65 else None
    keeping = dice.choice(["pipe", "--session"] + ["append"] * ("reader" not in (blow or "")))
    keeping = "--session" if blow == "full session" else keeping
    retries = dice.choice([0, 0, 1, 2])
    exchanges, code = script(dice, retries, 0.15 if blow else 0.6)
    return Plan(
        number=number,
        api=api,
        next_api=dice.choice([each for each in APIS if each != api]),
        keeping=keeping,
        output=dice.choice(["jsonl"] * 4 + ["context"] + ["text"] * (keeping == "--session")),
        retries=retries,
        blow=blow,
        moment=moment(dice, exchanges),
        room=int(dice.random() ** 2 * 6000),
        flags=["--sandbox", dice.choice(["auto", "off"])] + ["-v"] * (dice.random() < 0.2),
        history=history(dice),
        exchanges=exchanges,
        code=code,
    )


def script(dice, retries, odds):
    exchanges = []
    for step in reversed(range(dice.choice([1, 2, 2, 3]))):
        tools = dice.choices(["tally", "bash", "read_file"], [2, 2, 1], k=dice.randint(1, 2) if step else 0)
        calls = [(tool, None if tool == "read_file" else f"call-{step}-{n}") for n, tool in enumerate(tools)]
        for attempt in range(retries + 1):
            if dice.random() > odds / (attempt + 1):
                break
            # A broken reply holds the same calls as the good one, so running it would run them twice.
            exchanges.append(Exchange(calls, dice.choice(WIRE_FAULTS)))
        else:
            return exchanges, 75
        ending = "answer" if calls else dice.choices(list(ENDINGS), [12, 1, 1, 1])[0]
        exchanges.append(Exchange(calls, ending=ending))
    return exchanges, ENDINGS[ending]


def history(dice):
    """Lines in full form. Some are longer than a pipe holds, so that their echo can be cut."""
    lines = []
    usage = dict.fromkeys(["input", "output", "cache_read", "cache_write", "total_tokens"], 0)
    reply = {"stopReason": "stop", "model": "earlier", "provider": "openai", "usage": usage}
    for n in range(dice.choice([0, 2, 2, 4, 8])):
        text = f"said-{n}. {dice.choice(TEXTS)}" + " word" * dice.choice([0] * 9 + [20_000])
        message = {"role": ("user", "assistant")[n % 2], "content": [{"type": "text", "text": text}]}
        message |= (reply if n % 2 else {}) | {"timestamp": 1_700_000_000_000 + n, "extra": n}
        line = json.dumps(message, ensure_ascii=False, separators=(",", ":"))
        lines.append(line.replace("\u2028", "\\u2028").encode())
    return lines
