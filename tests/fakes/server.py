"""The HTTP/1.1 server: one thread for each connection."""

import selectors
import socket
import struct
import threading
import traceback
from contextlib import suppress
from http.client import responses as REASONS

from tests.fakes.received import PROTOCOLS, Received, api_of
from tests.fakes.rules import Rejected, Rules, need
from tests.fakes.script import Raw, Reply
from tests.fakes.wire import http_chunk

LAST_CHUNK = b"0\r\n\r\n"


class FakeProvider:
    """Answers chat requests from `script`: a list served in order, or a function of the request.

    `key` demands that key. `window` refuses bodies of more than four bytes a token. `vendor` picks a Chat
    dialect. `latency` is a link's round trip in seconds: once for a request, twice for a new connection.
    `validate=False` never parses a body. A refused request uses up nothing of the script.
    """

    def __init__(
        self,
        script=(),
        key=None,
        window=None,
        tls=None,
        *,
        vendor=None,
        bind_thinking=False,
        latency=0,
        validate=True,
    ):
        self.script = script if callable(script) else list(script)
        self.key, self.window, self.tls = key, window, tls
        self.rules = Rules(vendor, bind_thinking=bind_thinking)
        self.latency, self.validate = latency, validate
        self.routes = {}  # A path, with or without its query, to a Raw or a function of the request.
        self.requests = []  # To the chat endpoints, refused ones too.
        self.other_requests = []
        self.rejections = []
        self.connections = 0
        self._open = set()
        self._lock = threading.Lock()
        self._stopped = threading.Event()

    def __enter__(self):
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.port = self._listener.getsockname()[1]
        self.url = f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"
        self._bell, self._ringer = socket.socketpair()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._ringer.close()
        self._acceptor.join()
        self._bell.close()
        self._listener.close()
        for connection in self._open.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def base_url(self, api="openai-chat"):
        return self.url + "/v1" if api.startswith("openai") else self.url

    def flags(self, api="openai-chat", model="mock"):
        return ["--base-url", self.base_url(api), "--api", api, "-m", model]

    def _accept(self):
        with selectors.DefaultSelector() as selector:
            selector.register(self._listener, selectors.EVENT_READ)
            selector.register(self._bell, selectors.EVENT_READ)
            while selector.select() and not self._stopped.is_set():
                with suppress(ConnectionError):
                    connection, _ = self._listener.accept()
                    self.connections += 1
                    threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection):
        try:
            with suppress(OSError):  # Clients hang up, and refuse certificates, on purpose.
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self.tls:
                    connection = self.tls.wrap_socket(connection, server_side=True)
                self._open.add(connection)
                self._stopped.wait(2 * self.latency)
                self._converse(connection)
        finally:
            self._open.discard(connection)
            connection.close()

    def _converse(self, connection):
        with connection.makefile("rb") as reader:
            while not self._stopped.is_set() and (request := read_request(reader, connection)):
                self._stopped.wait(self.latency)
                answer = self._answer(request)
                if isinstance(answer, Raw):
                    send(connection, answer)
                    if lowered(answer.headers).get("connection") == "close":
                        return
                elif not self._stream(connection, request, answer):
                    return
                if request.headers.get("connection") == "close":
                    return

    def _answer(self, request):
        route = self.routes.get(request.path) or self.routes.get(request.path.partition("?")[0])
        (self.requests if request.api else self.other_requests).append(request)
        protocol = PROTOCOLS[request.api or "openai-chat"]
        try:
            if route:
                answer = route(request) if callable(route) else route
            elif not request.api:
                answer = protocol.error(404, f"Invalid URL ({request.method} {request.path})", self.rules)
            else:
                answer = self._refusal(request, protocol) or self._next(request)
            answer = Reply(answer) if isinstance(answer, str) else answer
            if isinstance(answer, Reply):
                need(protocol.streams(request), "The fake provider renders a Reply only as a stream.")
            return answer
        except Rejected as rejection:
            self.rejections.append(str(rejection))
            return protocol.error(rejection.status, str(rejection), self.rules)
        except Exception:
            traceback.print_exc()
            return protocol.error(400, f"The fake's script failed: {traceback.format_exc()}", self.rules)

    def _refusal(self, request, protocol):
        if self.key is not None and protocol.key(request) != self.key:
            return protocol.bad_key(request)
        if self.validate:
            request.validate(self.rules)
        tokens = len(request.raw) // 4
        if self.window is not None and tokens > self.window:
            return protocol.overflow(request, tokens, self.window)
        return None

    def _next(self, request):
        if callable(self.script):
            return self.script(request)
        with self._lock:
            if not self.script:
                return PROTOCOLS[request.api].error(400, "The fake's script is exhausted.", self.rules)
            entry = self.script.pop(0)
        return entry(request) if callable(entry) else entry

    def _stream(self, connection, request, reply):
        """Returns whether the connection can serve another request."""
        protocol = PROTOCOLS[request.api]
        self._stopped.wait(reply.delay)
        connection.sendall(head(200, protocol.CONTENT_TYPE, {"Transfer-Encoding": "chunked"}))
        for event in events_of(reply, request, self.rules):
            connection.sendall(http_chunk(event))
        if reply.fault == "stall":
            self._stopped.wait()
            return False
        if reply.fault == "reset":
            self._stopped.wait(0.05)  # A reset may discard what the client has not read yet.
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return False
        connection.sendall(LAST_CHUNK)
        return True


def events_of(reply, request, rules):
    protocol = PROTOCOLS[request.api]
    content, ending = protocol.render(reply, request, rules)
    events = content + ending
    if not reply.fault:
        return events
    half = min(len(content), (len(events) + 1) // 2)
    after = {"garble": [protocol.GARBLED, *events[half:]], "error": [protocol.OVERLOADED]}
    return events[:half] + after.get(reply.fault, [])


def lowered(headers):
    return {name.lower(): value for name, value in headers.items()}


def read_request(reader, connection):
    words = reader.readline().decode("latin-1").split()
    if len(words) != 3:
        return None
    method, path, _ = words
    headers = {}
    while line := reader.readline().decode("latin-1").strip():
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip()
    if headers.get("expect") == "100-continue":
        connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
    if headers.get("transfer-encoding") == "chunked":
        raw = b"".join(read_chunks(reader))
    else:
        length = int(headers.get("content-length", 0))
        raw = reader.read(length)
        if len(raw) < length:
            return None
    return Received(api_of(path) if method == "POST" else None, path, headers, raw, method)


def read_chunks(reader):
    while size := int(reader.readline().strip() or b"0", 16):
        yield reader.read(size)
        reader.readline()
    reader.readline()


def head(status, content_type, headers):
    lines = [f"HTTP/1.1 {status} {REASONS.get(status, 'Unknown')}"]
    if "content-type" not in lowered(headers):
        lines.append(f"Content-Type: {content_type}")
    lines += [f"{name}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode("latin-1")


def send(connection, raw):
    body = raw.body.encode() if isinstance(raw.body, str) else raw.body
    pieces = body if isinstance(body, list) else [body]
    if lowered(raw.headers).keys() & {"content-length", "transfer-encoding"}:
        framing = {}
    elif isinstance(body, list):
        framing, pieces = {"Transfer-Encoding": "chunked"}, [*map(http_chunk, filter(None, body)), LAST_CHUNK]
    else:
        framing = {"Content-Length": len(body)}
    for piece in [head(raw.status, raw.content_type, raw.headers | framing), *pieces]:
        connection.sendall(piece)
