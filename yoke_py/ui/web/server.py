"""The listener, on loopback alone."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from secrets import token_urlsafe

import uvicorn

from yoke_py.agent.runner import Runner
from yoke_py.errors import UsageError
from yoke_py.ui.web.routes import Site


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """They stay with the command. uvicorn would wait for a turn to end instead of stopping it."""
        yield


async def serve(runner: Runner, port: int, announce: Callable[[str], None]) -> None:
    """Until cancelled. `announce` gets the address, with its token, once that takes connections."""
    site, token = Site(runner), token_urlsafe(24)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise UsageError(f"cannot listen on port {port}: {reason}; choose another with --port") from None
    # No access log: it would hold the token.
    config = uvicorn.Config(
        site.app(token),
        http="h11",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
    )
    with listener:
        host, port = listener.getsockname()
        announce(f"http://{host}:{port}/?token={token}")
        try:
            await _Server(config).serve([listener])
        finally:
            await site.close()
