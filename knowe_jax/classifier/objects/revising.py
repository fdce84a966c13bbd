"""Which boxes a photo has after a lesson, and what that changes in the sums.

Boxes add to those that their photo had before. Only one that overlaps an earlier box replaces it.
"""

import collections
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from knowe_jax.classifier.inputs import Given
from knowe_jax.classifier.lessons import digests
from knowe_jax.classifier.lessons.ledger import Ledger
from knowe_jax.classifier.lessons.photos import skip_or_refuse
from knowe_jax.classifier.objects.geometry import overlaps
from knowe_jax.classifier.objects.objectness import sums_of
from knowe_jax.classifier.objects.scenes import NO_OBJECT, Scenes
from knowe_jax.data.photos.crops import Crop, Pixels, Recent, Whole, cut_out
from knowe_jax.data.photos.labels.rows import Box
from knowe_jax.data.photos.pictures.decoding import Decoded, Picture
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.encoders.owlvit import detector
from knowe_jax.errors import InputError, UnreadablePhoto
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress

_SAME_OBJECT = 0.5  # The overlap from which a box replaces an earlier one.
_MOST_FAULTS = 10


class Known(NamedTuple):
    """A photo's digests, of its pixels and of its file, and its upright size."""

    photo: int
    file: int
    size: tuple[int, int]


@dataclass(frozen=True, eq=False)
class Revision:
    """A photo's boxes as the model has them, and as it is to have them: true for an object."""

    whole: Whole
    known: Known
    old: Scenes
    boxes: dict[Pixels, bool]

    @property
    def earlier(self) -> dict[Pixels, bool]:
        return dict(zip(map(tuple, self.old.boxes.tolist()), self.old.is_object, strict=True))

    def leaving(self, ledger: Ledger) -> list[Picture]:
        """Return the crops that must leave their classes, unless those were forgotten."""
        held = self.old.boxes[np.isin(self.old.crops, ledger.photos)].tolist()
        return [Crop(self.whole, Box(*box)) for box in held if not self.boxes.get(tuple(box))]


def checked(
    crops: Iterable[Crop], scenes: Scenes, scale: Scale | None, skip_unreadable: bool
) -> dict[Crop, tuple[Known, Pixels]]:
    """Place each box in its photo, or refuse the bad ones. Skipped photos' boxes are left out."""
    by_whole, faults, found = collections.defaultdict(list), [], {}
    unreadable = []
    for crop in crops:
        by_whole[crop.whole].append(crop)
    with Progress("Checking boxes", len(by_whole), "photos") as progress:
        for whole, own in by_whole.items():
            progress.advance()
            try:
                known = _known(whole, scenes, scale)
            except UnreadablePhoto as error:
                # A traceback would hold its pixels.
                unreadable.append(UnreadablePhoto(error.path, error.cause))
                continue
            for crop in own:
                try:
                    found[crop] = known, crop.pixels(known.size)
                except InputError as error:
                    faults.append(str(error))
    skip_or_refuse(unreadable, skip_unreadable)
    if faults:
        count = len(faults) - _MOST_FAULTS
        rest = [f"There are {count:,} more."] * (count > 0)
        raise InputError("\n".join([*faults[:_MOST_FAULTS], *rest]))
    return found


def revisions_for(
    placed: dict[Crop, tuple[Known, Pixels]], false_finds: Sequence[Crop], scenes: Scenes
) -> list[Revision]:
    """Return one for each photo whose boxes a lesson changes."""
    given, photos = collections.defaultdict[int, dict[Pixels, bool]](dict), {}
    for crop, (known, box) in placed.items():
        given[known.photo][box] = given[known.photo].get(box) or crop not in false_finds
        photos[known.photo] = crop.whole, known
    found = []
    for photo, boxes in given.items():
        own = Revision(*photos[photo], scenes.take(scenes.photos == np.uint64(photo)), boxes)
        is_kept = overlaps(own.old.boxes, np.array([*boxes])).max(1) < _SAME_OBJECT
        kept = {x: y for (x, y), stays in zip(own.earlier.items(), is_kept, strict=True) if stays}
        found += [replace(own, boxes=kept | boxes)] * (kept | boxes != own.earlier)
    return found


def to_take_back(inputs: Given, scenes: Scenes) -> dict[int, Revision]:
    """Find the boxed photos among these, by their rows."""
    found, recent = {}, Recent()
    for row, item in enumerate(
        () if inputs.are_embeddings or not len(scenes.photos) else inputs.items
    ):
        try:
            known = _known(whole := Whole(item, inputs.name_of(row), recent), scenes, inputs.scale)
        except UnreadablePhoto:  # Embedding will meet the same fault, and name it.
            continue
        if (rows := scenes.photos == np.uint64(known.photo)).any():
            found[row] = Revision(whole, known, scenes.take(rows), {})
    return found


def revised(scenes: Scenes, revisions: Iterable[Revision], scale: Scale | None) -> Scenes:
    if not (changes := {x.known.photo: x for x in revisions}):
        return scenes
    (finder := detector.published()).load()

    def difference(change: Revision) -> Scenes:
        image, old = change.whole.decoded(scale).image, change.old
        boxes, sums = np.array([*change.boxes]).reshape(-1, 4), np.zeros(())
        if len(old.boxes):
            sums = sums - old.weights[0] * sums_of(finder, image, old.boxes, old.is_object)
        if len(boxes):
            sums = sums + sums_of(finder, image, boxes, np.array([*change.boxes.values()]))
        crops = [
            digests.of_pixels(Decoded(cut_out(image, box))) if is_object else NO_OBJECT
            for box, is_object in change.boxes.items()
        ]
        return Scenes.of_photo(*change.known, boxes, crops, sums)

    after = scenes.take(~np.isin(scenes.photos, np.array([*changes], np.uint64)), scenes.sums)
    with Progress("Looking at boxes", len(changes), "photos") as progress:
        for own in map_ahead(difference, changes.values(), 2, threads=2):
            after = after.plus(own)
            progress.advance()
    return after


def _known(whole: Whole, scenes: Scenes, scale: Scale | None) -> Known:
    """A file that was taught before is not decoded."""
    file = int(digests.as_given([whole.picture], scale)[0])
    if len(rows := np.flatnonzero(scenes.files == np.uint64(file))):
        return Known(int(scenes.photos[rows[0]]), file, tuple(scenes.sizes[rows[0]].tolist()))
    picture = whole.decoded(scale)
    return Known(digests.of_pixels(picture), file, picture.image.size)
