"""One line in the log, and one count in the metrics, for each request."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from starlette.routing import compile_path
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from knowe_jax.runtime.progress import log
from knowe_jax.serve.access import Access
from knowe_jax.serve.metrics import OTHER, ServerMetrics

_LONGEST_TEXT = 200


@dataclass
class Recorder:
    """ASGI middleware. It lies outside the gate, so that it sees refused requests too.

    Attributes:
        routes: their templates, such as `/page/{name:path}`.
    """

    app: ASGIApp
    access: Access
    metrics: ServerMetrics
    routes: Sequence[str]

    def __post_init__(self) -> None:
        self._patterns = [compile_path(route)[:2] for route in self.routes]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = time.monotonic(), 500  # An exception is answered so, further out.

        async def noting_status(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
            await send(message)

        try:
            await self.app(scope, receive, noting_status)
        finally:
            self._record(scope, status, time.monotonic() - started)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        """The query, the headers and the body are left out, since they may hold secrets."""
        method, path = scope["method"], scope["path"]
        route = next((name for x, name in self._patterns if x.fullmatch(path)), OTHER)
        self.metrics.count(method, route, status, seconds)
        line = {
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "client": self._shown(scope["client"][0]) if scope.get("client") else None,
            "method": self._shown(method),
            "path": self._shown(path),
            "status": status,
            "seconds": round(seconds, 4),
        }
        log.info("%s", json.dumps(line))  # As ASCII, so no text can end the line or colour it.

    def _shown(self, text: str) -> str:
        token = self.access.token
        return (text.replace(token, "[token]") if token else text)[:_LONGEST_TEXT]
