from hypothesis import given, settings
from hypothesis import strategies as st

from yoke_py.providers.events import Framer

ORDINARY = [b'data: {"a":"%b"}\n\n' % (b"x" * 9000), b'event: a.b\ndata: {"data: {":1}\n\n']
ODD = [b"\n", b": ping\n\n", b"data: [DONE]\n\n", b"event: error\n", b"data: {\n", b"{\n", b"}\n", b"data"]


def framed(chunks):
    framer = Framer()
    return [payload for chunk in chunks for payload in framer.feed(chunk)] + framer.end()


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(ORDINARY * 12 + ODD), min_size=4, max_size=14),
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
    st.integers(0, 9100),
)
def test_large_chunks_give_the_events_that_small_ones_do(parts, line_end, cut):
    body = b"".join(parts).replace(b"\n", line_end)
    small = [body[at : at + 1000] for at in range(0, len(body), 1000)]
    assert framed([body[:cut], body[cut:]]) == framed(small)
