"""A lesson from its start to its end: samples, a batch, the ledger, and the next state."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from knowe_jax.classifier.embedding.batch import Batch
from knowe_jax.classifier.embedding.embedder import Embedder, warn_of_faults
from knowe_jax.classifier.lessons import clips, learning, review, two_levels
from knowe_jax.classifier.lessons.comparing import Comparison, Update, compared
from knowe_jax.classifier.lessons.objects import boxes, normals
from knowe_jax.classifier.lessons.objects.review import box_notes
from knowe_jax.classifier.lessons.plan import Plan
from knowe_jax.classifier.notes import Note
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.state.editing import tidied
from knowe_jax.classifier.state.state import State
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.classifier.store.history import Change
from knowe_jax.data.photos.crops import Crop
from knowe_jax.errors import InputError
from knowe_jax.taxonomy import Label


class Outcome(NamedTuple):
    contents: Contents
    notes: Sequence[Note] = ()


def taught(
    model: Contents,
    plan: Plan,
    embedder: Embedder,
    skip_unreadable: bool,
    add: bool = True,
    action: str = "teach",
    children: Mapping[str, int] | None = None,
) -> Outcome:
    """`action` names the change, and `children` has any known child counts."""
    before = model.state
    if any(sample.boxes for sample in plan.samples):
        model.choice.require_tree("learn from boxes")
    if plan.is_normal:
        model.choice.require_tree("learn what is normal")
    samples = clips.with_taught_frames(plan.samples, before, adds=True)
    batch = Batch.of(samples, before, decides_range=True, workers=embedder.workers)
    comparison = _embedded_and_compared(model, batch, embedder, skip_unreadable, add)
    batch, update = comparison.batch, comparison.update()
    notes = [
        *classes_left_out(plan.classes, batch),
        *review.unfit_for_the_scale(update.added, before),
        *comparison.notes(),
    ]
    normal: list[Note] = []
    if model.choice.is_tree:
        after, boxed, learned = _applied(model, batch, update, embedder, plan.listed)
        doubts = review.review(update, before, after)
        if plan.is_normal:  # Good parts look alike, and their patches show an odd one better.
            doubts = [note for note in doubts if note.kind not in ("copies", "stray")]
            after, normal = normals.learned(
                after, batch.take(np.flatnonzero([*map(len, batch.labels)]))
            )
        notes = [
            *review.unhelpful_names(plan.listed, after),
            *boxed,
            *normal,
            *notes,
            *learned,
            *doubts,
        ]
    else:
        after, boxed = two_levels.with_photos(model, update, children or {}), []
        notes = [note for note in notes if note.kind != "moved"]
    after = replace(
        after, redirects=after.redirects.without(after.column_of.keys() - before.column_of.keys())
    )
    classes = sorted({*update.added.labels, *(plan.listed.keys() & after.column_of.keys())})
    if classes or boxed:
        change = Change.now(action, classes, len(update.added.samples))
    elif normal:  # They were taught before, as ordinary photos.
        change = Change.now(action, sorted(plan.classes), len(batch.samples))
    else:  # At most a copy has left its second class.
        change = _taking_back(before, update)
    return Outcome(model.followed_by(change, after), [*plan.notes, *notes])


def taken_back(
    model: Contents, samples: Sequence[Sample], embedder: Embedder, skip_unreadable: bool
) -> Outcome:
    """It is a lesson whose photos have neither classes nor boxes."""
    model.choice.require_tree("take photos back")
    before = model.state
    batch = Batch.of(clips.with_taught_frames(samples, before, adds=False), before)
    batch = boxes.with_boxes_taken_back(batch, before)
    comparison = _embedded_and_compared(model, batch, embedder, skip_unreadable, True)
    batch, update = comparison.batch, comparison.update()
    if not len(update.entries) and not batch.boxed:
        older = " Photos from before the model kept a ledger cannot be told apart: teach their "
        older += "class again with --replace."
        raise InputError(
            "None of these photos was taught, so nothing was changed. Give the very photos that "
            "were, and not resized or edited copies." + older * bool(before.unlisted.any())
        )
    after, _, _ = _applied(model, batch, update, embedder, {})
    absent = batch.take(np.flatnonzero(~np.isin(batch.photos, before.ledger.photos))).samples
    names = [sample.name for sample in absent if not isinstance(sample.content, Crop)]
    notes = [Note.of("untaught", photos=names)] if names else []
    return Outcome(model.followed_by(_taking_back(before, update), after), notes)


def classes_left_out(classes: Collection[Label], readable: Batch) -> list[Note]:
    """Note the classes of which no photo could be read."""
    if classes and not readable.samples:
        raise InputError("None of the photos can be read.")
    lost = sorted({*classes} - {*readable.labels})
    return [Note.of("unreadable", lost)] if lost else []


def _embedded_and_compared(
    model: Contents, batch: Batch, embedder: Embedder, skip_unreadable: bool, add: bool
) -> Comparison:
    """Files tell what needs embedding. Pixels may then show that a new file is a known photo."""
    batch = boxes.with_replaced_crops(batch, model.state)
    by_files = compared(batch, model.state, add)
    if not model.choice.is_tree and model.state.columns:
        two_levels.check_lesson(model, by_files)
    batch = embedder.embedded(batch, skip_unreadable, by_files.is_needed)
    warn_of_faults(batch)
    return compared(batch, model.state, add)


def _applied(
    model: Contents, batch: Batch, update: Update, embedder: Embedder, listed: Mapping[Label, str]
) -> tuple[State, list[Note], list[Note]]:
    """Return the next state of `tree`, and the notes on its boxes and on its photos."""
    state, notes = learning.with_photos(model.state, clips.reweighed(update, model.state, embedder))
    if model.encoder and model.reads_names:
        state = learning.with_names(state, model.encoder, set(update.added.labels), listed)
    state, names = boxes.learned(batch, state, update.replaced)
    state = tidied(
        replace(state, normals=normals.without_leaving(model.state, update, batch.scale))
    )
    return state, box_notes(model.state, state, batch, names, update.replaced), notes


def _taking_back(state: State, update: Update) -> Change:
    entries = state.ledger.take(update.entries)
    return Change.now(
        "take back", sorted(set(state.classes_at(entries.columns))), len(set(entries.photos))
    )
