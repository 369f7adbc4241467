"""The folder of session files that the chat and the web page share."""

import os
import time

from yoke_py.agent.prompts import read_bytes
from yoke_py.errors import InputError
from yoke_py.stream.messages import well_formed
from yoke_py.stream.reader import MAX_INPUT, Context, read_context


def new_name() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(4).hex()}.jsonl"


def read_saved(path: str) -> Context:
    """Without waiting for the lock, so also while a turn runs in it."""
    data = read_bytes(path, MAX_INPUT)
    try:
        return read_context(data)
    except InputError as error:
        raise InputError(well_formed(f"{path}: {error}")) from None
