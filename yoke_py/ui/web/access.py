"""Who may talk to the server: a holder of the token, at a loopback name, from the page itself."""

import re
from secrets import compare_digest

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY = 16 * 2**20
# Any port, so that a tunnel may use another. What a rebound DNS name cannot forge is the name.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def guarded(app: ASGIApp, token: str, policy: str) -> ASGIApp:
    headers = _HEADERS | {"Content-Security-Policy": f"{policy}; frame-ancestors 'none'"}

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
            await send(message)

        refusal = _refusal(Request(scope), token)
        await (PlainTextResponse(*refusal) if refusal else app)(scope, receive, send_with_headers)

    return serve


def _refusal(request: Request, token: str) -> tuple[str, int] | None:
    headers = request.headers
    if not _LOOPBACK.fullmatch(host := headers.get("host", "")):
        return "This server answers only as 127.0.0.1 or localhost.", 403
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return "This server answers only its own page.", 403
    # No cookie: a browser would hand it to every other server on this machine, whatever its port.
    given = headers.get("authorization", "").removeprefix("Bearer ")
    if request.scope["path"] == "/":
        given = request.query_params.get("token", given)
    if not compare_digest(given.encode(), token.encode()):
        return "The token is wrong or missing. Open the address that yoker serve printed.", 401
    if "transfer-encoding" in headers:
        return "Send a Content-Length.", 411
    if int(headers.get("content-length", 0)) > MAX_BODY:
        return f"The request is over {MAX_BODY >> 20} MiB.", 413
    return None
