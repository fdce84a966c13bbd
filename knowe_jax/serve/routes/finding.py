"""The routes that show where: objects, and the evidence for an answer."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypeVar

from fastapi import APIRouter, File, Request, UploadFile

from knowe_jax.classifier.answers.pictures.pages import evidence_url
from knowe_jax.classifier.inputs import gather
from knowe_jax.errors import UnreadablePhoto, all_readable
from knowe_jax.serve.live import LiveModel
from knowe_jax.serve.refusal import Refusal
from knowe_jax.serve.routes import schemas
from knowe_jax.serve.routes.uploads import Upload, Uploads

Row = TypeVar("Row")

_SIDE = 512


def finding_routes(live: LiveModel, uploads: Uploads) -> APIRouter:
    routes = APIRouter()
    finder = ThreadPoolExecutor(1)  # Requests take turns, a photo at a time.

    async def in_turn(
        look: Callable[[int, Upload], list[Row]], files: list[UploadFile], request: Request
    ) -> list[Row]:
        rows: list[Row] = []
        with uploads.photos.taking(len(files)):
            for row, picture in enumerate(uploads.pictures(files)):
                if await request.is_disconnected():
                    raise Refusal(499, "The client has left.")
                rows += await asyncio.wrap_future(finder.submit(look, row, picture))
        return rows

    @routes.post("/find")
    async def find(
        search: Annotated[schemas.Search, File()], request: Request
    ) -> list[schemas.FoundObject | schemas.UnreadableRow]:
        """Locate and name the objects of each photo. There is a row for each."""
        model = (await live.current()).model
        options = {name: value for name, value in search if name != "files"}

        def look(row: int, picture: Upload) -> list[schemas.FoundObject | schemas.UnreadableRow]:
            name = picture.name
            try:
                (photo,) = all_readable(model.find_each(picture, **options))
            except UnreadablePhoto as error:
                return [schemas.UnreadableRow(row=row, path=name, error=error.cause)]
            own = {"row": row, "path": name, "size": photo.size}
            return [schemas.FoundObject.model_validate(vars(x) | own) for x in photo.objects]

        return await in_turn(look, search.files, request)

    @routes.post("/explain")
    async def explain(
        query: Annotated[schemas.Query, File()], request: Request
    ) -> list[schemas.Explained | schemas.Unreadable]:
        """Answer each photo, and show what in it speaks for that against the runner-up."""
        model = (await live.current()).model
        options = {name: value for name, value in query if name != "files"}

        def look(_: int, picture: Upload) -> list[schemas.Explained | schemas.Unreadable]:
            try:
                (why,) = model.explain(picture, **options)
            except UnreadablePhoto as error:
                return [schemas.Unreadable(path=picture.name, error=error.cause)]
            shown = evidence_url(gather(picture)[0], model._state.scale, why.evidence, _SIDE)
            own = {"path": picture.name, "rival": why.rival, "margin": why.margin, "picture": shown}
            return [schemas.Explained.model_validate(vars(why.prediction) | own)]

        return await in_turn(look, query.files, request)

    return routes
