"""Access control. The same rules hold for HTTP and the WebSocket."""

import hmac
import ipaddress
import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crossemo.core.errors import CrossemoError
from crossemo.core.parameters import format_argument, format_parameter

_COOKIE_NAME = "crossemo_token"
_HOST_PATTERN = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; media-src 'self' blob:; img-src data:; "
    "frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class AccessPolicy:
    """The names that the server answers to, and the token that it asks for."""

    host_names: frozenset[str] = frozenset({"localhost", "127.0.0.1", "::1"})
    token: str | None = None
    #: A server on every interface does not know its own addresses. Only names can be rebound.
    allows_any_address: bool = False

    @classmethod
    def for_host(cls, host: str, token: str | None, host_names: Sequence[str] = ()) -> AccessPolicy:
        """Return the policy of a server.

        Args:
            host: The address that the server listens on.
            token: The secret that every request must carry, or None.
            host_names: Additional accepted values of the Host header.

        Raises:
            CrossemoError: If `token` is malformed, or is missing although the server is
                reachable from other machines.
        """
        address = _parse_address(host)
        is_loopback = host == "localhost" or (address is not None and address.is_loopback)
        if not token and (host_names or not is_loopback):
            cause = format_argument("host", host)
            if is_loopback:
                cause = format_argument("allow_hosts", ", ".join(host_names))
            raise CrossemoError(
                f"With {cause}, other machines could reach this server, so it needs "
                f"{format_parameter('token')}. The command line also reads CROSSEMO_TOKEN."
            )
        if token and not re.fullmatch(r"[\w.~-]{12,}", token, re.ASCII):
            raise CrossemoError(
                f"{format_parameter('token')} must be at least 12 letters, digits, dots or dashes, "
                f"got {len(token)} characters (not shown)."
            )
        extra_names = {host, *host_names, *([] if is_loopback else [socket.gethostname()])}
        is_unspecified = address is not None and address.is_unspecified
        return cls(
            cls.host_names | {name.lower() for name in extra_names}, token or None, is_unspecified
        )

    def check_request(self, connection: HTTPConnection) -> Response | None:
        """Return an error or redirect response for `connection`, or None if it may proceed."""
        headers = connection.headers
        host = headers.get("host", "").lower()
        match = _HOST_PATTERN.fullmatch(host)
        name = (match[1] or match[2]) if match else ""
        if name not in self.host_names and not (self.allows_any_address and _parse_address(name)):
            return _make_error_response(
                403, f"Unknown Host header. {format_parameter('allow_hosts')} adds a name."
            )
        if headers.get("origin", f"http://{host}").lower() not in (
            f"http://{host}",
            f"https://{host}",
        ):
            return _make_error_response(403, "Requests from other sites are refused.")
        if not self.token:
            return None
        query_token = connection.query_params.get("token")
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        candidate_tokens = [query_token or "", bearer, connection.cookies.get(_COOKIE_NAME, "")]
        if not any(
            hmac.compare_digest(candidate.encode(), self.token.encode())
            for candidate in candidate_tokens
        ):
            return _make_error_response(
                401, "Send the token as 'Authorization: Bearer TOKEN', or as ?token=."
            )
        if query_token and connection.scope["path"] == "/":
            # The page moves the token from its address, and so from the history, into a cookie.
            redirect = RedirectResponse("/", 303)
            redirect.set_cookie(_COOKIE_NAME, self.token, httponly=True, samesite="lax")
            return redirect
        return None


class AccessMiddleware:
    """Applies `AccessPolicy`, and adds the headers that keep other sites from using the page."""

    def __init__(self, app: ASGIApp, access: AccessPolicy) -> None:
        self.app, self.access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        rejection = self.access.check_request(HTTPConnection(scope))
        if rejection and scope["type"] == "websocket":
            return await send({"type": "websocket.close", "code": 1008})

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        await (rejection or self.app)(scope, receive, send_with_headers)


def _make_error_response(status: int, reason: str) -> Response:
    return JSONResponse({"detail": reason}, status)


def _parse_address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None
