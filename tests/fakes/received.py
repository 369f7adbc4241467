"""A request as the fake provider saw it."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import unquote

from tests.fakes import anthropic, chat, gemini, ollama, responses
from tests.fakes.rules import Rejected

PROTOCOLS = {
    "openai-chat": chat,
    "openai-responses": responses,
    "anthropic": anthropic,
    "gemini": gemini,
    "ollama": ollama,
}


def api_of(path):
    bare = path.partition("?")[0]
    return next((api for api, protocol in PROTOCOLS.items() if re.fullmatch(protocol.PATH, bare)), None)


@dataclass
class Received:
    """`path` includes the query. `api` is None outside the five chat endpoints."""

    api: str | None
    path: str
    headers: dict
    raw: bytes = field(repr=False)
    method: str = "POST"

    @cached_property
    def body(self):
        return json.loads(self.raw.decode()) if self.raw else {}

    @property
    def model(self):
        if self.api == "gemini":
            return unquote(re.match(gemini.PATH, self.path)[1])
        return self.body["model"]

    @property
    def text(self):
        """The text of all messages and tool results, without the system prompt."""
        return "\n".join(filter(None, PROTOCOLS[self.api].texts(self.body)))

    @property
    def system(self):
        return PROTOCOLS[self.api].system(self.body)

    @property
    def tool_names(self):
        return PROTOCOLS[self.api].tool_names(self.body)

    def validate(self, rules):
        try:
            json.dumps(self.body, ensure_ascii=False, allow_nan=False).encode()
        except UnicodeEncodeError:
            raise Rejected("The request body is not valid JSON: no low surrogate in string") from None
        except ValueError as error:
            raise Rejected(f"The request body is not valid JSON: {error}") from None
        if not self.headers.get("content-type", "").startswith("application/json"):
            raise Rejected("Unsupported content type. This API method only accepts 'application/json'")
        try:
            PROTOCOLS[self.api].validate(self, rules)
        except (KeyError, TypeError, AttributeError) as error:
            raise Rejected(f"The request has the wrong shape: {error!r}") from error
