import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fakes.rules import tool_schema
from yoke_py.tool.function import wire_name
from yoke_py.tool.schema import flattened

TEXT = {"type": "string"}


@pytest.mark.parametrize(
    ("given_schema", "expected"),
    [
        ({"$ref": "#/$defs/a~1b", "description": "d"}, TEXT | {"description": "d"}),
        ({"$ref": "#/$defs/choice/anyOf/0"}, TEXT),
        ({"$ref": "#/$defs/tree"}, {"type": "array", "items": {"type": "array", "items": {}}}),
        ({"type": "array", "items": [TEXT]}, {"type": "array", "prefixItems": [TEXT], "items": {}}),
        ({"minimum": 0, "exclusiveMinimum": True, "required": True}, {"exclusiveMinimum": 0}),
        ({"title": "T", "default": {"title": "kept"}, "description": None}, {"default": {"title": "kept"}}),
    ],
)
def test_a_property_is_repaired(given_schema, expected):
    shared = {
        "a/b": TEXT,
        "choice": {"anyOf": [TEXT]},
        "tree": {"type": "array", "items": {"$ref": "#/$defs/tree"}},
    }
    flat = flattened({"properties": {"title": given_schema}, "$defs": shared})
    assert flat == {"type": "object", "properties": {"title": expected}}
    jsonschema.Draft202012Validator.check_schema(flat)
    tool_schema(flat, "tool")


def test_a_schema_that_would_explode_is_refused():
    shared = {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)} | {"40": TEXT}
    with pytest.raises(ValueError, match="too large"):
        flattened({"properties": {"a": {"$ref": "#/$defs/0"}}, "$defs": shared})


OPTIONS = st.dictionaries(st.sampled_from("abc"), st.sampled_from(["string", "integer"]), min_size=1)


@given(st.sampled_from(["anyOf", "oneOf"]), st.lists(OPTIONS, min_size=1, max_size=4))
def test_a_merged_choice_takes_what_any_option_took(choice, options):
    shapes = [
        {"properties": {key: {"type": kind} for key, kind in each.items()}, "required": list(each)}
        for each in options
    ]
    flat = flattened({choice: shapes})
    tool_schema(flat, "tool")
    validator = jsonschema.Draft202012Validator(flat)
    for each in options:
        assert validator.is_valid({key: "x" if kind == "string" else 1 for key, kind in each.items()})
        assert not validator.is_valid(dict.fromkeys(each, 1.5))


@given(st.text(min_size=1, max_size=100))
def test_any_name_has_a_wire_form_that_stays_put(name):
    wire = wire_name(f"space:{name}")
    assert wire.isascii() and wire.replace("-", "_").isidentifier() and len(wire) <= 64
    assert wire_name(wire) == wire
