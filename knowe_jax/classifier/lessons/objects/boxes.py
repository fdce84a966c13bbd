"""Which boxes a photo has after a lesson, and what that changes in the finder's sums.

Boxes add to those that their photo had before. Only one that overlaps an earlier box replaces it.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from knowe_jax.classifier.embedding import digests
from knowe_jax.classifier.embedding.batch import Batch
from knowe_jax.classifier.embedding.cropping import Boxed, crops_of, identified
from knowe_jax.classifier.embedding.looking import Sight, load_networks, sight_of
from knowe_jax.classifier.lessons.objects import trials
from knowe_jax.classifier.lessons.objects.summing import scene_sums, zooms_of
from knowe_jax.classifier.state.scenes import (
    COMMON,
    FORGOTTEN,
    NO_ZOOM,
    TOTALS,
    Scene,
    Scenes,
    TaughtBox,
)
from knowe_jax.classifier.state.state import State
from knowe_jax.data.photos.crops import Recent, Whole, cut_out
from knowe_jax.data.photos.pictures.decoding import Decoded
from knowe_jax.detection.boxes import box_iou
from knowe_jax.detection.held_out import zoom_for
from knowe_jax.encoders import patches
from knowe_jax.errors import UnreadablePhoto
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress
from knowe_jax.taxonomy import Label

_SAME_OBJECT = 0.5  # The IoU from which a box replaces an earlier one.
_MOST_APART = 16  # Classes with sums of their own, each of which takes some megabytes.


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
        given, old = batch.boxed[photo], state.scenes.photos[photo]
        staying = {box.corners for box in _after(old, given, ()) if box.label}
        crops += crops_of(given.whole, (box for box in old.boxes if box.corners not in staying))
    return batch.plus(Batch.of([crop._replace(label=Label()) for crop in crops], state))


def learned(batch: Batch, state: State, replaced: Collection[Label]) -> tuple[State, list[str]]:
    """Return the next state, and the photos that it learned. `replaced` lose their boxes."""
    before, changes = state.scenes, dict(_changes(batch.boxed, state.scenes, replaced))
    rest = replace(before, photos={x: y for x, y in before.photos.items() if x not in changes})
    given = {photo: x.scene for photo, x in changes.items() if x.scene.boxes}
    zoom = _zoom(rest.without(replaced), given) if given else NO_ZOOM
    if zoom != NO_ZOOM:  # What is left of the earlier finder has no object.
        rest = replace(rest, photos={x: y for x, y in rest.photos.items() if y.zoom != NO_ZOOM})
    tried = set([*given][:: -(-len(given) // trials.MOST_PHOTOS)] if zoom != NO_ZOOM else ())
    old = {x: before.photos[x] for x in changes if x in before.photos and rest.photos}

    def look(photo: int) -> tuple[Scenes, Scenes, Scene, Sight]:
        whole, scene, *_ = changes[photo]
        image = whole.decoded(batch.scale).image
        boxes = tuple(
            x._replace(crop=digests.of_pixels(Decoded(cut_out(image, x.corners)))) if x.label else x
            for x in scene.boxes
        )
        scene = scene._replace(boxes=boxes, zoom=zoom)
        zooms = {x for own in (old.get(photo), scene) if own and own.boxes for x in zooms_of(own)}
        sight = sight_of(image, zooms, proposes=bool(zooms))
        taken = scene_sums(image, sight, photo, old[photo], -1) if photo in old else Scenes()
        return taken, scene_sums(image, sight, photo, scene, 1) if boxes else Scenes(), scene, sight

    load_networks(any(x.zoom for x in old.values()) or bool(tried), bool(old or given))
    added, photos, held = Scenes(), dict[int, Scene](), dict[int, trials.Held]()
    with Progress("Looking at boxes", len(changes), "photos") as progress:
        for photo, (taken, own, scene, sight) in zip(
            changes, map_ahead(look, changes, 2, threads=2), strict=True
        ):
            rest, added = rest.plus(taken), added.plus(own)
            photos |= {photo: scene} if scene.boxes else {}
            held |= {photo: trials.Held(own, sight)} if photo in tried else {}
            progress.advance()
    state = replace(state, scenes=rest.without(replaced).plus(replace(added, photos=photos)))
    return trials.with_trials(state, held, batch), [changes[photo].whole.name for photo in photos]


def _zoom(staying: Scenes, given: Mapping[int, Scene]) -> int:
    """A model of format 4 keeps its finder while any of that one's objects stay."""
    if any(x.zoom == NO_ZOOM and {*x.labels} - {FORGOTTEN} for x in staying.photos.values()):
        return NO_ZOOM
    both = Scenes({**staying.photos, **given})
    side = np.median([min(scene.size) for scene in both.photos.values()])
    return zoom_for(both.relative_corners(), float(side), patches.published().grid)


def _changes(
    boxed: Mapping[int, Boxed], before: Scenes, replaced: Collection[Label]
) -> Iterator[tuple[int, Boxed]]:
    apart = {owner for owner, name in before.sums if name != TOTALS} - {COMMON}
    for photo, given in boxed.items():
        old = before.photos.get(photo, given.scene._replace(boxes=()))
        scene = given.scene._replace(boxes=_after(old, given, replaced))
        if scene.drawn != old.drawn or any(label in replaced for label in old.labels):
            if len(own := {*scene.labels}) == 1 and (own <= apart or len(apart) < _MOST_APART):
                apart, scene = apart | own, scene._replace(common=0.0, apart=1.0)
            yield photo, Boxed(given.whole, scene)


def _after(old: Scene, boxed: Boxed, replaced: Collection[Label]) -> tuple[TaughtBox, ...]:
    """A photo that is given with no boxes is being taken back. One with objects is not empty."""
    if not (given := boxed.scene).boxes:
        return ()
    old = old._replace(boxes=()) if boxed.replaces else old
    new = [box for box in given.boxes if box != given.emptiness]
    ious = box_iou(old.corners, given._replace(boxes=(*new,)).corners).max(1, initial=0)
    kept = (x for x, iou in zip(old.boxes, ious, strict=True) if iou < _SAME_OBJECT)
    boxes = [*(box for box in kept if box.label not in (*replaced, FORGOTTEN)), *given.boxes]
    has_objects = any(box.label for box in boxes)
    return (*(x for x in dict.fromkeys(boxes) if not (has_objects and x == given.emptiness)),)
