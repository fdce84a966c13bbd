"""The changes that teach a model or take photos back, each from its start to its end."""

from collections.abc import Mapping
from typing import NamedTuple

from knowe_jax.classifier.heads.choice import HeadChoice
from knowe_jax.classifier.inputs import Given
from knowe_jax.classifier.lessons import pooling
from knowe_jax.classifier.lessons.lesson import Leaving, Lesson, prepared
from knowe_jax.classifier.lessons.notes import Note
from knowe_jax.classifier.lessons.plan import Plan
from knowe_jax.classifier.lessons.reading import read, unhelpful_names
from knowe_jax.classifier.objects.lessons import Boxed, leaving_with_boxes
from knowe_jax.classifier.objects.scenes import Scenes
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.classifier.store.history import Change
from knowe_jax.classifier.store.snapshot import Snapshot
from knowe_jax.encoders.encoder import Encoder, give_same_features
from knowe_jax.errors import InputError


class Outcome(NamedTuple):
    contents: Contents
    notes: list[Note]


def made(
    action: str,
    choice: HeadChoice,
    encoder: Encoder | None,
    plan: Plan,
    skip_unreadable: bool,
    totals: Mapping[str, int],
) -> Outcome:
    """Learn a model's first lesson. `totals` has any known child counts."""
    dim = encoder.dim if encoder and (plan.inputs.are_embeddings or not plan.labels) else None
    boxed = Boxed.of(plan, Snapshot.empty(), skip_unreadable)
    lesson = prepared(
        boxed.plan, Snapshot.empty(), encoder, dim, add=True, skip_unreadable=skip_unreadable
    )
    empty = Contents(choice, lesson.features.shape[1], encoder)
    return _learned(action, empty, empty, boxed, lesson, totals)


def taught(before: Contents, plan: Plan, add: bool, skip_unreadable: bool) -> Outcome:
    before.driver.check_classes(plan.labels)
    if plan.inputs.crops or plan.false_finds:
        before.driver.catalogue("learn from boxes")
    boxed = Boxed.of(plan, before.now, skip_unreadable)
    start = boxed.without_replaced_crops(before)
    lesson = prepared(
        boxed.plan,
        start.now,
        before.encoder,
        before.dim,
        add=add,
        skip_unreadable=skip_unreadable,
        check=before.driver.check_adding,
    )
    return _learned("teach", before, start, boxed, lesson, {})


def taken_back(before: Contents, inputs: Given, skip_unreadable: bool) -> Outcome:
    catalogue = before.driver.catalogue("take photos back")
    leaving, objects, notes = leaving_with_boxes(before, inputs, skip_unreadable)
    after = catalogue.taken_back(*leaving).tidied().snapshot()
    return Outcome(
        before.followed_by(_taking_back(before.now, leaving), after, None, objects), notes
    )


def pooled(before: Contents, other: Contents, force: bool) -> Outcome:
    ours, theirs = (x.driver.catalogue("be pooled with another") for x in (before, other))
    if before.dim != other.dim or not give_same_features(before.encoder, other.encoder):
        one, another = (x.encoder or f"embeddings {x.dim} wide" for x in (before, other))
        raise InputError(
            f"The models have different encoders: {one}, and {another}. Only those of one encoder "
            "can be pooled. Teach the other model's photos instead."
        )
    scale = pooling.shared_scale(before.now.scale, other.now.scale, force)
    after, notes = pooling.pooled(ours, theirs, before.now.names, force)
    gained = int(after.photos.sum() - ours.photos.sum())
    known, counts = before.now.photo_counts(), (snapshot := after.snapshot()).photo_counts()
    changed = [x for x in sorted(after.taught_classes()) if counts[x] != known.get(x)]
    objects = Scenes.of(before.now.objects).pooled(Scenes.of(other.now.objects)).arrays()
    change = Change.now("pool", changed, gained)
    return Outcome(before.followed_by(change, snapshot, scale, objects), notes)


def _learned(
    action: str,
    before: Contents,
    start: Contents,
    boxed: Boxed,
    lesson: Lesson,
    totals: Mapping[str, int],
) -> Outcome:
    """`start` is `before` without the crops that the lesson replaces."""
    plan, driver, photographed = boxed.plan, start.driver, set(lesson.labels)
    reading = (
        read(before.encoder, photographed, plan.listed, before.now) if driver.reads_names else None
    )
    after, notes = driver.taught(lesson, reading, len(before.history.changes), totals)
    listed = [label for label in plan.listed if label in after.column_of]
    change = Change.now(action, sorted({*photographed, *listed}), len(lesson.labels))
    if not change.classes and not boxed.revisions:  # At most a copy has left its second class.
        change = _taking_back(before.now, lesson.leaving)
    return Outcome(
        before.followed_by(change, after, lesson.scale, boxed.objects()),
        [*unhelpful_names(plan.listed, after), *boxed.notes(), *notes],
    )


def _taking_back(now: Snapshot, leaving: Leaving) -> Change:
    entries = now.ledger.take(leaving.entries)
    classes = sorted({label for column in entries.columns if (label := now.columns[column])})
    return Change.now("take back", classes, len(set(entries.photos)))
