"""The routes that change the model. Each change is on the disk before it is answered."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Annotated

from fastapi import APIRouter, File, Request

from knowe_jax.classifier.lessons.words import Remedies, in_words
from knowe_jax.classifier.model import Classifier
from knowe_jax.classifier.notes import Note
from knowe_jax.classifier.state.names import Name
from knowe_jax.serve.live import Changed, LiveModel, Served
from knowe_jax.serve.refusal import Refusal, Stale
from knowe_jax.serve.routes import lessons, schemas
from knowe_jax.serve.routes.jobs import Jobs
from knowe_jax.serve.routes.repeats import Repeats
from knowe_jax.serve.routes.uploads import Uploads, Visit, require_client

_REMEDIES = Remedies(replace="add=false", merge="/move with merge=true")


def changing_routes(live: LiveModel, uploads: Uploads) -> APIRouter:
    routes, jobs, repeats = APIRouter(), Jobs(), Repeats()

    async def change(
        request: Request,
        revision: str | None,
        make: Callable[[Served], Classifier],
        branches: Sequence[Name] = (),
        may_remove: bool = True,
    ) -> Changed:
        """Save what `make` returns, unless it is stale or no longer wanted."""
        loop, job = asyncio.get_running_loop(), request.headers.get("x-job")

        def checked(now: Served) -> Classifier:
            since = now.revisions.since(revision)
            since.check_branches(branches)
            after = make(now)
            since.check_effect(after._state)
            if not may_remove:
                lessons.check_none_removed(now.model, after)
            require_client(request, loop)
            if job and not jobs.decide(job, "saved"):
                raise Refusal(409, "It was cancelled. To make it after all, use another X-Job.")
            return after

        return await live.change(checked)

    async def step(
        request: Request, body: schemas.StepRequest | None, take: Callable[[Classifier], Classifier]
    ) -> Changed:
        """Any other change gets in the way, since it would be the one to be undone."""

        def as_seen(now: Served) -> Classifier:
            if body and body.revision not in (None, now.revision):
                raise Stale("The history has changed meanwhile", now.revision)
            return take(now.model)

        return await change(request, None, as_seen)

    @routes.post("/teach")
    @repeats.once
    async def teach(
        lesson: Annotated[schemas.ClassLesson, File()], request: Request
    ) -> schemas.ChangeResult:
        """Learn one class from photos, from its name, or from both."""
        visit = Visit(uploads, then := await live.current(), request, lesson.files)
        await asyncio.to_thread(lessons.check_label, lesson, visit.pictures, then.model)
        lessons.check_photos(batch := await visit.embedded(), lesson.skip_unreadable)

        def learn(now: Served) -> Classifier:
            return lessons.taught(lesson, batch.samples, visit.model(now))

        changed = await change(request, lesson.revision, learn, (), lesson.may_remove)
        return _outcome(changed, lessons.skipped(batch))

    @routes.post("/teach-boxes")
    @repeats.once
    async def teach_boxes(
        lesson: Annotated[schemas.BoxLesson, File()], request: Request
    ) -> schemas.ChangeResult:
        """Learn the objects of one photo from their boxes, in its upright pixels."""
        given, visit = (
            lessons.boxes_in(lesson.boxes),
            Visit(uploads, await live.current(), request, lesson.files),
        )

        def learn(now: Served) -> Classifier:
            lessons.require_readable(visit.pictures)
            return lessons.taught_boxes(lesson, given, visit.pictures[0], visit.model(now))

        return _outcome(await change(request, lesson.revision, learn, (), lesson.may_remove))

    @routes.post("/forget-photos")
    @repeats.once
    async def forget_photos(
        body: Annotated[schemas.TakeBack, File()], request: Request
    ) -> schemas.ChangeResult:
        """Take taught photos back, whatever their classes."""
        visit = Visit(uploads, await live.current(), request, body.files)
        lessons.check_photos(batch := await visit.embedded(), body.skip_unreadable)

        def take_back(now: Served) -> Classifier:
            return visit.model(now).forget_photos(batch.samples)

        changed = await change(request, body.revision, take_back, (), body.may_remove)
        return _outcome(changed, lessons.skipped(batch))

    @routes.post("/move")
    @repeats.once
    async def move(body: schemas.Move, request: Request) -> schemas.ChangeResult:
        """Rename, move or merge a class with all below it, as `mv` does."""

        def moved(now: Served) -> Classifier:
            return now.model.move(body.old, body.new, body.merge, force=body.force)

        branches = [body.old, body.new] if body.merge else [body.old]
        return _outcome(await change(request, body.revision, moved, branches))

    @routes.post("/forget")
    @repeats.once
    async def forget(body: schemas.Forget, request: Request) -> schemas.ChangeResult:
        """Remove a class with all below it."""
        name = body.name
        return _outcome(
            await change(request, body.revision, lambda x: x.model.forget(name), [name])
        )

    @routes.post("/undo")
    @repeats.once
    async def undo(
        request: Request, body: schemas.StepRequest | None = None
    ) -> schemas.ChangeResult:
        """Take back the last change."""
        changed = await step(request, body, Classifier.undo)
        undone = schemas.Entry.last_of(changed.before.history)
        return _outcome(changed).model_copy(update={"change": undone})

    @routes.post("/redo")
    @repeats.once
    async def redo(
        request: Request, body: schemas.StepRequest | None = None
    ) -> schemas.ChangeResult:
        """Make again the change that was last undone."""
        return _outcome(await step(request, body, Classifier.redo))

    @routes.post("/cancel")
    async def cancel(body: schemas.Cancel) -> schemas.Cancelled:
        """See that a change is not saved, or say that it is too late."""
        return schemas.Cancelled(cancelled=jobs.decide(body.job, "cancelled"))

    return routes


def _outcome(changed: Changed, skipped: Sequence[Note] = ()) -> schemas.ChangeResult:
    before, after, notes = changed.before, changed.after, [*skipped, *changed.after.notes]
    return schemas.ChangeResult(
        change=None if after.history == before.history else schemas.Entry.last_of(after.history),
        notes=notes,
        warnings=in_words((note for note in notes if note.is_doubt), _REMEDIES),
        revision=after._contents.revision,
    )
