"""The routes for an uploaded video. They take no address: a client must not aim the server."""

import asyncio
import base64
import contextlib
import io
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import APIRouter, File, Request, UploadFile

from knowe_jax.classifier.answers.counting.results import Count
from knowe_jax.classifier.answers.objects.found import unfamiliar_last
from knowe_jax.data.photos.videos.footage import footage_of
from knowe_jax.errors import UnreadablePhoto
from knowe_jax.serve.live import LiveModel
from knowe_jax.serve.routes import schemas
from knowe_jax.serve.routes.uploads import Uploads

_POLL = 0.2  # Seconds.
_MOST_STILLS, _STILL_SIDE = 60, 1280


def counting_routes(live: LiveModel, uploads: Uploads) -> APIRouter:
    routes = APIRouter()
    worker, viewer = ThreadPoolExecutor(1), ThreadPoolExecutor(1)  # Videos take turns.

    @routes.post("/count")
    async def count(survey: Annotated[schemas.Survey, File()], request: Request) -> schemas.Counted:
        """Follow the objects of one video, and count each once. Hanging up cancels it."""
        model, (upload,) = (await live.current()).model, survey.files
        options = schemas.options_of(survey)
        counter = model.count_each(upload.file, **options)
        job, work = request.headers.get("x-job"), asyncio.wrap_future(worker.submit(counter.whole))
        try:
            while not (await asyncio.wait([work], timeout=_POLL))[0]:
                if await request.is_disconnected():
                    counter.stop()
                elif job:
                    done, total = int(counter.seconds), math.ceil(counter.length or 0)
                    uploads.progress[job] = schemas.JobProgress(done=done, total=total)
        finally:
            uploads.progress.pop(job or "", None)
        with _named(upload):
            return _counted(work.result(), upload.filename or "")

    @routes.post("/stills")
    async def stills(video: Annotated[schemas.Video, File()]) -> schemas.Stills:
        """Show a video that a browser cannot play: a frame a second, of its first minute."""
        with _named(upload := video.files[0]):
            return await asyncio.wrap_future(viewer.submit(_stills, upload.file))

    return routes


@contextlib.contextmanager
def _named(upload: UploadFile) -> Iterator[None]:
    try:
        yield
    except UnreadablePhoto as error:
        raise UnreadablePhoto(upload.filename or "the video", error.cause) from error


def _counted(count: Count, name: str) -> schemas.Counted:
    totals = count.totals

    def tally(lineage: tuple[str, ...]) -> schemas.Tally:
        lines: dict[int, dict[str, int]] = {}
        for (line, direction), counts in totals.lines.items():
            lines.setdefault(line, {})[direction] = counts[lineage]
        zones = [
            schemas.ZoneTally(count=counts[lineage], seconds=totals.seconds[zone].get(lineage, 0))
            for zone, counts in totals.zones.items()
        ]
        own = totals.counts[lineage]
        return schemas.Tally(lineage=lineage, count=own, lines=[*lines.values()], zones=zones)

    return schemas.Counted(
        totals=[tally(x) for x in unfamiliar_last(totals.counts)],
        tracks=[schemas.TrackRow.model_validate(vars(x) | {"path": name}) for x in count.tracks],
        warnings=count.warnings,
    )


def _stills(file: Any) -> schemas.Stills:
    shown = list[schemas.Still]()
    with footage_of(file, lambda: len(shown) >= _MOST_STILLS) as footage:
        for frame in footage.frames:
            if not shown or frame.seconds >= math.floor(shown[-1].seconds) + 1:
                (image := frame.image(footage.size)).thumbnail((_STILL_SIDE, _STILL_SIDE))
                image.save(content := io.BytesIO(), "JPEG", quality=90)
                picture = base64.b64encode(content.getvalue()).decode()
                shown.append(schemas.Still(seconds=frame.seconds, jpeg=picture))
        return schemas.Stills(size=footage.size, stills=shown)
