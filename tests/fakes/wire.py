"""Framing, ids and signatures that the protocols share."""

import base64
import hashlib
import json

from tests.fakes.script import Raw


def encode(value):
    """UTF-8 as servers send it, except that half a surrogate pair can only travel as an escape."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def sse(value, name=None, newline=b"\n"):
    head = b"event: " + name.encode() + newline if name else b""
    return head + b"data: " + encode(value) + newline * 2


def typed_sse(kind, **fields):
    return sse({"type": kind, **fields}, kind)


def json_response(value, status):
    return Raw(encode(value), status)


def http_chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def fresh_id(request, label, length=24):
    """The same request gets the same ids, and a longer history gets new ones."""
    return hashlib.sha256(request.raw + str(label).encode()).hexdigest()[:length]


def sign(*facts):
    """Stateless, so that one fake provider accepts what another issued."""
    return base64.b64encode(hashlib.sha384(json.dumps(facts, sort_keys=True).encode()).digest()).decode()


def bearer(request):
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    return key if scheme == "Bearer" else None


def text_of(content):
    """The text in a string or in a list of blocks."""
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if "text" in block)
    return content or ""
