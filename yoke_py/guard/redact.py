"""Replaces secrets in text before the model or stdout sees it."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

PLACEHOLDER = "[redacted]"
SECRET_WORDS = ("KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL")
MARGIN = 8192
"""What to redact beyond a cut before cutting there, so that a secret which lies across it is found whole."""
_MIN_KEY = 8
_MIN_SECRET = 12
# Both leave alone what stands for a credential in code and docs: `$TOKEN`, `{token}`, `<password>`.
# A port before a query, and an image's tag before its digest, are no passwords either.
_NO_PASSWORD = r"[$<{%\[*]|(?i:pass|password|passwd|pwd|secret|postgres)@|\d{1,5}[?#]\w+="
_URL_CREDENTIAL = rf"(://[^/\s:@\"']{{0,256}}:)(?!{_NO_PASSWORD})[^/\s@\"']{{1,512}}(?=@(?!sha256:))|(://)[\w-]{{24,512}}(?=@)"
_AUTHORIZATION = (
    r"(?i)(authorization[\"']?\s?[:=,]\s?[\"']?(?:bearer|basic|token)\s)(?!your[_-])[\w.~+/=-]{12,}"
)


def is_secret_name(name: str) -> bool:
    return any(word in name.upper() for word in SECRET_WORDS)


def is_secret_like(value: str) -> bool:
    """Long, and no word, number, path or address: `DEBUG=true` and `KEY_FILE=/etc/key` are no secrets."""
    return (
        len(value) >= _MIN_SECRET
        and not value.startswith(("./", "~/", "$"))
        # One base64 key in 64 begins with a slash.
        and not (value.startswith("/") and os.path.lexists("/".join(value.split("/")[:2])))
        and "://" not in value
        and not value.isdigit()
    )


class Redactor:
    def __init__(self, keys: Iterable[str] = (), environment: Mapping[str, str] | None = None) -> None:
        self._secrets: list[str] = []
        # Local servers take any key, and people give them words such as `anything`.
        self.add(key for key in keys if len(key) >= (_MIN_KEY if any(map(str.isdigit, key)) else _MIN_SECRET))
        named = (environment or {}).items()
        self.add(value for name, value in named if is_secret_name(name) and is_secret_like(value))

    def add(self, secrets: Iterable[str]) -> None:
        new = {each.strip() for each in secrets} - {""}
        # A private key comes back line by line, with numbers or file names in between.
        lines = {line for each in new if "\n" in each for line in re.findall(r"[\w+/=-]{32,}", each)}
        escaped = {each.replace("\\", "\\\\").replace('"', '\\"') for each in new}  # As it stands in JSON.
        # Longest first, so that no tail is left of a secret that holds another.
        self._secrets = sorted({*self._secrets, *new, *lines, *escaped}, key=len, reverse=True)

    def holds_secret(self, text: str) -> bool:
        return any(secret in text for secret in self._secrets)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, PLACEHOLDER)
        if "://" in text and "@" in text:
            text = re.sub(_URL_CREDENTIAL, rf"\1\2{PLACEHOLDER}", text)
        if "uthorization" in text or "AUTHORIZATION" in text:
            text = re.sub(_AUTHORIZATION, rf"\1{PLACEHOLDER}", text)
        return text

    def json(self, value: Any) -> Any:
        """A JSON value with every string in it redacted."""
        if isinstance(value, dict):
            return {key: self.json(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.json(item) for item in value]
        return self(value) if isinstance(value, str) else value
