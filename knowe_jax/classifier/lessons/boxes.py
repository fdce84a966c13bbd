"""Which boxes a photo has after a lesson, and what that changes in the finder's sums.

Boxes add to those that their photo had before. Only one that overlaps an earlier box replaces it.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from knowe_jax.classifier.embedding import digests
from knowe_jax.classifier.embedding.batch import Batch
from knowe_jax.classifier.embedding.cropping import Boxed, crops_of, identified
from knowe_jax.classifier.embedding.proposals import load_detector, scene_sums
from knowe_jax.classifier.notes import Note
from knowe_jax.classifier.state.scenes import COMMON, FORGOTTEN, Scene, Scenes, TaughtBox
from knowe_jax.classifier.state.state import State
from knowe_jax.data.photos.crops import Recent, Whole, cut_out
from knowe_jax.data.photos.pictures.decoding import Decoded
from knowe_jax.detection.boxes import box_iou
from knowe_jax.errors import UnreadablePhoto
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress
from knowe_jax.taxonomy import Label

_SAME_OBJECT = 0.5  # The IoU from which a box replaces an earlier one.
_MOST_APART = 32  # Classes with sums of their own, each of which takes 1 MB.


def with_boxes_taken_back(batch: Batch, state: State) -> Batch:
    """Have each of these photos that was boxed be given with no boxes at all."""
    boxed, recent, spare = dict[int, Boxed](), Recent(), []
    for row, sample in enumerate(batch.samples if state.scenes.photos else ()):
        if not sample.has_pixels:
            continue
        whole = Whole(sample.picture, sample.name, recent)
        try:
            photo, scene = identified(whole, int(batch.files[row]), state.scenes, batch.scale)
        except UnreadablePhoto:  # Embedding will meet the same fault, and name it.
            continue
        if photo in state.scenes.photos:
            boxed[photo] = Boxed(whole, scene)
            if np.uint64(photo) not in state.ledger.photos:  # It was never taught whole.
                spare.append(row)
    return replace(batch.take(np.delete(np.arange(len(batch.samples)), spare)), boxed=boxed)


def with_replaced_crops(batch: Batch, state: State) -> Batch:
    """Add, without labels, the crops of the earlier boxes that the lesson's replace."""
    crops = []
    for photo in batch.boxed.keys() & state.scenes.photos.keys():
        (whole, given), old = batch.boxed[photo], state.scenes.photos[photo]
        staying = {box.corners for box in _after(old, given, ()) if box.label}
        crops += crops_of(whole, (box for box in old.boxes if box.corners not in staying))
    return batch.plus(Batch.of([crop._replace(label=Label()) for crop in crops], state))


def learned(batch: Batch, before: Scenes, replaced: Collection[Label]) -> tuple[Scenes, list[Note]]:
    """The `replaced` classes lose their earlier boxes."""
    changes = dict(_changes(batch.boxed, before, replaced))

    def look(photo: int) -> tuple[Scenes, Scenes]:
        (whole, scene), old = changes[photo], before.photos.get(photo)
        image = whole.decoded(batch.scale).image
        taken = scene_sums(image, old, -1) if old else Scenes()
        boxes = tuple(
            x._replace(crop=digests.of_pixels(Decoded(cut_out(image, x.corners)))) if x.label else x
            for x in scene.boxes
        )
        scene = scene._replace(boxes=boxes)
        return taken, replace(
            scene_sums(image, scene, 1), photos={photo: scene}
        ) if boxes else Scenes()

    rest = replace(before, photos={x: y for x, y in before.photos.items() if x not in changes})
    taken, added, photos = Scenes(), Scenes(), dict[int, Scene]()
    if changes:
        load_detector()
    with Progress("Looking at boxes", len(changes), "photos") as progress:
        for out, new in map_ahead(look, changes, 2, threads=2):
            taken, added = taken.plus(out), added.plus(replace(new, photos={}))
            photos |= new.photos
            progress.advance()
    rest = rest.plus(taken)
    after = rest.without(replaced).plus(replace(added, photos=photos))
    names = [changes[photo].whole.name for photo in photos]
    return after, [Note.of("boxed", photos=names)] * bool(names)


def _changes(
    boxed: Mapping[int, Boxed], before: Scenes, replaced: Collection[Label]
) -> Iterator[tuple[int, Boxed]]:
    apart = before.sums.keys() - {COMMON}
    for photo, (whole, given) in boxed.items():
        old = before.photos.get(photo, given._replace(boxes=()))
        scene = given._replace(boxes=_after(old, given, replaced))
        if scene.marks != old.marks or any(label in replaced for label in old.labels):
            if len(own := {*scene.labels}) == 1 and (own <= apart or len(apart) < _MOST_APART):
                apart, scene = apart | own, scene._replace(common=0.0, apart=1.0)
            yield photo, Boxed(whole, scene)


def _after(old: Scene, given: Scene, replaced: Collection[Label]) -> tuple[TaughtBox, ...]:
    """A photo that is given with no boxes is being taken back."""
    if not given.boxes:
        return ()
    ious = box_iou(old.corners, given.corners).max(1)
    kept = (x for x, iou in zip(old.boxes, ious, strict=True) if iou < _SAME_OBJECT)
    return *(box for box in kept if box.label not in (*replaced, FORGOTTEN)), *given.boxes
