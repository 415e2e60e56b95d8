"""Restricts the app to its own page on the loopback address, and its data to whoever has the token."""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

API_PREFIX = "/api/"

# Any port is accepted, because an SSH tunnel may change it. A rebound DNS name is not.
_LOOPBACK_HOST_PATTERN = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]+)?")
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self' 'unsafe-inline'; img-src data:; "
    "font-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_SECURITY_HEADERS = {
    "Content-Security-Policy": _CONTENT_SECURITY_POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class AccessMiddleware:
    """The token travels in a header, since a browser would send a cookie to every port of the loopback address."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._authorization = f"Bearer {token}".encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_security_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        app = self._build_refusal(Headers(scope=scope), scope["path"]) or self._app
        await app(scope, receive, send_with_security_headers)

    def _build_refusal(self, headers: Headers, path: str) -> JSONResponse | None:
        host = headers.get("host", "")
        if not _LOOPBACK_HOST_PATTERN.fullmatch(host):
            return JSONResponse({"error": "The Host header must be 127.0.0.1 or localhost."}, 403)
        if headers.get("origin") not in (None, f"http://{host}"):
            return JSONResponse({"error": "Requests from another origin are refused."}, 403)
        authorization = headers.get("authorization", "").encode()
        if path.startswith(API_PREFIX) and not secrets.compare_digest(authorization, self._authorization):
            return JSONResponse({"error": "Open the link that `grader review` printed."}, 401)
        return None
