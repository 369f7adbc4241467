"""Text from a model or a tool, made safe and readable for a person."""

import msgspec

# Control characters become their visible pictures, so that an escape sequence is read and not obeyed.
_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\n\t"} | {0x7F: 0x2421}
_PICTURES |= dict.fromkeys((*range(0x80, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)), 0xFFFD)


def printable(text: str) -> str:
    return text.replace("\r\n", "\n").translate(_PICTURES)


def as_text(value: object) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def argument_text(name: str, value: object) -> str:
    """All of it, indented under a call's name: what is cut from a question is approved unseen."""
    return f"  {name}: {as_text(value)}".replace("\n", "\n    ")
