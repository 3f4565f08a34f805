"""Who may ask: anyone on this machine, or anyone with the token."""

import os
import secrets
import socket
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from docsieve.errors import DocsieveError

_OPEN_PATH = "/health"  # For probes, which carry no token.


def token_from_environment() -> str | None:
    return os.environ.get("DOCSIEVE_TOKEN", "").strip() or None


def listen(host: str, port: int, token: str | None) -> socket.socket:
    """The listening socket. The rule applies to the address that `host` resolves to, and before anything is bound."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not token and not ip_address(address[0]).is_loopback:
            raise DocsieveError(
                f"Other machines can reach --host {host}, so it needs a token. Set DOCSIEVE_TOKEN to a long secret, "
                "such as the output of `openssl rand -hex 32`, or leave --host out."
            )
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise DocsieveError(f"Cannot listen on {host!r}, port {port}: {error}. Check --host and --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or a body waits 40 ms behind its headers.
    return listener


class AccessControl:
    """ASGI middleware, so that a stranger is refused before the body is read."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = scope["type"] == "http" and scope["path"] != _OPEN_PATH
        refusal = self._refusal(Headers(scope=scope)) if guarded else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        if self._token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            expected = os.fsencode(self._token)
            if scheme.lower() != "bearer" or not secrets.compare_digest(given.strip().encode("latin-1"), expected):
                message = "Send the server's DOCSIEVE_TOKEN in the header `Authorization: Bearer TOKEN`."
                return JSONResponse({"error": message}, 401, {"WWW-Authenticate": "Bearer"})
        elif not _names_loopback(headers.get("host", "")):  # A web page can point its own name at loopback.
            message = "Without DOCSIEVE_TOKEN, the server answers only to localhost. To use another name, set a token."
            return JSONResponse({"error": message}, 403)
        return None


def _names_loopback(host_header: str) -> bool:
    with suppress(ValueError):
        name = urlsplit(f"//{host_header}").hostname or ""
        return name == "localhost" or ip_address(name).is_loopback
    return False
