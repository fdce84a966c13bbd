"""From the boxes of a sample, as they are written, to corners in its photo and to crops."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

import numpy as np

from knowe_jax.classifier.embedding import digests
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.state.scenes import Scene, Scenes, TaughtBox
from knowe_jax.data.photos.boxes import Corners, corners_in, upright
from knowe_jax.data.photos.crops import Crop, Recent, Whole
from knowe_jax.data.photos.pictures.decoding import stored_turn
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.errors import InputError, UnreadablePhoto
from knowe_jax.runtime.progress import Progress
from knowe_jax.taxonomy import Label

_MOST_FAULTS = 10


class Boxed(NamedTuple):
    """A photo that is at hand, with the boxes that are given for it.

    If it `replaces`, none of its earlier boxes stays. A test leaves out the `difficult` ones.
    """

    whole: Whole
    scene: Scene
    replaces: bool = False
    difficult: tuple[Corners, ...] = ()


def boxed_photos(
    samples: Sequence[Sample], files: np.ndarray, scenes: Scenes, scale: Scale | None
) -> tuple[dict[int, Boxed], dict[int, UnreadablePhoto]]:
    """Return those with boxes by their digests, and the unreadable by their numbers.

    `files` [n] are the samples' digests. Bad boxes are refused.
    """
    found: dict[int, Boxed] = {}
    rows = [row for row, sample in enumerate(samples) if sample.boxes]
    unreadable, faults, recent = {}, [], Recent()
    with Progress("Checking boxes", len(rows), "photos") as progress:
        for row in rows:
            progress.advance()
            whole = Whole((sample := samples[row]).picture, sample.name, recent)
            try:
                photo, scene = identified(whole, int(files[row]), scenes, scale)
            except UnreadablePhoto as error:  # Its traceback would hold the pixels.
                unreadable[sample.number] = UnreadablePhoto(error.path, error.cause)
                continue
            boxes = [*found[photo].scene.boxes] if photo in found else []
            difficult = [*found[photo].difficult] if photo in found else []
            turn = functools.cache(functools.partial(stored_turn, sample.picture))
            for box, label, place in sample.boxes:
                try:
                    own = upright(box, scene.size, turn)
                    corners = corners_in(own, scene.size, sample.name, place)
                    difficult += [corners] * box.is_difficult
                    boxes.append(TaughtBox(corners, cast(Label | None, label)))
                except InputError as error:
                    faults.append(str(error))
            objects = {box.corners for box in boxes if box.label}
            boxes = [box for box in dict.fromkeys(boxes) if box.label or box.corners not in objects]
            found[photo] = Boxed(
                whole, scene._replace(boxes=tuple(boxes)), sample.replaces_boxes, (*difficult,)
            )
    if faults:
        rest = [f"There are {len(faults) - _MOST_FAULTS:,} more."] * (len(faults) > _MOST_FAULTS)
        raise InputError("\n".join([*faults[:_MOST_FAULTS], *rest]))
    return found, unreadable


def identified(whole: Whole, file: int, scenes: Scenes, scale: Scale | None) -> tuple[int, Scene]:
    """Return a photo's digest, and its scene without boxes. A taught file is not decoded."""
    if photo := scenes.by_file.get(file):
        return photo, Scene(file, scenes.photos[photo].size, ())
    picture = whole.decoded(scale)
    return digests.of_pixels(picture), Scene(file, picture.image.size, ())


def crops_of(whole: Whole, boxes: Iterable[TaughtBox]) -> list[Sample]:
    """Return a sample for each box that holds an object."""
    return [Sample(Crop(whole, x.corners), -1, x.label) for x in boxes if x.label is not None]
