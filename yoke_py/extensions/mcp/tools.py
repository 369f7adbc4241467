"""A server's tools as our own, so that they take the same road."""

from binascii import a2b_base64
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import jsonschema
from mcp import types

from yoke_py.errors import ToolError
from yoke_py.extensions.mcp.connection import Connection
from yoke_py.guard.redact import Redactor
from yoke_py.stream.images import image_block
from yoke_py.stream.messages import ImageBlock, Json, TextBlock
from yoke_py.tool.context import ToolContext
from yoke_py.tool.function import Tool
from yoke_py.tool.output import Result, clip
from yoke_py.tool.schema import flattened

MAX_DESCRIPTION = 4096
_DRAFT = jsonschema.Draft202012Validator
# The server has the last word. Its patterns are JavaScript's, and a schema that was flattened can fit twice.
_LENIENT = {"pattern": lambda *_: (), "oneOf": _DRAFT.VALIDATORS["anyOf"]}
_Validator: Callable[[Json], Any] = jsonschema.validators.extend(_DRAFT, _LENIENT)  # type: ignore[no-untyped-call]


def as_tool(connection: Connection, listed: types.Tool, redact: Redactor) -> Tool:
    """Raises ValueError for a schema that cannot be repaired."""
    try:
        schema = flattened(listed.input_schema)
        _DRAFT.check_schema(schema, format_checker=jsonschema.FormatChecker(formats=()))
    except jsonschema.SchemaError as error:
        raise ValueError(
            f"its schema is not valid at {error.json_path}: {clip(error.message, 200)}"
        ) from None
    except RecursionError:
        raise ValueError("its schema is nested too deeply") from None

    async def run(arguments: Json, context: ToolContext) -> Result:
        return _result(await connection.call(listed.name, arguments, context.progress))

    return Tool(
        name=f"{connection.name}:{listed.name}",
        description=redact(listed.description or listed.title or "")[:MAX_DESCRIPTION],
        parameters=redact.json(schema),
        validate=partial(_validated, schema),
        run=run,
        read_only=bool(listed.annotations and listed.annotations.read_only_hint),
    )


def _validated(schema: Json, arguments: Json) -> Json:
    def left_out(key: str) -> bool:
        """Models write null for a parameter they mean to leave out."""
        return arguments[key] is None and not _Validator(schema["properties"].get(key, {})).is_valid(None)

    given = {key: value for key, value in arguments.items() if not left_out(key)}
    if errors := list(islice(_Validator(schema).iter_errors(given), 5)):
        problems = "; ".join(clip(f"{each.json_path}: {each.message}", 300) for each in errors)
        raise ToolError(f"Invalid arguments: {problems}.")
    return given


def _result(result: types.CallToolResult) -> Result:
    content = [_block(each) for each in result.content] or result.structured_content
    return Result("It failed." if content is None and result.is_error else content, is_error=result.is_error)


def _block(content: types.ContentBlock) -> TextBlock | ImageBlock:
    item = content.resource if isinstance(content, types.EmbeddedResource) else content
    if isinstance(item, types.TextContent | types.TextResourceContents):
        return TextBlock(item.text)
    if isinstance(item, types.ResourceLink):
        return TextBlock(f"[{item.name}]({item.uri})")
    try:
        return image_block(
            a2b_base64(item.blob if isinstance(item, types.BlobResourceContents) else item.data)
        )
    except ValueError as error:
        return TextBlock(f"[{item.mime_type or 'Binary'} content is left out: {error}]")
