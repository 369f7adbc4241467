"""The secrets in hidden files, so that they are redacted wherever a command brings them up."""

import os
import re
from collections.abc import Iterator
from itertools import islice

from yoke_py.guard.files import small_text
from yoke_py.guard.redact import is_secret_like, is_secret_name

_MOST_FILES = 100
_MOST_SECRETS = 500
_SETTING = re.compile(
    r"""(?<![\w.-])([\w.-]{1,100})["']?[ \t]{0,40}[=:][ \t]{0,40}(?:"([^"\n]*)"|'([^'\n]*)'|(?![{\[])(\S+))"""
    r"|\b(password)\s+(\S+)"
)
_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]{0,256}:([^/\s@]{1,512})@")
_TOKEN = re.compile(r"[\w+=-]{16,}")
_KEY_LINE = re.compile(r"[A-Za-z0-9+/=]{24,}")


def secrets_at(path: str) -> Iterator[str]:
    inside = (f"{folder}/{name}" for folder, _, names in os.walk(path) for name in names)
    for file in (path, *islice(inside, _MOST_FILES)):
        yield from islice(secrets_in(small_text(file)), _MOST_SECRETS)


def secrets_in(text: str) -> Iterator[str]:
    """Values with a secret's name or a token's looks. `APP_NAME=my-application` has neither."""
    for setting in _SETTING.finditer(text):
        name, value = setting[1] or setting[5], next(filter(None, setting.group(2, 3, 4, 6)), "")
        secret = is_secret_name(name) or re.search(r"(?i)pass|pwd|auth(?!or)|salt", name)
        if secret and is_secret_like(value):
            yield value
    yield from filter(is_secret_like, _PASSWORD_IN_URL.findall(text))
    if "PRIVATE KEY" in text:
        yield from _KEY_LINE.findall(text.replace("\\n", "\n"))
    for word in _TOKEN.findall(re.sub(r"=(?=[^=\s])", " ", text)):
        if any(len(run) >= 16 and not (run.isalpha() or run.isdigit()) for run in re.split("[_=-]", word)):
            yield word
