"""Access control and HTTP security headers."""

import re
import secrets
from dataclasses import dataclass
from ipaddress import ip_address

from flask import Response, abort, request

from anchored_nmt.errors import AnchoredError
from anchored_nmt.serving.parameters import get_parameters

_TOKEN = re.compile(r"[\w.~+/-]{16,}=*", re.ASCII)  # What a bearer token may hold, by RFC 6750.
# These return no user data, and LibreTranslate's clients request the languages without an API key.
_PUBLIC_ENDPOINTS = "static", "page.index", "libretranslate.languages"
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Access:
    allowed_hosts: frozenset[str]  # Valid Host headers when there is no token.
    token: str | None = None

    @classmethod
    def from_address(cls, host: str, address: str, token: str | None) -> "Access":
        """`host` is the requested listening host, and `address` is the IP address that it resolved to."""
        if token and not _TOKEN.fullmatch(token):
            raise AnchoredError("--token: give at least 16 letters, digits or hyphens, or leave it out")
        if not token and not ip_address(address).is_loopback:
            token = secrets.token_urlsafe(24)
        return cls(frozenset(["localhost", "127.0.0.1", "::1", host.lower(), address]), token or None)

    def check_request(self) -> None:
        # DNS rebinding: any site can point its own name at 127.0.0.1 and become same-origin. It cannot know a token.
        if not self.token and re.sub(r":\d+$", "", request.host).strip("[]").lower() not in self.allowed_hosts:
            abort(403, "This server answers only to its own address, such as localhost")
        if request.method not in ("GET", "HEAD") and _is_cross_site():
            abort(403, "Requests from other sites are refused")
        needs_token = self.token and request.endpoint not in _PUBLIC_ENDPOINTS
        if needs_token and not secrets.compare_digest(
            _get_request_token().encode(errors="replace"), f"{self.token}".encode()
        ):
            abort(403, "Invalid API key")


def add_security_headers(response: Response) -> Response:
    response.headers.update(_SECURITY_HEADERS)
    return response


def _is_cross_site() -> bool:
    """Use the Sec-Fetch-Site and Origin headers, which a page cannot set. Non-browser clients send neither."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    return request.origin is not None and request.origin.partition("://")[2].lower() != request.host.lower()


def _get_request_token() -> str:
    return (request.authorization and request.authorization.token) or str(get_parameters().get("api_key", ""))
