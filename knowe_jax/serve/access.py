"""Who may ask the server, and who may change its model."""

import hmac
import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from knowe_jax.errors import InputError
from knowe_jax.serve.refusal import Refusal

NEW_TOKEN = "export KNOWE_TOKEN=$(python3 -c 'import secrets; print(secrets.token_urlsafe())')"

_CHANGES = (
    "/teach",
    "/teach-boxes",
    "/move",
    "/forget",
    "/forget-photos",
    "/undo",
    "/redo",
    "/cancel",
)
_HOST = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[^:]+))(?::\d+)?")


@dataclass(frozen=True)
class Access:
    """With an empty `token`, whoever is on this machine is let in."""

    token: str = field(default="", repr=False)
    read_only: bool = False

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[!-~]*", self.token):
            raise InputError(
                f"KNOWE_TOKEN must be ASCII without spaces, to fit a header. Try: {NEW_TOKEN}"
            )

    def check(self, path: str, headers: Mapping[str, str]) -> None:
        """Raise a `Refusal` for a request that is not allowed."""
        host = headers.get("host", "").lower()
        # Any site can point a name of its own at 127.0.0.1, but it cannot know a token.
        if not self.token and not _names_loopback(host):
            raise Refusal(
                403,
                f"This server does not answer to the name {host!r}. Use localhost, or start it "
                "with a token in KNOWE_TOKEN.",
            )
        if not _is_page(path):  # It must load, to say what is wrong.
            self._check_origin(host, headers)
        if self.token and not _is_public(path) and not self._is_token(headers):
            raise Refusal(401, "Send the server's KNOWE_TOKEN as `Authorization: Bearer TOKEN`.")
        if self.read_only and path in _CHANGES:
            raise Refusal(403, "The model is read-only here. Serve it without --read-only.")

    def _check_origin(self, host: str, headers: Mapping[str, str]) -> None:
        origin = headers.get("origin", f"http://{host}").lower().partition("://")[2]
        if origin == host:
            return
        if re.sub(r":\d+$", "", origin) != host:
            raise Refusal(
                403,
                "Another site's page may not use this server. Open its own page. A proxy must "
                "pass on the Host header (in nginx, `proxy_set_header Host $http_host`).",
            )
        # A proxy has dropped the port, so this may be another port's page. That could not know a
        # token, and a browser would tell on it.
        if not self.token and headers.get("sec-fetch-site") != "same-origin":
            raise Refusal(
                403,
                "The Host header lacks the page's port. Have the proxy pass it on whole (in "
                "nginx, `proxy_set_header Host $http_host`).",
            )

    def _is_token(self, headers: Mapping[str, str]) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_right = hmac.compare_digest(given.strip().encode(), self.token.encode())
        return is_right and scheme.lower() == "bearer"


def is_loopback(host: str) -> bool:
    """Whether a name or an address surely means this machine alone. No name is looked up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _names_loopback(header: str) -> bool:
    parts = _HOST.fullmatch(header)
    return parts is not None and is_loopback(parts["v6"] or parts["name"])


def _is_page(path: str) -> bool:
    return path == "/" or path.startswith("/page/")


def _is_public(path: str) -> bool:
    """These tell nothing of the classes, and the page must load before it can ask for a token."""
    return _is_page(path) or path in ("/health", "/openapi.json")
