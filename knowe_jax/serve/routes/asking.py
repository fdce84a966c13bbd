"""The routes that leave the model as it is."""

import asyncio
import dataclasses
from collections.abc import Sized
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import APIRouter, File, Request

from knowe_jax import __version__
from knowe_jax.classifier.answers.estimate import Estimate
from knowe_jax.classifier.lessons.words import finder_warning
from knowe_jax.errors import UnreadablePhoto
from knowe_jax.serve.access import Access
from knowe_jax.serve.limits import Limits
from knowe_jax.serve.live import LiveModel
from knowe_jax.serve.routes import schemas
from knowe_jax.serve.routes.uploads import Uploads, Visit

_CHANGES_SHOWN, _SUGGESTED = 50, 12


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
    async def classes() -> schemas.ClassList:
        """List the classes, parents before their children, and the last changes."""
        served = await live.current()
        model, named, undone = served.model, served.model.named, served.model.next_redo
        normal, boxed = model.normal_photos, model._state.scenes.labels
        numbered = [*enumerate(model.history, 1)][-_CHANGES_SHOWN:]
        history = [schemas.Entry.of(change, number) for number, change in numbered]
        return schemas.ClassList(
            name=live.folder.resolve().name,
            revision=served.revision,
            encoder=model.encoder,
            head=model.head,
            reads_names=model.reads_names,
            read_only=access.read_only,
            problem=live.problem,
            finder_warning=finder_warning(model._state),
            boxed_photos=model.boxed_photos,
            classes=[
                schemas.KnownClass(
                    lineage=x,
                    photos=count,
                    named=x in named,
                    normal=normal.get(x, 0),
                    boxed=x in boxed,
                )
                for x, count in model.photo_counts.items()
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

    @routes.post("/name")
    async def name(typed: schemas.TypedName) -> schemas.MeantClass:
        """Say which class, known or new, a typed name means."""
        label, rivals = (await live.current()).typed_names.meant(typed.name, typed.parent)
        return schemas.MeantClass(lineage=label, rivals=[*rivals])

    @routes.post("/predict")
    async def predict(
        query: Annotated[schemas.Query, File()], request: Request
    ) -> list[schemas.Answer | schemas.Unreadable]:
        """Answer each photo, in order. An unreadable one does not stop the others."""
        visit = Visit(uploads, served := await live.current(), request, query.files)
        options = schemas.options_of(query)
        answers = await visit.run(
            lambda: [*visit.model(served).predict_each(visit.pictures, **options)]
        )
        return [
            schemas.Unreadable(path=picture.name, error=x.cause)
            if isinstance(x, UnreadablePhoto)
            else schemas.Answer.model_validate(vars(x) | {"path": picture.name})
            for picture, x in zip(visit.pictures, answers, strict=True)
        ]

    @routes.post("/discover")
    async def discover(pile: Annotated[schemas.Pile, File()], request: Request) -> schemas.Grouping:
        """Set aside the photos that are known, and group the rest."""
        visit = Visit(uploads, served := await live.current(), request, pile.files)
        batch, names = await visit.embedded(), [picture.name for picture in visit.pictures]
        rows = [sample.number for sample in batch.samples]
        unreadable = [
            schemas.UnreadableRow(row=row, path=names[row], error=fault.cause)
            for row, fault in batch.faults.items()
        ]
        if not rows:
            return schemas.Grouping(
                groups=[], known=[], ungrouped=[], next=[], unreadable=unreadable
            )
        found = await asyncio.wrap_future(
            grouper.submit(visit.model(served).discover, batch.samples)
        )
        chosen = grouper.submit(visit.model(served).suggest, batch.samples, _SUGGESTED)
        return schemas.Grouping(
            next=[rows[x.row] for x in await asyncio.wrap_future(chosen)],
            groups=[
                schemas.UploadGroup(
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
