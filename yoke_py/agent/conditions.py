"""What `--schema` and `--check` hold an answer against."""

import re
from itertools import islice
from typing import TYPE_CHECKING, Any

import msgspec

from yoke_py.agent.prompts import read_text
from yoke_py.errors import UsageError
from yoke_py.settings.options import Settings
from yoke_py.stream.messages import Json
from yoke_py.stream.values import loads
from yoke_py.tool.context import Services
from yoke_py.tool.output import clip
from yoke_py.turn.checks import Condition, Verdict

if TYPE_CHECKING:
    from pydantic import TypeAdapter

    from yoke_py.guard.sandbox import Shell

_CANNOT_START = (126, 127)


async def asked_for(
    settings: Settings, answer_type: "TypeAdapter[Any] | None", services: Services
) -> tuple[list[Condition], list[str]]:
    """The conditions, and the note that asks for JSON if one of them is a schema."""
    found, notes = [], []
    if settings.schema is not None or answer_type:
        schema = answer_type.json_schema() if answer_type else _load_schema(settings.schema or {})
        found.append(_fits(schema, answer_type))
        notes.append(_schema_request(schema))
    if settings.plan and settings.is_flag("check"):
        raise UsageError("--plan changes nothing that --check could test; check the run that carries it out")
    if settings.check is not None and not settings.plan:
        found.append(await _passes(settings.check, services.shell, settings.tool_timeout))
    return found, notes


def _load_schema(given: str | Json) -> Json:
    if isinstance(given, dict):
        return given
    try:
        return msgspec.convert(loads(read_text(given) if given.startswith("/") else given), Json)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--schema is not a JSON object: {error}") from None


def _schema_request(schema: Json) -> str:
    encoded = msgspec.json.encode(schema).decode()
    return f"For this answer, reply with JSON and nothing else. It must fit this JSON Schema:\n{encoded}"


def unfenced(answer: str) -> str:
    # A word after the opening fence is its language, unless it is all there is, as in ```true```.
    fenced = re.fullmatch(r"(?s)(`{3,}+)(?: *+[A-Za-z][\w-]*+(?!\s*`))?(.*)\1", answer.strip())
    return (fenced[2] if fenced else answer).strip()


def _fits(schema: Json, adapter: "TypeAdapter[Any] | None") -> Condition:
    validator = _validator(schema)
    if schema and not adapter and schema.keys().isdisjoint(validator.VALIDATORS):
        raise UsageError(
            "--schema has no keyword such as type or properties at its top, so any JSON would fit;"
            " give the JSON Schema itself, not an example or a wrapper around it"
        )

    async def test(answer: str) -> Verdict:
        try:
            errors = list(islice(validator.iter_errors(loads(unfenced(answer))), 10))
            if adapter and not errors:  # A model's own validators can ask for more than its schema says.
                adapter.validate_json(unfenced(answer))
        except (ValueError, RecursionError) as error:
            return Verdict(False, clip(f"Not valid: {error}"))
        return Verdict(
            not errors, "\n".join(clip(f"{each.json_path}: {each.message}", 500) for each in errors)
        )

    # The schema is said again, as a summary may have taken the place of the first time.
    return Condition("schema", test, f"That does not fit. {_schema_request(schema)}")


async def _passes(command: str, shell: "Shell", timeout: float) -> Condition:
    """A slip in the command is found here, before the model is paid to do the work."""
    if not command.strip():
        raise UsageError("--check is empty, and would pass whatever the model does")
    # A path may be a script that the model is to write, and before `||` or `;` a program may be optional.
    program = re.fullmatch(r"\s*([\w.+-]+)(?: +[^ (|;\n][^|;\n]*)?\s*", command)
    probe = 'bash -n -c "$1" && { type -t -- "$2" >/dev/null || ! echo "$2: command not found"; }'
    found = await shell.run(
        ["bash", "-c", probe, "bash", command, program[1] if program else ":"], timeout=30
    )
    if found.code:
        raise _cannot_start(found.output)

    async def test(answer: str) -> Verdict:
        code, output, timed_out = await shell.run(["bash", "-c", command], timeout=timeout)
        # The same codes from further in, such as a script that the model has broken, are for it to mend.
        if code in _CANNOT_START and output.strip().rpartition("\n")[2].startswith("bash:"):
            raise _cannot_start(output)
        ending = f"timed out after {timeout:g} s" if timed_out else f"exit {code}"
        return Verdict(code == 0 and not timed_out, f"{output}\n[{ending}]".lstrip())

    return Condition("command", test, f"The check `{command}` fails. Fix the cause, then answer again.")


def _cannot_start(output: str) -> UsageError:
    return UsageError(f"--check cannot start: {clip(output.strip(), 300)}", code="check_cannot_start")


def _validator(schema: Json) -> Any:
    import jsonschema
    import referencing
    import referencing.exceptions
    import referencing.jsonschema

    if not isinstance(schema.get("$schema", ""), str):
        raise UsageError("--schema is no valid JSON Schema: $schema is not a string")
    kind = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
    registry: referencing.Registry[Any] = referencing.Registry()  # Empty, so that no `$ref` is ever fetched.

    def resolve(resource: Any, resolver: Any) -> None:
        if isinstance(resource.contents, dict) and "$ref" in resource.contents:
            resolver.lookup(resource.contents["$ref"])
        for each in resource.subresources():
            resolve(each, resolver.in_subresource(each))

    try:
        kind.check_schema(schema)
        root = referencing.Resource.from_contents(schema, referencing.jsonschema.DRAFT202012)
        resolve(root, registry.resolver_with_root(root))
    except jsonschema.SchemaError as error:
        raise UsageError(f"--schema is no valid JSON Schema: {error.json_path}: {error.message}") from None
    except referencing.exceptions.Unresolvable as error:
        raise UsageError(f"--schema refers to {error.ref}, which it does not hold") from None
    return kind(schema, registry=registry)
