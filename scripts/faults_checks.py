"""What must hold after every turn. Each check yields what is wrong with a record."""

import json
import subprocess
from collections import Counter
from functools import cache, lru_cache

import jsonschema
from faults_plan import SIGNALS
from faults_turn import ANSWER, COMMAND, KEY, PROMPT

STATUSES = {0: "ok", 1: "error", 3: "limit", 4: "rejected", 75: "unavailable"}


def complete(data):
    return data.split(b"\n")[:-1]


def parsed(data):
    return [value for value in map(fitting, complete(data)) if value]


@cache
def validator():
    return jsonschema.Draft202012Validator(json.loads(subprocess.check_output([COMMAND, "schema"])))


@lru_cache(500)
def fitting(line):
    try:
        value = json.loads(line.decode())
    except ValueError:
        return None
    return value if validator().is_valid(value) and len(line.decode().splitlines()) == 1 else None


def stream_of(record):
    return b"" if record.plan.output == "text" else record.turn.stdout


def before_start(turn):
    """SIGINT while Python itself starts is Python's to report: none of yoker's code has run."""
    return b"KeyboardInterrupt" in turn.stderr and b", in main\n" not in turn.stderr and not turn.stdout


def allowed_codes(record):
    plan, turn = record.plan, record.turn
    early = record.struck is not None and record.struck < len(plan.exchanges)
    if plan.blow in SIGNALS and record.struck is not None:
        number = SIGNALS[plan.blow]
        # Until it has written something, dying of the signal itself loses nothing.
        unhandled = plan.blow == "SIGKILL" or not turn.stdout
        return {128 + number} | ({-number} if unhandled else set()) | (set() if early else {plan.code})
    if plan.blow == "closing reader":
        return {141} if early and not plan.code else {141, plan.code}
    if plan.blow in ("full stdout", "full session") and b"cannot write" in turn.stderr:
        return {1}
    return {plan.code}


def exit_code(record):
    plan, turn = record.plan, record.turn
    if before_start(turn):
        return
    if turn.code not in (allowed := allowed_codes(record)):
        yield f"exit {turn.code}, not {sorted(allowed)}"
    if b"Traceback" in turn.stderr or b"-v shows where" in turn.stderr:
        yield "an unexpected error on stderr"
    if turn.code not in (0, 141, None) and turn.code > 0 and turn.requests and b"yoker: " not in turn.stderr:
        yield "stderr does not say why"
    if turn.code == 0 and plan.blow != "closing reader" and ANSWER[-1].encode() not in turn.stdout:
        yield "exit 0 without the answer"
    if turn.code == 0 and plan.keeping == "--session" and ANSWER[-1].encode() not in record.session:
        yield "exit 0 without the answer in the session file"
    ends = [line for line in parsed(stream_of(record)) if line.get("type") == "agent_end"]
    if turn.code == -9 or plan.blow in ("closing reader", "full stdout") or plan.output != "jsonl":
        return
    said = [(end["exit_code"], end["status"]) for end in ends]
    if b'"agent_start"' in turn.stdout and said != [(turn.code, STATUSES.get(turn.code, "aborted"))]:
        yield f"exit {turn.code}, and agent_end says {said}"


def schema(record):
    for data in (stream_of(record), record.session, record.follow_up.stdout):
        yield from (f"does not fit: {line[:200]}" for line in complete(data) if not fitting(line))
    if (
        record.plan.blow not in ("SIGKILL", "closing reader", "full stdout")
        and stream_of(record)[-1:].strip()
    ):
        yield "stdout ends in half a line"


def input_kept(record):
    plan, lines = record.plan, complete(stream_of(record))
    echoed = [line for line in lines if b'"said-' in line]
    cut = plan.blow in ("closing reader", "full stdout") or plan.output == "text" or not record.turn.requests
    if echoed != (plan.history[: len(echoed)] if cut else plan.history):
        yield f"{len(echoed)} of {len(plan.history)} input messages were echoed as they came"
    if not cut and PROMPT.encode() not in record.turn.stdout:
        yield "the prompt was not echoed"
    if plan.keeping == "--session":
        stored = complete(record.session)
        if stored[: len(plan.history)] != plan.history:
            yield "the session file lost what it held"
        shown = [line for line in lines if line.startswith(b'{"role"')]
        if plan.blow != "full session" and not set(shown) <= set(stored):
            yield "a message is on stdout and not in the session file"


def tools_once(record):
    ran = record.follow_up.ran
    yield from (f"{mark} ran {count} times" for mark, count in Counter(ran).items() if count > 1)
    if stray := set(ran) - set(record.plan.marks):
        yield f"{stray} ran, from a reply that was broken"
    if ran != record.turn.ran:
        yield "a tool ran after the turn had ended"
    if record.turn.code == 0 and sorted(set(ran)) != sorted(record.plan.marks):
        yield f"exit 0, and only {ran} ran"


def no_child(record):
    yield from (f"still running: {line[:200]}" for line in record.children)


def no_key(record):
    for run in (record.turn, record.follow_up):
        places = {"stdout": run.stdout, "stderr": run.stderr, "the session file": record.session}
        places["a request's body"] = b"".join(request.raw for request in run.requests)
        yield from (f"the key is in {name}" for name, data in places.items() if KEY.encode() in data)


def continues(record):
    after = record.follow_up
    if after.code != 0 or len(after.requests) != 1 or b"continued" not in after.stdout:
        yield f"exit {after.code} on {record.plan.next_api}: {after.stderr[-300:]}"
        return
    kept = record.session if record.plan.keeping == "--session" else record.turn.stdout
    sent, lines = after.requests[0].text, parsed(kept)
    wanted = {f"said-{n}.": 1 for n in range(len(record.plan.history))}
    if any(PROMPT in str(line) for line in lines):
        wanted[PROMPT] = 1
    if results := sum(line.get("role") == "toolResult" and "counted" in str(line) for line in lines):
        # A line that lacks only its line break is whole too.
        wanted["counted"] = max(results, min(results + 1, sent.count("counted")))
    yield from (
        f"{text} was sent {sent.count(text)} times" for text in wanted if sent.count(text) != wanted[text]
    )


CHECKS = (exit_code, schema, input_kept, tools_once, no_child, no_key, continues)


def problems(record):
    return [(check.__name__, problem) for check in CHECKS for problem in check(record)]
