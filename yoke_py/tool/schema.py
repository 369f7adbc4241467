"""Tool schemas in the one shape that every provider takes: an object with properties, and no references."""

import os
from collections.abc import Iterator
from itertools import count
from typing import Any

import msgspec

from yoke_py.stream.messages import Json

MAX_NODES = 20_000
"""Writing out references can make a small schema exponentially large."""
_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas")
_DATA = ("default", "enum", "const", "examples", "dependentRequired")
_DROPPED = ("title", "$defs", "definitions", "$schema", "$id", "discriminator")
_CHOICES = ("anyOf", "oneOf", "allOf")


def schema_of(kind: Any) -> Json:
    return flattened(msgspec.json.schema(kind, schema_hook=_foreign_schema))


def flattened(schema: Json) -> Json:
    """Raises ValueError if no provider would take the schema."""
    flat = _written_out(schema)
    if flat.get("type", "object") != "object":
        raise ValueError("its schema must be an object at the top")
    return {"type": "object", "properties": {}} | _merged(flat)


def _merged(schema: Json) -> Json:
    """Providers refuse a choice at the top, so the properties of all its options are offered together."""
    top = {key: value for key, value in schema.items() if key not in _CHOICES}
    for choice in _CHOICES:
        try:
            for option in map(_merged, schema.get(choice, ())):
                known = top.setdefault("properties", {})
                for name, each in option.get("properties", {}).items():
                    if known.setdefault(name, each) != each:
                        known[name] = {"allOf" if choice == "allOf" else "anyOf": [known[name], each]}
                if choice == "allOf" and "required" in option:
                    top["required"] = list(dict.fromkeys([*top.get("required", ()), *option["required"]]))
        except (TypeError, AttributeError):
            raise ValueError(f"its schema's {choice} is not a list of objects") from None
    return top


def _foreign_schema(kind: type) -> Json:
    if hasattr(kind, "model_json_schema"):
        return _written_out(kind.model_json_schema())
    if issubclass(kind, os.PathLike):
        return {"type": "string"}
    raise TypeError(f"a model cannot give a {kind.__name__}; take JSON types, dataclasses or pydantic models")


def _written_out(schema: Json) -> Json:
    flat: Json = _inlined(schema, schema, (), count(1))
    return flat


def _inlined(node: Any, root: Json, within: tuple[str, ...], nodes: Iterator[int]) -> Any:
    if next(nodes) > MAX_NODES:
        raise ValueError("its schema is too large once its references are written out")
    if isinstance(node, list):
        return [_inlined(item, root, within, nodes) for item in node]
    if not isinstance(node, dict):
        return node
    if isinstance(reference := node.get("$ref"), str):
        target = _target(reference, root)
        if reference in within:  # A type that holds itself cannot be written out.
            return _repaired({"type": target["type"]}) if "type" in target else {}
        beside = {key: value for key, value in node.items() if key != "$ref"}
        return _inlined(target | beside, root, (*within, reference), nodes)
    flat = {}
    for key, value in node.items():
        if key in _NAMED_SCHEMAS and isinstance(value, dict):
            flat[key] = {name: _inlined(item, root, within, nodes) for name, item in value.items()}
        elif key in _DATA:
            flat[key] = value
        elif key not in _DROPPED and value not in ([], None):
            flat[key] = _inlined(value, root, within, nodes)
    return _repaired(flat)


def _repaired(node: Json) -> Json:
    """Older drafts' spellings as 2020-12 has them, and what strict servers insist on."""
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
    if isinstance(node.get("required"), bool):
        del node["required"]
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
    kinds = node.get("type")
    if "array" in (kinds if isinstance(kinds, list) else [kinds]) and not isinstance(node.get("items"), dict):
        node["items"] = {}
    if isinstance(values := node.get("enum"), list) and all(isinstance(each, str) for each in values):
        node.setdefault("type", "string")
    return node


def _target(reference: str, root: Json) -> Json:
    node: Any = root if reference == "#" or reference.startswith("#/") else None
    if "%" in reference:
        from urllib.parse import unquote

        reference = unquote(reference)
    for part in reference.split("/")[1:]:
        if isinstance(node, list):
            node = {str(index): item for index, item in enumerate(node)}
        node = node.get(part.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
    if not isinstance(node, dict):
        raise ValueError(f"its schema refers to {reference}, which it does not hold")
    return node
