"""What every request passes before its body is read."""

from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from knowe_jax.serve.access import Access
from knowe_jax.serve.arrivals import Arrival
from knowe_jax.serve.limits import Budget, Limits
from knowe_jax.serve.refusal import Refusal

SEND_A_FORM = "Send the photos as `files` in a multipart form, as `curl -F files=@photo.jpg` does."

_UPLOADS = {"/predict", "/explain", "/find", "/look", "/discover", "/count", "/stills"}
_UPLOADS |= {"/photos", "/preview", "/labels", "/teach", "/teach-boxes", "/forget-photos"}
_POLICY = b"default-src 'self'; img-src 'self' blob:; media-src blob:; "
_POLICY += b"frame-ancestors 'none'; base-uri 'none'"
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


@dataclass
class Gatekeeper:
    """ASGI middleware that applies `access` and `limits`.

    Attributes:
        requests: those that are under way, the oldest first.
    """

    app: ASGIApp
    access: Access
    limits: Limits
    requests: list[Arrival]
    _held: Budget = field(init=False)

    def __post_init__(self) -> None:
        self._held = Budget(self.limits.open_bytes, "uploads")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        try:
            self.access.check(scope["path"], Headers(scope=scope))
            if scope["method"] != "POST":
                return await self.app(scope, receive, send_with_headers)
            if scope["query_string"]:
                raise Refusal(400, "Options go in the request's body, not in its address.")
            await self._with_bounded_body(scope, receive, send_with_headers)
        except Refusal as refusal:
            await refusal.response()(scope, receive, send_with_headers)

    async def _with_bounded_body(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, limits = Headers(scope=scope), self.limits
        kind, size = headers.get("content-type", "").lower(), int(headers.get("content-length", 0))
        takes_photos, is_form = scope["path"] in _UPLOADS, kind.startswith("multipart/")
        # A lesson by name has no files, so clients encode its fields as in an address.
        is_by_name = scope["path"] == "/teach" and "urlencoded" in kind
        if (
            takes_photos
            and (kind or size)
            and not is_form
            and not (is_by_name and size <= limits.json_bytes)
        ):
            raise Refusal(415, SEND_A_FORM)
        if size and kind and not takes_photos and "json" not in kind:
            raise Refusal(415, "Send JSON, with the header `Content-Type: application/json`.")
        # Other bodies are read into memory whole.
        most = limits.request_bytes if takes_photos and is_form else limits.json_bytes
        arrival = Arrival(receive, most, limits, self._held)
        arrival.check_size(size)
        self._admit(arrival)
        try:
            await self.app(scope, arrival.receive, send)
        finally:
            arrival.release()
            if arrival in self.requests:
                self.requests.remove(arrival)

    def _admit(self, arrival: Arrival) -> None:
        """When every place is taken, the oldest slow upload loses its own."""
        if len(self.requests) >= self.limits.open_requests:
            if not (slow := next((x for x in self.requests if x.give_way()), None)):
                raise Refusal.busy("requests")
            self.requests.remove(slow)
        self.requests.append(arrival)
