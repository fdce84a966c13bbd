"""How boxes join a lesson: their crops are its photos, and their photos teach what an object is."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from knowe_jax.classifier.inputs import Given, require_encoder
from knowe_jax.classifier.lessons.clips import as_taught
from knowe_jax.classifier.lessons.lesson import Leaving, to_take_back
from knowe_jax.classifier.lessons.notes import Note
from knowe_jax.classifier.lessons.plan import Plan
from knowe_jax.classifier.objects import revising
from knowe_jax.classifier.objects.revising import Revision
from knowe_jax.classifier.objects.scenes import Scenes
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.classifier.store.snapshot import Snapshot
from knowe_jax.data.photos.crops import Crop
from knowe_jax.data.photos.labels.rows import Box
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.errors import InputError
from knowe_jax.storage.arrays import Arrays


@dataclass(frozen=True, eq=False)
class Boxed:
    """`plan` has its boxes checked and in whole pixels, and `revisions` the photos that change."""

    plan: Plan
    revisions: list[Revision]
    scenes: Scenes
    scale: Scale | None

    @classmethod
    def of(cls, plan: Plan, now: Snapshot, skip_unreadable: bool) -> Self:
        scenes, crops = Scenes.of(now.objects), [*plan.inputs.crops, *plan.false_finds]
        if not crops:
            return cls(plan, [], scenes, now.scale)
        scale = now.scale or plan.inputs.own_range()
        placed = revising.checked(crops, scenes, scale, skip_unreadable)
        rows = [
            (Crop(x.whole, Box(*placed[x][1])) if isinstance(x, Crop) else x, label)
            for x, label in zip(plan.inputs.items, plan.labels, strict=True)
            if not isinstance(x, Crop) or x in placed
        ]
        if not rows and not placed:
            raise InputError("None of the photos can be read.")
        revisions = revising.revisions_for(placed, plan.false_finds, scenes)
        plan = replace(plan, inputs=Given([x for x, _ in rows]), labels=[x for _, x in rows])
        return cls(plan, revisions, scenes, scale)

    def without_replaced_crops(self, before: Contents) -> Contents:
        """Take out the crops of the earlier boxes that the lesson's replace."""
        if not (crops := [x for own in self.revisions for x in own.leaving(before.now.ledger)]):
            return before
        now, encoder = before.now, require_encoder(before.encoder)
        leaving, _ = to_take_back(Given(crops), now, encoder, before.dim, False)
        after = before.driver.catalogue("learn from boxes").taken_back(*leaving).snapshot()
        return before.at(before.history, replace(after, scale=now.scale))

    def objects(self) -> Arrays:
        return revising.revised(self.scenes, self.revisions, self.scale).arrays()

    def notes(self) -> list[Note]:
        names = [own.whole.name for own in self.revisions]
        return [Note.of("boxed", photos=names)] if names else []


def leaving_with_boxes(
    before: Contents, inputs: Given, skip_unreadable: bool
) -> tuple[Leaving, Arrays, list[Note]]:
    """Find the entries of these photos and of their crops, and what is then left of the boxes."""
    now, scenes = before.now, Scenes.of(before.now.objects)
    inputs, _ = as_taught(inputs, np.concatenate([now.ledger.files, scenes.files]), adds=False)
    revisions = revising.to_take_back(inputs.under(now.scale), scenes)
    if revisions:
        is_whole = {row: x.known.photo in now.ledger.photos for row, x in revisions.items()}
        wholes = [x for row, x in enumerate(inputs.items) if is_whole.get(row, True)]
        distinct = {own.known.photo: own for own in revisions.values()}.values()
        inputs = Given(wholes + [x for own in distinct for x in own.leaving(now.ledger)])
    if revisions and not inputs.items:  # Their classes were forgotten before.
        leaving, notes = (
            Leaving(np.zeros(0, int), np.zeros((0, before.dim), np.float32)),
            list[Note](),
        )
    else:
        leaving, notes = to_take_back(inputs, now, before.encoder, before.dim, skip_unreadable)
    return leaving, revising.revised(scenes, revisions.values(), now.scale).arrays(), notes
