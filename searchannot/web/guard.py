"""Decide who may ask: only the page itself and other programs, never another site in the same browser."""

import ipaddress
import re
import secrets
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::(\d{1,5}))?")
_PAGES = ("/", "/docs")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def cookie_name(request: Request) -> str:
    """Return a cookie name that holds the port, since browsers share cookies between all of a host's servers."""
    host = _HOST.fullmatch(request.headers.get("host", "").lower())
    return f"searchannot-{host[3] if host and host[3] else 80}"


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    token: str | None
    most_bytes: int

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            self._check_size(received := received + len(message.get("body", b"")))
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            self._check_site(request := Request(scope))
            self._check_token(request)
            self._check_size(int(request.headers.get("content-length", 0)))
        except HTTPException as refusal:
            response = JSONResponse({"error": refusal.detail}, refusal.status_code, refusal.headers)
            return await response(scope, receive, with_headers)
        return await self.app(scope, counted, with_headers)

    def _check_site(self, request: Request) -> None:
        headers, authority = request.headers, request.headers.get("host", "").lower()
        # Another site can point a name of its own at this machine. It would still not have the token.
        if not (host := _HOST.fullmatch(authority)) or not (self.token or is_loopback(host[1] or host[2])):
            raise HTTPException(403, "Without a token, this server answers only to localhost and its addresses.")
        # Browsers send no Origin for pictures and links. A link from elsewhere may open a page, which holds no data.
        is_link = request.method == "GET" and request.scope["path"] in _PAGES
        from_elsewhere = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not is_link
        if from_elsewhere or headers.get("origin") not in (None, f"http://{authority}", f"https://{authority}"):
            raise HTTPException(403, "Requests from other sites are refused.")

    def _check_token(self, request: Request) -> None:
        path = request.scope["path"]
        if not self.token or path in (*_PAGES, "/health") or path.startswith("/static/"):
            return
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        given = bearer if scheme.lower() == "bearer" else request.cookies.get(cookie_name(request), "")
        if not secrets.compare_digest(given.encode(), self.token.encode()):
            advice = "The token is missing or wrong. Send it as `Authorization: Bearer TOKEN`."
            raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})

    def _check_size(self, size: int) -> None:
        if size > self.most_bytes:
            raise HTTPException(413, f"That is over the limit of {self.most_bytes >> 20} MB; --upload-limit sets it.")
