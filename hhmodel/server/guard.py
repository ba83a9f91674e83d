"""Who may talk to the server. This runs before any upload is read."""

import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hhmodel.server.settings import MEGABYTE, is_loopback

_OPEN_ROUTES = ("/api/health", "/api/example")
_RESPONSE_HEADERS = {
    # Only the server's own scripts run, and they reach nothing else. Mol* compiles expressions as it loads.
    "Content-Security-Policy": "default-src 'self'; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; connect-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, upload_mb: int) -> None:
        self.app = RequestBodyLimitMiddleware(app, upload_mb * MEGABYTE)  # for bodies that do not state their length
        self.token = token
        self.upload_mb = upload_mb

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        is_api = scope["path"].startswith("/api/")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = {"Cache-Control": "no-store" if is_api else "no-cache"}
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS | caching)
            await send(message)

        refusal = self._refusal(Headers(scope=scope), private=is_api and scope["path"] not in _OPEN_ROUTES)
        await (refusal or self.app)(scope, receive, send_with_headers)

    def _refusal(self, headers: Headers, private: bool) -> Response | None:
        # A site can point its own name at 127.0.0.1, and its pages then count as ours in the browser.
        if self.token is None and not is_loopback(_host_name(headers.get("host", ""))):
            return JSONResponse({"detail": "without a token, this server answers only as localhost"}, 403)
        if private and _from_another_site(headers):
            return JSONResponse({"detail": "other sites' pages may not use this server"}, 403)
        if private and self.token is not None:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secrets.compare_digest(given.strip().encode(), self.token.encode()):
                detail = "this server needs its token, in the header `Authorization: Bearer TOKEN`"
                return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > self.upload_mb * MEGABYTE:
            return JSONResponse({"detail": f"the upload is beyond the limit of {self.upload_mb} MB; gzip it"}, 413)
        return None


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _from_another_site(headers: Headers) -> bool:
    """Browsers set both headers themselves, and programs send neither."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")
