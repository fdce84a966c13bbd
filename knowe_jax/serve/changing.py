"""The routes that change the model. Each change is on the disk before it is answered."""

import asyncio
from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, File, Request

from knowe_jax.classifier.lessons.notes import Note
from knowe_jax.classifier.lessons.words import Remedies, in_words
from knowe_jax.classifier.model import Classifier
from knowe_jax.serve import lessons, schemas
from knowe_jax.serve.live import Changed, LiveModel, Served
from knowe_jax.serve.refusal import Refusal
from knowe_jax.serve.uploads import Uploads

_REMEDIES = Remedies(replace="add=false", merge="/move with merge=true")


def changing_routes(live: LiveModel, uploads: Uploads) -> APIRouter:
    routes = APIRouter()

    @routes.post("/teach")
    async def teach(lesson: Annotated[schemas.Lesson, File()], request: Request) -> schemas.Outcome:
        """Learn one class from photos, from its name, or from both."""
        then = await live.current()
        await asyncio.to_thread(lessons.check_label, lesson, then.model)
        photos = await uploads.embed(lesson.files, then, request, "teach")
        lessons.check_photos(lesson, photos)

        def learn(now: Served) -> Classifier:
            if now.batcher is not then.batcher:
                raise Refusal(409, "The model got another encoder meanwhile. Teach it again.")
            if now.scale != then.scale:
                raise Refusal(409, "The model got another range meanwhile. Teach it again.")
            return lessons.taught(lesson, photos, now.model)

        changed = await live.change(learn)
        return _outcome(changed, lessons.skipped(photos))

    @routes.post("/move")
    async def move(body: schemas.Move) -> schemas.Outcome:
        """Rename, move or merge a class with all below it, as `mv` does."""
        given = body.old, body.new, body.merge
        return _outcome(await live.change(lambda now: now.model.move(*given, force=body.force)))

    @routes.post("/forget")
    async def forget(body: schemas.Forget) -> schemas.Outcome:
        """Remove a class with all below it."""
        return _outcome(await live.change(lambda now: now.model.forget(body.name)))

    @routes.post("/undo")
    async def undo(body: schemas.Step | None = None) -> schemas.Outcome:
        """Take back the last change."""
        changed = await live.change(lambda now: _as_seen(now, body).undo())
        return _outcome(changed).model_copy(update={"change": changed.after.next_redo})

    @routes.post("/redo")
    async def redo(body: schemas.Step | None = None) -> schemas.Outcome:
        """Make again the change that was last undone."""
        return _outcome(await live.change(lambda now: _as_seen(now, body).redo()))

    return routes


def _as_seen(now: Served, body: schemas.Step | None) -> Classifier:
    if body and body.revision not in (None, now.revision):
        raise Refusal(409, "The model has changed since. Look at its history first.")
    return now.model


def _outcome(changed: Changed, skipped: Sequence[Note] = ()) -> schemas.Outcome:
    before, after, notes = changed.before, changed.after, [*skipped, *changed.after.notes]
    return schemas.Outcome(
        change=None if after.history == before.history else after.history[-1],
        notes=notes,
        warnings=in_words((note for note in notes if note.is_doubt), _REMEDIES),
        revision=changed.revision,
    )
