"""The rules for addresses. Nothing here touches the network."""

import re
import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from yoke_py.errors import Refused
from yoke_py.guard.policy import Policy

MAX_URL = 8192
_PORTS = {"http": 80, "https": 443}
_GLOBAL_UNICAST, _NAT64 = ip_network("2000::/3"), ip_network("64:ff9b::/96")
# `is_global` lets these pass, on some versions of Python or on all. The last is Azure's host agent.
_NOT_PUBLIC = tuple(map(ip_network, ("192.0.0.0/24", "224.0.0.0/4", "2001::/23", "168.63.129.16/32")))
_AS_IS = "%/:?@!$&'()*+,;=[]"


class Target(NamedTuple):
    url: str
    """Put together again from the parts that were judged, so that no other parser can read another host."""
    host: str
    port: int


def check_url(url: str, policy: Policy) -> Target:
    """All that can be told without looking a name up. Raises Refused."""
    target = _parsed(url)
    check_domain(target.host, policy)
    if is_address(target.host):
        check_address(target.host, target, policy)
    elif _is_under(target.host, "localhost"):
        check_address("127.0.0.1", target, policy)
    return target


def check_domain(host: str, policy: Policy) -> None:
    if any(_is_under(host, domain) for domain in policy.block_domains):
        raise Refused(f"{host} is blocked (setting block_domains).")
    if policy.allow_domains and not any(_is_under(host, domain) for domain in policy.allow_domains):
        raise Refused(f"{host} is not among {', '.join(policy.allow_domains)} (setting allow_domains).")


def check_address(address: str, target: Target, policy: Policy) -> None:
    """`address` is one that the target's host stands for."""
    if not (is_public(address) or any(is_named(x, target.port, policy) for x in (target.host, address))):
        raise Refused(f"{target.host} is not a public address; --allow-host {target.host} allows it.")


def is_named(host: str, port: int, policy: Policy) -> bool:
    """Whether `--allow-host` has it, as HOST, as HOST:PORT or in a URL."""
    for entry in policy.allow_hosts:
        with suppress(ValueError):
            parts = urlsplit(entry if "://" in entry else f"//{_bracketed(entry)}")
            if _canonical(parts.hostname or "") == host and parts.port in (None, port):
                return True
    return False


def is_address(host: str) -> bool:
    return ":" in host or host.replace(".", "").isdigit()


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        carried = IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        if carried:
            return is_public(str(carried))
        if ip not in _GLOBAL_UNICAST:
            return False
    return ip.is_global and not any(ip in network for network in _NOT_PUBLIC)


def _parsed(url: str) -> Target:
    if len(url) > MAX_URL or not url.strip().isprintable():
        raise Refused(f"A URL is at most {MAX_URL} characters, none of them a control character.")
    try:
        parts = urlsplit(url.strip())
        if parts.scheme not in _PORTS:
            raise Refused("Only URLs that begin with http:// or https:// are allowed.")
        host, port = _canonical(parts.hostname or ""), parts.port
    except ValueError:
        raise Refused(f"{url} has no valid host and port.") from None
    user, at, _ = parts.netloc.rpartition("@")
    authority = f"{quote(user, safe='%:')}{at}{_bracketed(host)}{'' if port is None else f':{port}'}"
    rest = quote(f"{parts.path or '/'}{'?' * bool(parts.query)}{parts.query}", safe=_AS_IS)
    return Target(f"{parts.scheme}://{authority}{rest}", host, _PORTS[parts.scheme] if port is None else port)


def _canonical(host: str) -> str:
    """One spelling for each host: `2130706433` and `0x7f.1` are 127.0.0.1. Raises ValueError."""
    if ":" in host:
        return str(IPv6Address(host.partition("%")[0]))
    host = host.encode("idna").decode().lower().removesuffix(".")
    if not re.fullmatch(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*", host):
        raise ValueError(host)
    if not re.fullmatch(r"\d+|0x[0-9a-f]*", host.rpartition(".")[2]):
        return host
    try:
        return socket.inet_ntoa(socket.inet_aton(host))
    except OSError:
        raise ValueError(host) from None


def _bracketed(host: str) -> str:
    return f"[{host}]" if host.count(":") > 1 and not host.startswith("[") else host


def _is_under(host: str, domain: str) -> bool:
    with suppress(ValueError):
        domain = _canonical((urlsplit(domain).hostname or domain).lstrip("*."))
    return host == domain or host.endswith(f".{domain}")
