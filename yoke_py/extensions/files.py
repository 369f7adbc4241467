"""Reading the files that people write by hand to extend yoker."""

MAX_FILE = 2**20


def read_text(path: str) -> str:
    """With LF line ends and no BOM. Raises ValueError, with a message to follow the file's name."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE + 1)
    except OSError as error:
        raise ValueError(error.strerror) from None
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8; save it as UTF-8") from None
    if "\0" in text:
        raise ValueError("it is binary or UTF-16; save it as UTF-8")
    if len(text) > MAX_FILE:
        raise ValueError("it is over 1 MiB")
    return text
