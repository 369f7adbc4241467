"""The guard of one run: a policy, the secrets it knows, and the calls it has counted."""

import time
from collections import Counter, defaultdict, deque

from yoke_py.errors import Refused
from yoke_py.guard.paths import check_path
from yoke_py.guard.policy import Policy
from yoke_py.guard.redact import Redactor


class Guard:
    """A URL or query is checked when a call is admitted, and again with `sending` when it goes out, as a
    tool may also send what no marker saw. The two count once against the rate.
    """

    def __init__(self, policy: Policy, redact: Redactor) -> None:
        self.policy, self.redact = policy, redact
        self._calls: dict[str, deque[float]] = defaultdict(deque)
        self._admitted: Counter[tuple[str, str]] = Counter()

    def path(self, given: str, *, write: bool = False) -> str:
        return check_path(given, self.policy, write=write)

    def url(self, url: str, *, sending: bool = False) -> str:
        from yoke_py.guard.urls import check_url

        self.no_secret(url, "URL")
        check_url(url, self.policy)
        self._count("url_rate", self.policy.url_rate, url, sending)
        return url

    def query(self, query: str, *, sending: bool = False) -> str:
        if len(query) > self.policy.query_length:
            raise Refused(f"A query is at most {self.policy.query_length} characters (setting query_length).")
        self.no_secret(query, "query")
        self._count("query_rate", self.policy.query_rate, query, sending)
        return query

    def no_secret(self, text: str, what: str) -> None:
        from urllib.parse import unquote

        if self.redact.holds_secret(text) or self.redact.holds_secret(unquote(text)):
            raise Refused(f"The {what} holds a secret, which never leaves this machine.")

    def _count(self, setting: str, rate: int, value: str, sending: bool) -> None:
        if sending and (setting, value) in self._admitted:
            self._admitted -= Counter([(setting, value)])
            return
        calls, now = self._calls[setting], time.monotonic()
        while calls and calls[0] < now - 60:
            calls.popleft()
        if len(calls) >= rate:
            raise Refused(f"The rate limit is {rate} calls a minute (setting {setting}). Use what you have.")
        calls.append(now)
        if not sending:
            self._admitted[setting, value] += 1
