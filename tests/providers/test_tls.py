import select
import socket
import socketserver
import ssl
import threading

import pytest
import trustme

from tests.fakes import FakeProvider


@pytest.fixture
def secure(yoker):
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with FakeProvider(lambda _: "ok", tls=context) as server:
        server.trust = {"SSL_CERT_FILE": str(yoker.write("ca.crt", authority.cert_pem.bytes()))}
        yield server


@pytest.fixture
def proxy(secure):
    """Tunnels to the secure fake and nowhere else, and keeps the request lines."""
    asked = []

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            asked.append(self.request.recv(4096).decode())
            with socket.create_connection(("127.0.0.1", int(secure.url.rpartition(":")[2]))) as upstream:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {self.request: upstream, upstream: self.request}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(2**16):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}", asked
        server.shutdown()


def test_an_untrusted_certificate_fails_until_its_authority_is_named(yoker, secure):
    run = yoker(*secure.flags(), "q", code=1)
    assert "SSL_CERT_FILE" in run.stderr and not run.of("retry") and not secure.requests
    assert yoker(*secure.flags(), "q", env=secure.trust).answer == "ok"
    wrong_name = [flag.replace("127.0.0.1", "localhost") for flag in secure.flags()]
    yoker(*wrong_name, "q", env=secure.trust, code=1)


def test_https_proxy_and_no_proxy(yoker, secure, proxy):
    url, asked = proxy
    env = secure.trust | {"HTTPS_PROXY": url, "OPENAI_API_KEY": "k" * 20}
    yoker(*secure.flags(), "q", env=env | {"NO_PROXY": "127.0.0.1"})
    assert not asked
    assert yoker(*secure.flags(), "q", env=env).answer == "ok"
    assert len(asked) == 1 and asked[0].startswith("CONNECT 127.0.0.1:") and "kkk" not in asked[0]


def test_a_local_server_is_not_sought_behind_a_proxy(yoker, server, closed_port):
    server.script = ["ok"]
    assert yoker(*server.flags(), "q", env={"http_proxy": f"http://127.0.0.1:{closed_port}"}).answer == "ok"
