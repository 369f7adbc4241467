"""The address rules as pure functions. Nothing here opens a connection."""

from ipaddress import IPv4Address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yoke_py.errors import Refused
from yoke_py.guard.policy import Policy
from yoke_py.guard.urls import check_url, is_public


def check(url, **settings):
    return check_url(url, Policy(workspace="/w", home="/h", **settings))


@pytest.mark.parametrize(
    "host",
    [
        *(
            "localhost",
            "LOCALHOST.",
            "app.localhost",
            "127.0.0.1",
            "127.1",
            "2130706433",
            "0x7f.1",
            "0177.0.0.1",
        ),
        *(
            "0",
            "10.0.0.1",
            "172.16.0.1",
            "192.168.1.1",
            "169.254.0.7",
            "100.64.0.1",
            "192.0.0.192",
            "224.0.0.1",
        ),
        *("[::1]", "[::]", "[fe80::1%25eth0]", "[fd00::1]", "[::ffff:10.0.0.1]", "[::10.0.0.1]", "[ff02::1]"),
        *("[64:ff9b::a00:1]", "[2002:a00:1::]", "[fec0::1]", "example.com@127.0.0.1", "１２７。０。０。１"),
    ],
)
def test_private_hosts_are_refused_in_every_spelling(host):
    with pytest.raises(Refused, match="--allow-host"):
        check(f"http://{host}/")


@pytest.mark.parametrize(
    "url",
    [
        *("file:///etc/passwd", "ftp://example.com", "example.com", "", "http://", "http://a.com:99999"),
        *(
            "http://a.com\r\nHost: b",
            "http://%31%32%37.0.0.1/",
            "http://a b/",
            "http://[::1",
            "http://1.2.3.4.5",
        ),
        *("http://127.0.0.1\\.example.com/", "http://a..com", "http://a.com/" + "x" * 9000),
    ],
    ids=lambda url: url[:40],
)
def test_other_schemes_and_broken_urls_are_refused(url):
    with pytest.raises(Refused):
        check(url)


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        (" HTTPS://Example.COM ", "https://example.com/"),
        (
            "http://example.com:8080/a b/é?q=x y&z=%20#part",
            "http://example.com:8080/a%20b/%C3%A9?q=x%20y&z=%20",
        ),
        ("https://bücher.example/", "https://xn--bcher-kva.example/"),
        ("http://127.0.0.1\\@example.com/", "http://127.0.0.1%5C@example.com/"),
        ("http://8.8.8.8/", "http://8.8.8.8/"),
        ("http://[2606:4700::1]/", "http://[2606:4700::1]/"),
    ],
)
def test_public_urls_pass_in_one_spelling(url, sent):
    assert check(url).url == sent


def test_allow_host_opens_only_what_it_names():
    hosts = ("10.0.0.1", "localhost:8080", "::1", "http://10.0.0.3:81/")
    for host in ("10.0.0.1:9", "LocalHost:8080", "[::1]:9", "10.0.0.3:81"):
        assert check(f"http://{host}", allow_hosts=hosts).port == int(host.rpartition(":")[2])
    for host in ("10.0.0.11", "localhost:8081", "localhost", "10.0.0.3"):
        with pytest.raises(Refused):
            check(f"http://{host}", allow_hosts=hosts)


def test_domain_lists_go_by_whole_labels():
    lists = {
        "allow_domains": ("example.com", "*.Example.org"),
        "block_domains": ("https://ads.example.com/",),
    }
    for host in ("example.com", "docs.example.com", "a.example.org", "bads.example.com"):
        assert check(f"https://{host}", **lists).host == host
    for host, setting in (
        ("badexample.com", "allow"),
        ("example.com.net", "allow"),
        ("x.ADS.example.com.", "block"),
    ):
        with pytest.raises(Refused, match=f"{setting}_domains"):
            check(f"https://{host}", **lists)


@given(st.ip_addresses(v=4) | st.ip_addresses(network="10.0.0.0/8"))
def test_an_address_is_judged_alike_in_each_of_its_forms(address: IPv4Address):
    for form in (address, int(address), hex(int(address)), f"[::ffff:{address}]", f"[64:ff9b::{address}]"):
        if is_public(str(address)):
            assert is_public(check(f"http://{form}/").host)
        else:
            with pytest.raises(Refused):
                check(f"http://{form}/")


@given(st.text("a1.:/@[]\\%#? é", max_size=20))
def test_a_url_that_passes_reads_the_same_again(rest):
    try:
        target = check(f"http://{rest}")
    except Refused:
        return
    assert check(target.url) == target
