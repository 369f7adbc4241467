"""The web tools and what plugins get, against loopback servers."""

import base64
import hashlib
import json
import re
import socket
import ssl
import threading
import zlib
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import trustme

from tests.fakes import Call, FakeProvider, Raw, Reply
from tests.tools.turns import details, errors, fetch, texts, with_peak

SECRET = "tok_4f9a1c77e2b05d3861aa"
PAGE = """<!doctype html><html><head><title>The &amp; page</title><style>p { color: red }</style></head><body>
<script>track()</script><h1>Head</h1><p>See <a href="/docs/a">snake_case</a>
and <b>more</b>.</p><img alt="dot" src="data:image/png;base64,AAAA"><pre>if a:
    b</pre></body></html>"""
PLUGIN = '''
from typing import Annotated
from yoke_py.tool.context import ToolContext
from yoke_py.tool.markers import Text

async def get(context: ToolContext, url: Annotated[str, Text()]) -> str:
    """Fetch."""
    return context.html_to_text((await context.fetch(url)).text)

async def talk(context: ToolContext, url: Annotated[str, Text()], words: Annotated[list[str], Text()]):
    """Talk."""
    return [reply[:20] + str(len(reply)) for reply in await context.websocket(url, *words, replies=9)]
'''


@pytest.fixture
def site():
    with FakeProvider() as server:
        server.allowed = ["--tools", "web_fetch", "--allow-host", f"127.0.0.1:{server.port}"]
        server.routes["/"] = html(PAGE)
        yield server


@pytest.fixture
def alias():
    """A name for loopback that nothing but a look-up gives away."""
    for name in re.findall(r"[\w.-]+", " ".join(re.findall(r"(?m)^(?:127\.0\.0\.1|::1)\s(.*)", hosts()))):
        with suppress(OSError):
            found = {each[4][0] for each in socket.getaddrinfo(name, 80)}
            if not name.endswith(".localhost") and name != "localhost" and found <= {"127.0.0.1", "::1"}:
                return name
    pytest.skip("/etc/hosts has no other name for loopback")


def hosts():
    return re.sub("#.*", "", Path("/etc/hosts").read_text())


def html(body, **more):
    return Raw(body, content_type="text/html", **more)


def redirect(url):
    return Raw("", status=302, headers={"Location": url})


def configure(yoker, text):
    yoker.write("~/.config/yoker/config.toml", text)


def query(words):
    return Call("web_search", {"query": words})


def test_a_page_comes_as_markdown_text_or_html(yoker, site):
    run = yoker.calls(*(fetch(site.url, format=kind) for kind in (None, "text", "html")), flags=site.allowed)
    markdown, text, source = texts(run)
    assert f"# Head\n\nSee [snake_case]({site.url}/docs/a)\nand **more**." in markdown
    assert "```\nif a:\n    b\n```" in markdown
    assert not re.search("track|color|base64", markdown)
    assert text == "The & page\nHead\nSee snake_case and more.\nif a:\n    b"
    assert source == PAGE
    assert details(run)[0] == {"sources": [{"url": f"{site.url}/", "title": "The & page"}]}
    assert run.of("toolResult")[0]["metadata"] == details(run)[0]


def test_other_content_and_character_sets(yoker, site):
    site.routes = {
        "/json": Raw('{"a": "<b>"}'),
        "/latin": Raw(b"caf\xe9", content_type="text/plain; charset=ISO-8859-1"),
        "/meta": html('<meta charset="shift_jis"><p>東京'.encode("shift_jis")),
        "/odd": Raw("é", content_type="text/plain; charset=nonsense"),
        "/a%20%C3%A9": Raw("", content_type="text/plain"),
    }
    paths = ["/json", "/latin", "/meta", "/odd", "/a é"]
    run = yoker.calls(*(fetch(site.url + path) for path in paths), flags=site.allowed)
    assert texts(run) == ['{"a": "<b>"}', "café", "東京", "é", "The page is empty."]


@pytest.mark.parametrize("format", ["markdown", "text"])
def test_the_parts_of_a_long_html_page_join_up(yoker, site, format):
    words = [f"w{number}{'x' * 50}" for number in range(2600)]
    site.routes["/"] = html("<ol>" + "".join(f"<li><b>{word}</b></li>" for word in words))
    whole, offset = "", 0
    while offset is not None:
        [part] = texts(yoker.calls(fetch(site.url, format=format, offset=offset), flags=site.allowed))
        text, offset = re.fullmatch(r"(?s)(.*?)(?:\n\[The page goes on.*=(\d+)\.\])?", part).groups()
        whole += text
    assert re.findall(r"w\w+", whole) == words
    assert whole.startswith("1. **w0") == (format == "markdown")


def test_a_long_page_is_read_in_parts(yoker, site):
    body = "é" * 40_000
    site.routes["/"] = Raw(body, content_type="text/plain")
    [first] = texts(yoker.calls(fetch(site.url), flags=site.allowed))
    start, offset = re.fullmatch(r"(é+)\n\[.*offset=(\d+)\.\]", first).groups()
    assert start + texts(yoker.calls(fetch(site.url, offset=offset), flags=site.allowed))[0] == body


def test_failures_are_results(yoker, site, closed_port):
    site.routes |= {
        "/gone": html("<p>No such", status=404),
        "/zip": Raw(b"PK\0\0"),
        "/round": redirect("/round"),
    }
    calls = [fetch(site.url + path) for path in ("/gone", "/zip", "/round")]
    flags = ["--tools", "web_fetch", "--allow-host", "127.0.0.1"]
    gone, binary, looped, closed = errors(
        yoker.calls(*calls, fetch(f"http://127.0.0.1:{closed_port}"), flags=flags)
    )
    assert gone.endswith("HTTP 404.\nNo such")
    assert "Only text and images" in binary
    assert "more than 10 times" in looped
    assert "connect" in closed


def test_private_addresses_need_allow_host(yoker, site):
    urls = [
        f"http://{host}:{site.port}/" for host in ("127.0.0.1", "localhost", "2130706433", "[::ffff:7f00:1]")
    ]
    assert all(
        "--allow-host" in x for x in errors(yoker.calls(*map(fetch, urls), flags=["--tools", "web_fetch"]))
    )
    assert site.connections == 0
    [text] = texts(yoker.calls(fetch(urls[1]), flags=["--tools", "web_fetch", "--allow-host", "localhost"]))
    assert "# Head" in text


def test_https_to_a_looked_up_address_checks_the_certificate(yoker):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(tls)
    bundle = yoker.write("~/ca.crt", authority.cert_pem.bytes())
    with FakeProvider(tls=tls) as site:
        site.routes["/"] = html("<p>safe")
        call = fetch(f"https://localhost:{site.port}/")
        flags = ["--tools", "web_fetch", "--allow-host", "127.0.0.1,::1"]
        assert "certificate" in errors(yoker.calls(call, flags=flags))[0]
        assert texts(yoker.calls(call, flags=flags, env={"SSL_CERT_FILE": str(bundle)})) == ["safe"]


def test_the_providers_open_connection_is_no_way_in(yoker, server):
    server.script = [Reply(calls=[fetch(f"{server.url}/v1/models")]), "done"]
    assert "--allow-host" in errors(yoker(*server.flags(), "--tools", "web_fetch", "go"))[0]
    assert server.other_requests == []


def test_each_redirect_is_judged(yoker, site):
    with FakeProvider() as inner:
        site.routes |= {"/in": redirect("/"), "/out": redirect(inner.url), "/twice": redirect("/out")}
        site.routes["/file"] = redirect(f"file://{yoker.write('~/a.txt', 'hush')}")
        run = yoker.calls(
            *(fetch(site.url + path) for path in ("/in", "/out", "/twice", "/file")), flags=site.allowed
        )
        assert inner.connections == 0
    assert "# Head" in run.results[0][1]
    assert all(failed and "redirects, and that is refused" in text for failed, text in run.results[1:])


def test_a_name_is_judged_by_its_addresses_also_behind_a_proxy(yoker, site, alias):
    with FakeProvider() as inner, FakeProvider() as proxy:
        url = f"http://{alias}:{inner.port}/"
        site.routes["/out"] = redirect(url)
        for env in ({}, {"http_proxy": proxy.url}):
            run = yoker.calls(fetch(url), fetch(f"{site.url}/out"), flags=site.allowed, env=env)
            assert all(f"{alias} is not a public address" in text for text in errors(run))
    assert inner.connections == proxy.connections == 0


def test_a_proxy_is_given_the_judged_address_unless_the_host_is_named(yoker, site, alias):
    url = f"http://{alias}:{site.port}/"
    with FakeProvider() as proxy:
        proxy.routes[url] = html("<p>by proxy")
        env, flags = {"http_proxy": proxy.url}, ["--tools", "web_fetch", "--allow-host"]
        errors(yoker.calls(fetch(url), flags=[*flags, "127.0.0.1,::1"], env=env))
        assert texts(yoker.calls(fetch(url), flags=[*flags, alias], env=env)) == ["by proxy"]
    tunnel = proxy.other_requests[0]
    assert (tunnel.method, tunnel.path.rpartition(":")[0]) in (("CONNECT", "127.0.0.1"), ("CONNECT", "[::1]"))


def test_domain_lists_hold_at_redirects_too(yoker, site):
    by_name = f"http://localhost:{site.port}/"
    site.routes["/out"] = redirect(by_name)
    calls = [fetch(site.url), fetch(by_name), fetch(f"{site.url}/out")]
    for setting, domain in (("block_domains", "localhost"), ("allow_domains", "127.0.0.1")):
        configure(yoker, f'{setting} = ["{domain}"]')
        passed, *refused = yoker.calls(*calls, flags=[*site.allowed, "--allow-host", "localhost"]).results
        assert not passed[0]
        assert all(failed and setting in text for failed, text in refused)


def test_a_fetch_counts_once_and_a_secret_never_leaves(yoker, site):
    configure(yoker, "url_rate = 3")
    site.routes["/in"] = redirect("/")
    leaks = [fetch(f"{site.url}/?a={SECRET}"), fetch(f"{site.url}/?a={SECRET.replace('_', '%5F')}")]
    run = yoker.calls(*leaks, *[fetch(f"{site.url}/in")] * 4, flags=site.allowed, env={"A_TOKEN": SECRET})
    assert [failed for failed, _ in run.results] == [True, True, False, False, False, True]
    assert "holds a secret" in run.results[1][1]
    assert "url_rate" in run.results[5][1]
    assert {request.path for request in site.other_requests} == {"/in", "/"}


def test_a_page_that_expands_without_end_is_cut(yoker, site):
    packer = zlib.compressobj(wbits=31)
    start, block = (packer.compress(b"a" * 2**20) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    site.routes["/"] = html(start + block * 4000, headers={"Content-Encoding": "gzip"})
    run, peak = with_peak(yoker, fetch(site.url, format="text", offset=5 * 2**20 - 3), flags=site.allowed)
    assert texts(run) == ["aaa\n[The page is too large to read further.]"]
    assert peak < 120


def test_hostile_markup_is_still_read(yoker, site):
    pages = [
        "<div>" * 50_000 + "end",
        "<p>end</p>" + "<a " * 300_000,
        "<![odd[ x ]]><p>end",
        "<i></i>" * 50_000 + "end",
    ]
    site.routes = {f"/{index}": html(page) for index, page in enumerate(pages)}
    assert (
        texts(yoker.calls(*(fetch(site.url + path) for path in site.routes), flags=site.allowed))
        == ["end"] * 4
    )


def test_a_plugins_own_fetch_is_under_every_rule(yoker, site, closed_port):
    configure(yoker, "url_rate = 2")
    flags = ["--with", yoker.write("web.py", PLUGIN), *site.allowed]
    urls = [f"http://127.0.0.1:{closed_port}", f"{site.url}/{SECRET}", site.url, site.url, site.url]
    run = yoker.calls(*(Call("web__get", {"url": url}) for url in urls), flags=flags, env={"A_TOKEN": SECRET})
    for (_, text), word in zip(
        run.results, ("--allow-host", "secret", "Head", "Head", "url_rate"), strict=True
    ):
        assert word in text


def echo_twice(listener):
    """A WebSocket server that pings, echoes two messages in two fragments each, and closes."""
    connection, _ = listener.accept()
    with connection, connection.makefile("rb") as stream:
        key = re.search(rb"(?i)key: (\S+)", b"".join(iter(stream.readline, b"\r\n")))[1]
        accept = base64.b64encode(hashlib.sha1(key + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest())
        connection.sendall(b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n")
        connection.sendall(b"Sec-WebSocket-Accept: %s\r\n\r\n" % accept)
        messages = []
        for _ in range(2):
            size = stream.read(2)[1] & 127
            size = size if size < 126 else int.from_bytes(stream.read(2 if size == 126 else 8))
            mask, data = stream.read(4), stream.read(size)
            messages.append(bytes(byte ^ mask[index % 4] for index, byte in enumerate(data)))
        for data in messages:
            rest = data[1:]
            size = bytes([len(rest)]) if len(rest) < 126 else b"\x7f" + len(rest).to_bytes(8)
            connection.sendall(b"\x89\x00\x01\x01" + data[:1] + b"\x80" + size + rest)
        connection.sendall(b"\x88\x00")
        stream.read()


def test_a_plugins_websocket_is_under_the_same_rules(yoker, closed_port):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=echo_twice, args=(listener,), daemon=True).start()
        port = listener.getsockname()[1]
        tries = [(closed_port, ["a"]), (port, [SECRET]), (port, ["été", "x" * 300_000])]
        calls = [Call("web__talk", {"url": f"ws://127.0.0.1:{to}/", "words": words}) for to, words in tries]
        flags = ["--with", yoker.write("web.py", PLUGIN), "--allow-host", f"127.0.0.1:{port}"]
        private, leak, talk = yoker.calls(*calls, flags=flags, env={"A_TOKEN": SECRET}).results
    assert "--allow-host" in private[1]
    assert "holds a secret" in leak[1]
    assert talk == (
        False,
        json.dumps(["été3", "x" * 20 + "300000"], ensure_ascii=False, separators=(",", ":")),
    )


RESULTS = {
    "results": [
        {"title": "One", "url": "https://one.example/", "content": "First\n hit", "score": 1},
        {"title": "Ads", "url": "https://x.ads.example/", "content": ""},
        {"title": None, "url": "https://two.example/"},
    ]
}


def test_searxng(yoker, site):
    site.routes["/sx/search"] = Raw(json.dumps(RESULTS))
    configure(
        yoker, f'block_domains = ["ads.example"]\n[web_search]\nbackend = "searxng"\nurl = "{site.url}/sx/"'
    )
    run = yoker.calls(query("a&b é"), flags=["--tools", "web"], env={"OLLAMA_API_KEY": SECRET})
    assert texts(run)[0].startswith("One\nhttps://one.example/\nFirst hit\n\nhttps://two.example/")
    assert [source["url"] for source in details(run)[0]["sources"]] == [
        "https://one.example/",
        "https://two.example/",
    ]
    [request] = site.other_requests
    assert parse_qs(urlsplit(request.path).query) == {"q": ["a&b é"], "format": ["json"]}
    assert "authorization" not in request.headers

    for answer, advice in ((Raw("", status=403), "search.formats"), (html("<p>"), "did not answer with")):
        site.routes["/sx/search"] = answer
        assert advice in errors(yoker.calls(query("a"), flags=["--tools", "web"]))[0]


def test_ollama_search_and_the_query_rules(yoker, site):
    site.routes["/api/web_search"] = Raw(json.dumps(RESULTS))
    configure(yoker, f'query_rate = 2\n[web_search]\nbackend = "ollama"\nurl = "{site.url}"')
    calls = map(query, ["x" * 501, f"what is {SECRET}", "y" * 500, "y" * 500, "z"])
    run = yoker.calls(*calls, flags=["--tools", "web"], env={"OLLAMA_API_KEY": SECRET})
    for (_, text), word in zip(
        run.results, ("query_length", "secret", "One", "One", "query_rate"), strict=True
    ):
        assert word in text
    assert [request.body for request in site.other_requests] == [{"query": "y" * 500, "max_results": 10}] * 2
    assert site.other_requests[0].headers["authorization"] == f"Bearer {SECRET}"


def test_search_needs_a_back_end(yoker, server):
    assert "OLLAMA_API_KEY" in yoker(*server.flags(), "--tools", "web", "go", code=2).stderr
    rows = {row["name"]: row for row in yoker("tools", env={"OLLAMA_API_KEY": SECRET}).lines}
    assert rows["web_search"]["available"]
    configure(yoker, '[web_search]\nbackend = "searxng"')
    assert "needs the url" in yoker(*server.flags(), "--tools", "web", "go", code=2).stderr
    assert server.requests == []
