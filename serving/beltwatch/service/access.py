"""Who may use an HTTP service."""

import hashlib
import hmac
import ipaddress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

SHORTEST_TOKEN = 16
INSTALL_PATH = "/releases"
_OPEN_PATHS = ("/livez", "/readyz", "/login", "/console/")  # these tell nothing of the site


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def is_same(given: str | None, secret: str | None) -> bool:
    return bool(given and secret and hmac.compare_digest(given.encode(), secret.encode()))


class Cookie(NamedTuple):
    name: str
    value: str


def cookie_for(request: Request, token: str) -> Cookie:
    """Browsers share cookies among a host's ports, so each site's has a name of its own."""
    address = request.headers.get("host", "")
    digest = hmac.new(token.encode(), address.encode(), hashlib.sha256).hexdigest()
    return Cookie(f"beltwatch-{digest[:12]}", digest[12:])


class Guard:
    """ASGI middleware. Without a token, only programs on this machine get in."""

    def __init__(
        self,
        app: ASGIApp,
        token: str | None,
        install_token: str | None = None,
        login_page: Path | None = None,
    ) -> None:
        self.login_page = login_page
        self.app, self.token, self.install_token = app, token, install_token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        if scope["type"] == "http" and (refusal := self._refusal(Request(scope))):
            answer = JSONResponse({"error": refusal[1]}, refusal[0])
            if self.login_page and (scope["path"], refusal[0]) == ("/", 401):
                answer = FileResponse(self.login_page, 401)
        await answer(scope, receive, send)

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers, path = request.headers, request.scope["path"]
        host, origin = headers.get("host", ""), headers.get("origin")
        is_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if (origin and origin.partition("://")[2] != host) or (is_foreign and not is_link):
            return 403, "A web page from elsewhere may not use this service."
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        if path.startswith(INSTALL_PATH):
            if is_same(bearer, self.install_token):
                return None
            return 401, "This needs the site file's http.install_token, as a Bearer token."
        if path.startswith(_OPEN_PATHS):
            return None
        if self.token:
            cookie = cookie_for(request, self.token)
            has_cookie = is_same(request.cookies.get(cookie.name), cookie.value)
            if has_cookie or is_same(bearer, self.token):
                return None
            return 401, "This needs the token: send `Authorization: Bearer TOKEN`."
        # Another site's name can be pointed at 127.0.0.1, so the Host header counts too.
        if is_loopback(request.client and request.client.host) and _names_loopback(host):
            return None
        return 403, "No token is set, so only this machine may connect, as localhost or 127.0.0.1."


def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname)
    except ValueError:
        return False
