"""The routes, the page and the gate, put together."""

from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.routing import Route

from knowe_jax import __version__
from knowe_jax.errors import KnoweError, first_few
from knowe_jax.serve.access import Access
from knowe_jax.serve.arrivals import Arrival
from knowe_jax.serve.gate import SEND_A_FORM, Gatekeeper
from knowe_jax.serve.limits import Limits
from knowe_jax.serve.live import LiveModel
from knowe_jax.serve.metrics import ServerMetrics
from knowe_jax.serve.recording import Recorder
from knowe_jax.serve.refusal import Refusal
from knowe_jax.serve.routes import schemas
from knowe_jax.serve.routes.asking import asking_routes, status_routes
from knowe_jax.serve.routes.changing import changing_routes
from knowe_jax.serve.routes.counting import counting_routes
from knowe_jax.serve.routes.finding import finding_routes
from knowe_jax.serve.routes.photos import photo_routes
from knowe_jax.serve.routes.uploads import Uploads

_PAGE = Path(__file__).parent / "page"
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_TYPES[".svg"] = "image/svg+xml"
_LONGEST_FIELD = 100


def make_app(live: LiveModel, access: Access, limits: Limits | None = None) -> FastAPI:
    limits = limits or Limits()
    uploads, requests = Uploads(limits), list[Arrival]()
    refused = {"model": schemas.Error, "description": "A refusal"}
    app = FastAPI(
        title="knowe",
        summary="Label photos, and teach new classes from a few.",
        version=__version__,
        docs_url=None,  # Both viewers load their code from the internet.
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": refused, "5XX": refused},
        generate_unique_id_function=lambda route: route.name,
    )
    # This only describes the token. The gate checks it, before a body is read.
    token = [Depends(HTTPBearer(auto_error=False))] if access.token else []
    metrics = ServerMetrics(live, requests, uploads.photos)
    guarded = (
        asking_routes(live, uploads, access, limits),
        finding_routes(live, uploads),
        photo_routes(live, uploads),
        counting_routes(live, uploads),
        changing_routes(live, uploads),
        metrics.routes(),
    )
    for router in guarded:
        app.include_router(router, dependencies=token)
    app.include_router(status := status_routes(live, uploads, requests))
    app.include_router(page := _page_routes(), include_in_schema=False)
    for kind in (HTTPException, RequestValidationError, KnoweError, Exception):
        app.add_exception_handler(kind, _answer_error)
    app.add_middleware(Gatekeeper, access=access, limits=limits, requests=requests)
    routers = app.router, *guarded, status, page
    paths = {x.path for router in routers for x in router.routes if isinstance(x, Route)}
    app.add_middleware(Recorder, access=access, metrics=metrics, routes=sorted(paths))
    return app


def _page_routes() -> APIRouter:
    routes = APIRouter()
    # Read once, so that no request's text ever reaches the file system.
    files = {
        x.relative_to(_PAGE).as_posix(): (x.read_bytes(), _TYPES[x.suffix])
        for x in _PAGE.rglob("*")
        if x.suffix in _TYPES
    }

    @routes.get("/")
    async def page() -> Response:
        return await part("index.html")

    @routes.get("/page/{name:path}")
    async def part(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        return Response(files[name][0], media_type=files[name][1])

    return routes


async def _answer_error(_: Request, error: Exception) -> Response:
    match error:
        case Refusal():
            refusal = error
        case KnoweError():
            refusal = Refusal.of(error)
        case RequestValidationError() if _lacks_photos(error):
            refusal = Refusal(422, SEND_A_FORM)
        case RequestValidationError():
            faults = (f"{_field(x['loc'])}: {x['msg']}" for x in error.errors())
            refusal = Refusal(422, f"{first_few(faults)}. /openapi.json describes the request.")
        case HTTPException():
            cause = error.detail.rstrip(".")
            refusal = Refusal(error.status_code, f"{cause}. /openapi.json describes the routes.")
            refusal.headers = error.headers
        case _:
            refusal = Refusal(500, "The server failed. Its standard error has the cause.")
    return refusal.response()


def _lacks_photos(error: RequestValidationError) -> bool:
    """Whether they are missing, or came as a field of another name or as a long text."""
    return any(
        _field(x["loc"]) == "files"
        or len(_field(x["loc"])) > _LONGEST_FIELD
        or isinstance(x.get("input"), UploadFile)
        for x in error.errors()
    )


def _field(place: tuple[str | int, ...]) -> str:
    return next((x for x in place[1:] if isinstance(x, str)), "The body")
