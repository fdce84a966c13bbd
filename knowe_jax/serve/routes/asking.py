"""The routes that leave the model as it is."""

import asyncio
import dataclasses
from collections.abc import Sized
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import APIRouter, File, Request

from knowe_jax import __version__
from knowe_jax.classifier.answers.estimate import Estimate
from knowe_jax.serve.access import Access
from knowe_jax.serve.limits import Limits
from knowe_jax.serve.live import LiveModel
from knowe_jax.serve.routes import schemas
from knowe_jax.serve.routes.uploads import Uploads

_CHANGES_SHOWN = 50


def status_routes(live: LiveModel, uploads: Uploads, requests: Sized) -> APIRouter:
    routes = APIRouter()

    @routes.get("/health")
    async def health(job: str = "") -> schemas.Health:
        """Say that the server is ready, and how busy it is. It needs no token."""
        served = await live.current()
        return schemas.Health(
            status="stale" if live.problem else "ready",
            version=__version__,
            revision=served.revision,
            requests=len(requests),
            photos=uploads.photos.used,
            progress=uploads.progress.get(job),
        )

    return routes


def asking_routes(live: LiveModel, uploads: Uploads, access: Access, limits: Limits) -> APIRouter:
    routes = APIRouter()
    # Their work is slow, and must not take the answers' threads.
    grouper, measurer = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    @routes.get("/classes")
    async def classes() -> schemas.Catalogue:
        """List the classes, parents before their children, and the last changes."""
        served = await live.current()
        model, named, undone = served.model, served.model.named, served.model.next_redo
        numbered = [*enumerate(model.history, 1)][-_CHANGES_SHOWN:]
        history = [schemas.Entry(**vars(change), number=number) for number, change in numbered]
        return schemas.Catalogue(
            name=live.folder.resolve().name,
            revision=served.revision,
            encoder=model.encoder,
            head=model.head,
            reads_names=model.reads_names,
            read_only=access.read_only,
            problem=live.problem,
            classes=[
                schemas.KnownClass(lineage=lineage, photos=count, named=lineage in named)
                for lineage, count in model.photo_counts.items()
            ],
            history=history,
            next_undo=history[-1] if model.next_undo else None,
            next_redo=schemas.Entry.last_of((*model.history, undone)) if undone else None,
            limits=dataclasses.asdict(limits),
        )

    @routes.get("/estimate")
    async def estimate() -> Estimate:
        """Say how well the model expects to answer, and which classes need photos."""
        served = await live.current()
        return await asyncio.wrap_future(measurer.submit(lambda: served.estimate))

    @routes.post("/predict")
    async def predict(
        query: Annotated[schemas.Query, File()], request: Request
    ) -> list[schemas.Answer | schemas.Unreadable]:
        """Answer each photo, in order. An unreadable one does not stop the others."""
        served = await live.current()
        photos = await uploads.embed(query.files, served, request, "predict")
        lines: dict[int, schemas.Answer | schemas.Unreadable] = {
            row: schemas.Unreadable(path=photos.names[row], error=cause)
            for row, cause in photos.faults.items()
        }
        if photos.features:
            options = {name: value for name, value in query if name != "files"}
            answers = await asyncio.to_thread(served.model.predict, photos.stacked(), **options)
            for row, answer in zip(photos.rows, answers, strict=True):
                fields = vars(answer) | {"path": photos.names[row]}
                lines[row] = schemas.Answer.model_validate(fields)
        return [lines[row] for row in sorted(lines)]

    @routes.post("/discover")
    async def discover(pile: Annotated[schemas.Pile, File()], request: Request) -> schemas.Found:
        """Set aside the photos that are known, and group the rest."""
        served = await live.current()
        photos = await uploads.embed(pile.files, served, request, "discover")
        names, rows = photos.names, photos.rows
        unreadable = [
            schemas.UnreadableRow(row=row, path=names[row], error=cause)
            for row, cause in sorted(photos.faults.items())
        ]
        if not rows:
            return schemas.Found(groups=[], known=[], ungrouped=[], unreadable=unreadable)
        found = await asyncio.wrap_future(grouper.submit(served.model.discover, photos.stacked()))
        return schemas.Found(
            groups=[
                schemas.Group(
                    rows=[rows[i] for i in group.rows],
                    paths=[names[rows[i]] for i in group.rows],
                    parent=group.parent,
                    tightness=group.tightness,
                )
                for group in found.groups
            ],
            known=[rows[i] for i in found.known],
            ungrouped=[rows[i] for i in found.ungrouped],
            unreadable=unreadable,
        )

    return routes
