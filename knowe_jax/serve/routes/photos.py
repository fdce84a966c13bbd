"""The routes that say what is taught of photos. None of them runs a network."""

import asyncio
import io
import json
import zipfile
from typing import Annotated

from fastapi import APIRouter, File, Response
from pydantic import TypeAdapter, ValidationError

from knowe_jax.classifier.answers.pictures.pages import preview_url
from knowe_jax.classifier.answers.taught import photo_of, taught_of
from knowe_jax.classifier.inputs import gather
from knowe_jax.classifier.state.state import State
from knowe_jax.data.photos.labels import writers
from knowe_jax.errors import InputError, UnreadablePhoto
from knowe_jax.serve.live import LiveModel
from knowe_jax.serve.refusal import Refusal
from knowe_jax.serve.routes import schemas
from knowe_jax.serve.routes.uploads import Upload, Uploads
from knowe_jax.taxonomy import Label

_PREVIEW_SIDE = 2048


def photo_routes(live: LiveModel, uploads: Uploads) -> APIRouter:
    routes = APIRouter()

    @routes.post("/photos")
    async def photos(
        pile: Annotated[schemas.Pile, File()],
    ) -> list[schemas.TaughtPhoto | schemas.Unreadable]:
        """Give each photo's `id`, and what it is taught as."""
        state = (await live.current()).model._state

        def of(picture: Upload) -> schemas.TaughtPhoto | schemas.Unreadable:
            try:
                return _taught(state, photo_of(state, gather(picture)[0]))
            except UnreadablePhoto as error:
                return schemas.Unreadable(path=picture.name, error=error.cause)

        with uploads.photos.taking(len(pile.files)):
            own = uploads.pictures(pile.files)
            return [await asyncio.wrap_future(uploads.decoders.submit(of, x)) for x in own]

    @routes.post("/taught")
    async def taught(body: schemas.PhotoIds) -> list[schemas.TaughtPhoto]:
        """Say the same again, with no upload."""
        state = (await live.current()).model._state
        return await asyncio.to_thread(lambda: [_taught(state, int(x, 16)) for x in body.ids])

    @routes.post("/preview")
    async def preview(photo: Annotated[schemas.OnePhoto, File()]) -> schemas.Preview:
        """Show a photo that a browser cannot, as the model sees it."""
        scale, (sample,) = (
            (await live.current()).model._state.scale,
            gather(uploads.pictures(photo.files)),
        )
        shown = uploads.decoders.submit(preview_url, sample, scale, _PREVIEW_SIDE)
        return schemas.Preview(picture=await asyncio.wrap_future(shown))

    @routes.post("/labels", response_class=Response)
    async def labels(wanted: Annotated[schemas.LabelsWanted, File()]) -> Response:
        """Write the taught boxes of some photos, as COCO's JSON or as a zip for YOLO."""
        state = (await live.current()).model._state
        return await asyncio.to_thread(_labels, state, wanted)

    return routes


def _taught(state: State, photo: int) -> schemas.TaughtPhoto:
    classes, boxes = taught_of(state, photo)
    return schemas.TaughtPhoto(id=f"{photo:016x}", classes=[*classes], boxes=boxes)


def _labels(state: State, wanted: schemas.LabelsWanted) -> Response:
    try:
        names = TypeAdapter(dict[schemas.PhotoId, schemas.Text]).validate_json(wanted.photos)
    except ValidationError:
        raise Refusal(422, 'photos: Send JSON, as {"0123456789abcdef": "a.jpg"}.') from None
    photos = []
    for photo, name in ((int(x, 16), name) for x, name in names.items()):
        if scene := state.scenes.photos.get(photo):
            objects = [writers.LabelledObject(x.corners, x.label) for x in scene.boxes if x.label]
            photos.append(writers.Labelled(name, scene.size, objects))
    if not photos:
        raise InputError("None of these photos has taught boxes yet. Teach some first.")
    classes = sorted(state.scenes.labels - {Label()})
    if wanted.format == "coco":
        return Response(json.dumps(writers.coco(photos, classes)), media_type="application/json")
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, text in writers.yolo(photos, classes).items():
            archive.writestr(path, text)
    return Response(content.getvalue(), media_type="application/zip")
