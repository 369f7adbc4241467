"""What a test tells the fake provider to answer."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field


def halves(text):
    middle = len(text) // 2
    return [piece for piece in (text[:middle], text[middle:]) if piece]


@dataclass
class Call:
    """A string for `arguments` is sent verbatim, so it may be broken JSON."""

    name: str
    arguments: dict | str = field(default_factory=dict)
    id: str | None = None

    @property
    def json(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)

    @property
    def parsed(self):
        """The arguments as an object, or None when they are not one."""
        try:
            value = json.loads(self.json or "{}")
        except ValueError:
            return None
        return value if isinstance(value, dict) else None


@dataclass
class Reply:
    """A model's answer, rendered in the protocol that asked for it.

    A list for `text` gives one delta each. `usage` is (input including `cached`, output).
    A `fault` strikes about half way: "cut" ends the body cleanly, "reset" sends a TCP RST, "stall" hangs,
    "garble" breaks one event's JSON and goes on, and "error" ends with an in-stream overload error.
    """

    text: str | list[str] = ""
    calls: Sequence[Call] = ()
    thinking: str = ""
    finish: str | None = None
    usage: tuple[int, int] = (10, 5)
    cached: int = 0
    delay: float = 0
    fault: str | None = None

    def __post_init__(self):
        if self.finish not in (None, "length", "refusal"):
            raise ValueError(f"unknown finish {self.finish!r}")
        if self.fault not in (None, "cut", "reset", "stall", "garble", "error"):
            raise ValueError(f"unknown fault {self.fault!r}")

    @property
    def deltas(self):
        if isinstance(self.text, str):
            return [self.text] if self.text else []
        return self.text


@dataclass
class Raw:
    """Prepared bytes. A list goes out as separate chunks.

    With its own Content-Length or Transfer-Encoding header, the body is written without any framing.
    """

    body: bytes | str | list[bytes]
    status: int = 200
    content_type: str = "application/json"
    headers: dict = field(default_factory=dict)
