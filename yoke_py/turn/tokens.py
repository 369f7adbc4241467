"""Token counts without a tokenizer. They need only be near: a server that disagrees says so."""

from collections.abc import Iterable

import msgspec

from yoke_py.stream.messages import Block, ImageBlock, Said, TextBlock, ToolCall

BYTES_A_TOKEN = 4
_IMAGE = 1500
_MESSAGE = 8


def of_text(text: str) -> int:
    return (len(text) if text.isascii() else len(text.encode())) // BYTES_A_TOKEN


def of_blocks(blocks: Iterable[Block]) -> int:
    return sum(map(_of_block, blocks))


def of_messages(said: Iterable[Said]) -> int:
    return sum(_MESSAGE + of_blocks(message.content) for message in said)


def _of_block(block: Block) -> int:
    if isinstance(block, TextBlock):
        return of_text(block.text)
    if isinstance(block, ToolCall):
        return _MESSAGE + len(msgspec.json.encode(block.arguments)) // BYTES_A_TOKEN
    return _IMAGE if isinstance(block, ImageBlock) else of_text(block.thinking)
