"""What the server tells Prometheus."""

from collections.abc import Sized

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector
from prometheus_client.exposition import generate_latest

from knowe_jax import __version__
from knowe_jax.serve.limits import Budget
from knowe_jax.serve.live import LiveModel

OTHER = "other"  # For what a client made up, or it could add labels without end.

_METHODS = ("GET", "POST")
_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)  # A large lesson takes minutes.
_FORMAT = "text/plain; version=0.0.4"


class ServerMetrics:
    """Each server has its own registry, which leaves out what other libraries have registered."""

    def __init__(self, live: LiveModel, requests: Sized, photos: Budget) -> None:
        self._live, self._registry = live, (registry := CollectorRegistry())
        self._requests = Counter(
            "knowe_requests", "Finished requests", ["method", "route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "knowe_request_seconds",
            "From a request's headers to the end of its answer",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        for name, meaning, read in (
            ("open_requests", "POST requests under way", lambda: len(requests)),
            ("open_photos", "Photos in the requests under way", lambda: photos.used),
            ("model_classes", "Classes, with parents", lambda: len(live.served.model.photo_counts)),
            ("model_stale", "1 if the stored model cannot be opened", lambda: bool(live.problem)),
        ):
            Gauge(f"knowe_{name}", meaning, registry=registry).set_function(read)
        Info("knowe", "The server's release", registry=registry).info({"version": __version__})
        ProcessCollector(registry=registry)

    def count(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method if method in _METHODS else OTHER, route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def routes(self) -> APIRouter:
        routes = APIRouter()

        @routes.get("/metrics", response_class=PlainTextResponse)
        async def metrics() -> Response:
            """Give the server's counts and times, in Prometheus's text format."""
            await self._live.current()
            return Response(generate_latest(self._registry), media_type=_FORMAT)

        return routes
