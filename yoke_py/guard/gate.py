"""The guard of one run: a policy, the secrets it knows, and the calls it has counted."""

import time
from collections import defaultdict, deque

from yoke_py.errors import Refused
from yoke_py.guard.paths import check_path
from yoke_py.guard.policy import Policy
from yoke_py.guard.redact import Redactor


class Guard:
    def __init__(self, policy: Policy, redact: Redactor) -> None:
        self.policy, self.redact = policy, redact
        self._calls: dict[str, deque[float]] = defaultdict(deque)

    def path(self, given: str, *, write: bool = False) -> str:
        return check_path(given, self.policy, write=write)

    def url(self, url: str) -> str:
        from yoke_py.guard.urls import check_url

        check_url(url, self.policy)
        self._no_secret(url, "URL")
        self._count("url_rate", self.policy.url_rate)
        return url

    def query(self, query: str) -> str:
        if len(query) > self.policy.query_length:
            raise Refused(f"a query is at most {self.policy.query_length} characters (setting query_length)")
        self._no_secret(query, "query")
        self._count("query_rate", self.policy.query_rate)
        return query

    def _no_secret(self, text: str, what: str) -> None:
        from urllib.parse import unquote

        if self.redact.holds_secret(text) or self.redact.holds_secret(unquote(text)):
            raise Refused(f"the {what} holds a secret, which never leaves this machine")

    def _count(self, setting: str, rate: int) -> None:
        calls, now = self._calls[setting], time.monotonic()
        while calls and calls[0] < now - 60:
            calls.popleft()
        if len(calls) >= rate:
            raise Refused(f"the rate limit is {rate} calls a minute (setting {setting}); use what you have")
        calls.append(now)
