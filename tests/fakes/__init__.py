"""A fake provider that speaks all five protocols over real HTTP and rejects what real servers reject."""

from tests.fakes.received import PROTOCOLS, Received
from tests.fakes.script import Call, Raw, Reply
from tests.fakes.server import FakeProvider

APIS = tuple(PROTOCOLS)

__all__ = ["APIS", "Call", "FakeProvider", "Raw", "Received", "Reply"]
