import http.client
import json
import shutil
import signal
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest

QUIET_CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Served:
    """A running `yoker serve`."""

    def __init__(self, process, home):
        self.process, self._home = process, home
        self.url = process.stdout.readline().decode().strip()
        assert self.url, process.stderr.read().decode()
        self.port, self.token = urlsplit(self.url).port, self.url.partition("token=")[2]

    @contextmanager
    def open(self, path, body=None, method=None, **headers):
        """A header given as None is left out."""
        headers = {"Authorization": f"Bearer {self.token}"} | headers
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            sent = {name.replace("_", "-"): value for name, value in headers.items() if value is not None}
            connection.request(method or ("GET" if body is None else "POST"), path, data, sent)
            yield connection.getresponse()
        finally:
            connection.close()

    def request(self, *args, **options):
        with self.open(*args, **options) as response:
            return response.status, response.read().decode()

    def turn(self, **body):
        status, text = self.request("/api/turns", body)
        assert status == 200, text
        return [json.loads(line) for line in text.splitlines()]

    @property
    def sessions(self):
        """The files, the oldest first."""
        return sorted(self._home.rglob("*.jsonl"), key=lambda path: path.stat().st_mtime_ns)


@pytest.fixture
def serve(yoker):
    def stop(process):
        process.send_signal(signal.SIGTERM)
        try:
            assert "Traceback" not in process.communicate(timeout=30)[1].decode()
        finally:
            process.kill()

    def start(*flags, **options):
        process = yoker.start("serve", *flags, **options)
        stack.callback(stop, process)
        return Served(process, yoker.home)

    with ExitStack() as stack:
        yield start


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)


@pytest.fixture
def page(browser):
    """Fails the test on an error in the script, and on anything that the security policy had to block."""
    faults = []
    with browser.new_context() as context:
        opened = context.new_page()
        opened.on("pageerror", lambda error: faults.append(str(error)))
        opened.on(
            "console", lambda message: "Security Policy" in message.text and faults.append(message.text)
        )
        yield opened
    assert not faults
