"""The route that finds objects."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import APIRouter, File, Request

from knowe_jax.errors import UnreadablePhoto, all_readable
from knowe_jax.serve.live import LiveModel
from knowe_jax.serve.refusal import Refusal
from knowe_jax.serve.routes import schemas
from knowe_jax.serve.routes.uploads import Upload, Uploads


def finding_routes(live: LiveModel, uploads: Uploads) -> APIRouter:
    routes = APIRouter()
    finder = ThreadPoolExecutor(1)  # Requests take turns, a photo at a time.

    @routes.post("/find")
    async def find(
        search: Annotated[schemas.Search, File()], request: Request
    ) -> list[schemas.FoundObject | schemas.UnreadableRow]:
        """Locate and name the objects of each photo. There is a row for each."""
        model, rows = (await live.current()).model, []
        options = {name: value for name, value in search if name != "files"}

        def look(row: int, picture: Upload) -> list[schemas.FoundObject | schemas.UnreadableRow]:
            name = picture.name
            try:
                (photo,) = all_readable(model.find_each(picture, **options))
            except UnreadablePhoto as error:
                return [schemas.UnreadableRow(row=row, path=name, error=error.cause)]
            own = {"row": row, "path": name, "size": photo.size}
            return [schemas.FoundObject.model_validate(vars(x) | own) for x in photo.objects]

        with uploads.photos.taking(len(search.files)):
            for row, picture in enumerate(uploads.pictures(search.files)):
                if await request.is_disconnected():
                    raise Refusal(499, "The client has left.")
                rows += await asyncio.wrap_future(finder.submit(look, row, picture))
        return rows

    return routes
