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
        look: Callable[[int, Upload], Row], files: list[UploadFile], request: Request
    ) -> list[Row]:
        rows: list[Row] = []
        with uploads.photos.taking(len(files)):
            for row, picture in enumerate(uploads.pictures(files)):
                if await request.is_disconnected():
                    raise Refusal(499, "The client has left.")
                rows.append(await asyncio.wrap_future(finder.submit(look, row, picture)))
        return rows

    @routes.post("/find")
    async def find(
        search: Annotated[schemas.Search, File()], request: Request
    ) -> list[schemas.FoundObject | schemas.UnreadableRow]:
        """Locate and name the objects of each photo. There is a row for each."""
        looks = await look(search, request)
        return [
            y for x in looks for y in (x.objects if isinstance(x, schemas.PhotoObjects) else [x])
        ]

    @routes.post("/look")
    async def look(
        search: Annotated[schemas.Search, File()], request: Request
    ) -> list[schemas.PhotoObjects | schemas.UnreadableRow]:
        """The same with a row for each photo, which also has its taught boxes."""
        model, options = (await live.current()).model, schemas.options_of(search)

        def one(row: int, picture: Upload) -> schemas.PhotoObjects | schemas.UnreadableRow:
            try:
                (photo,) = all_readable(model.find_each(picture, **options))
            except UnreadablePhoto as error:
                return schemas.UnreadableRow(row=row, path=picture.name, error=error.cause)
            own = {"row": row, "path": picture.name, "size": photo.size}
            objects = [schemas.FoundObject.model_validate(vars(x) | own) for x in photo.objects]
            return schemas.PhotoObjects(size=photo.size, objects=objects, marked=photo.marked)

        return await in_turn(one, search.files, request)

    @routes.post("/explain")
    async def explain(
        query: Annotated[schemas.Query, File()], request: Request
    ) -> list[schemas.Explained | schemas.Unreadable]:
        """Answer each photo, and show what in it speaks for that against the runner-up."""
        model, options = (await live.current()).model, schemas.options_of(query)

        def one(_: int, picture: Upload) -> schemas.Explained | schemas.Unreadable:
            try:
                (why,) = model.explain(picture, **options)
            except UnreadablePhoto as error:
                return schemas.Unreadable(path=picture.name, error=error.cause)
            shown = evidence_url(gather(picture)[0], model._state.scale, why.evidence, _SIDE)
            own = {"path": picture.name, "rival": why.rival, "margin": why.margin, "picture": shown}
            return schemas.Explained.model_validate(vars(why.prediction) | own)

        return await in_turn(one, query.files, request)

    return routes
