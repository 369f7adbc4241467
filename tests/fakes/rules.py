"""Checks that several protocols share."""

import base64
import json
import re
from dataclasses import dataclass

TOOL_NAME = r"[a-zA-Z0-9_-]{1,64}"
JSON_TYPES = {"object", "array", "string", "number", "integer", "boolean", "null"}


@dataclass(frozen=True)
class Rules:
    vendor: str | None = None
    signatures: bool = True  # Off for recorded requests, whose signatures only the vendor can verify.
    bind_thinking: bool = False  # Anthropic's signatures also cover the prompt, tools and earlier messages.


class Rejected(Exception):
    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


def need(condition, message, status=400):
    if not condition:
        raise Rejected(message, status)


def fields(value, where, required="", optional=""):
    """An object with all the `required` names and no others but the `optional` ones."""
    need(isinstance(value, dict), f"{where}: Input should be a valid dictionary")
    for name in required.split():
        need(value.get(name) is not None, f"{where}.{name}: Field required")
    known = f"{required} {optional}".split()
    for name in value:
        need(name in known, f"{where}.{name}: Extra inputs are not permitted")


def string(value, where):
    need(isinstance(value, str), f"{where}: Input should be a valid string")


def filled_list(value, where):
    need(isinstance(value, list) and value, f"{where}: Expected an array with minimum length 1")


def one_of(value, where, choices):
    need(value in choices.split(), f"{where}: Invalid value {value!r}. Supported values are: {choices}")


def matches(value, where, pattern):
    string(value, where)
    need(re.fullmatch(pattern, value), f"{where}: String should match pattern '^{pattern}$'")


def in_range(holder, name, low, high=float("inf"), kind=int | float):
    value = holder.get(name)
    if value is not None:
        need(isinstance(value, kind) and low <= value <= high, f"{name}: range: {low}..{high}, got {value!r}")


def unique_tools(names):
    need(len(set(names)) == len(names), "tools: Tool names must be unique.")


def base64_data(value, where):
    try:
        need(base64.b64decode(value, validate=True), f"{where}: data cannot be empty")
    except ValueError:
        raise Rejected(f"{where}: invalid base64 data") from None


def image_url(value, where):
    matches(value, where, r"https?://.+|data:image/(png|jpeg|gif|webp);base64,.+")
    if value.startswith("data:"):
        base64_data(value.partition(",")[2], where)


def object_arguments(value, where):
    string(value, where)
    try:
        need(isinstance(json.loads(value), dict), f"{where}: must be a JSON object")
    except ValueError:
        raise Rejected(f"{where}: must be valid JSON") from None


def subschemas(schema):
    """The schema and all those nested in it."""
    if not isinstance(schema, dict):
        return
    yield schema
    nested = [schema.get("items"), schema.get("additionalProperties")]
    for name in ("properties", "$defs"):
        nested += schema.get(name, {}).values()
    for name in ("anyOf", "oneOf", "allOf"):
        nested += schema.get(name, [])
    for child in nested:
        yield from subschemas(child)


def tool_schema(schema, where, strict=False):
    need(isinstance(schema, dict), f"{where}: Input should be a valid dictionary")
    need("type" in schema, f"{where}.type: Field required")
    need(schema["type"] == "object", f"{where}.type: Input should be 'object'")
    need(isinstance(schema.get("properties"), dict), f"{where}: object schema missing properties")
    for name in ("anyOf", "oneOf", "allOf"):
        need(name not in schema, f"{where}: does not support oneOf, allOf, or anyOf at the top level")
    for part in subschemas(schema):
        kinds = part.get("type", [])
        kinds = {kinds} if isinstance(kinds, str) else set(kinds)
        need(kinds <= JSON_TYPES, f"{where}: JSON schema is invalid: unknown type in {sorted(kinds)}")
        need(isinstance(part.get("required", []), list), f"{where}: 'required' is not of type 'array'")
    if strict:
        strict_schema(schema, where)


def strict_schema(schema, where):
    """What OpenAI demands under `strict: true`."""
    for part in subschemas(schema):
        if part.get("type") == "object":
            need(
                part.get("additionalProperties") is False,
                f"{where}: 'additionalProperties' is required to be supplied and to be false.",
            )
            need(
                set(part.get("required", [])) == set(part.get("properties", {})),
                f"{where}: 'required' must be an array including every key in properties.",
            )
