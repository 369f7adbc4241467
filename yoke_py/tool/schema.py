"""Tool schemas in the one shape that every provider takes: an object with properties, and no references."""

import os
from typing import Any

import msgspec

from yoke_py.stream.messages import Json

_NAMED_SCHEMAS = ("properties", "patternProperties")
_DATA = ("default", "enum", "const", "examples")


def schema_of(kind: Any) -> Json:
    return flattened(msgspec.json.schema(kind, schema_hook=_foreign_schema))


def flattened(schema: Json) -> Json:
    """Raises ValueError if no provider would take the schema."""
    flat: Json = _inlined(schema, schema, ())
    if flat.get("type", "object") != "object" or flat.keys() & {"anyOf", "oneOf", "allOf"}:
        raise ValueError("its schema must be an object at the top, with no anyOf, oneOf or allOf there")
    return {"type": "object", "properties": {}} | flat


def _foreign_schema(kind: type) -> Json:
    if hasattr(kind, "model_json_schema"):
        schema = kind.model_json_schema()
        flat: Json = _inlined(schema, schema, ())
        return flat
    if issubclass(kind, os.PathLike):
        return {"type": "string"}
    raise NotImplementedError


def _inlined(node: Any, root: Json, within: tuple[str, ...]) -> Any:
    if isinstance(node, list):
        return [_inlined(item, root, within) for item in node]
    if not isinstance(node, dict):
        return node
    if isinstance(reference := node.get("$ref"), str):
        if reference in within:  # A type that holds itself cannot be written out.
            return {"type": "object"}
        beside = {key: value for key, value in node.items() if key != "$ref"}
        return _inlined(_target(reference, root) | beside, root, (*within, reference))
    flat = {}
    for key, value in node.items():
        if key in _NAMED_SCHEMAS and isinstance(value, dict):
            flat[key] = {name: _inlined(item, root, within) for name, item in value.items()}
        elif key in _DATA:
            flat[key] = value
        elif key not in ("title", "$defs", "definitions", "$schema") and value != []:
            flat[key] = _inlined(value, root, within)
    return flat


def _target(reference: str, root: Json) -> Json:
    node: Any = root if reference.startswith("#") else None
    for part in reference.split("/")[1:]:
        node = node.get(part) if isinstance(node, dict) else None
    if not isinstance(node, dict):
        raise ValueError(f"its schema refers to {reference}, which it does not hold")
    return node
