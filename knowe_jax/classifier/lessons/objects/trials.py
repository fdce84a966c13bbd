"""Holding out a lesson's boxed photos in turn, while their features are at hand."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from knowe_jax.classifier.embedding.batch import Batch
from knowe_jax.classifier.embedding.looking import Sight
from knowe_jax.classifier.lessons.objects.summing import zooms_of
from knowe_jax.classifier.state.columns import columns_of
from knowe_jax.classifier.state.editing import without_entries
from knowe_jax.classifier.state.finder import knows_only_boxes, patch_head
from knowe_jax.classifier.state.ledger import entry_keys, places_in
from knowe_jax.classifier.state.scenes import Scenes, Trial
from knowe_jax.classifier.state.state import State
from knowe_jax.config.schema import TreeSettings
from knowe_jax.detection import held_out
from knowe_jax.detection.anchors import Anchors
from knowe_jax.detection.detector import BoxDetector, Weights
from knowe_jax.detection.pooling import descriptions
from knowe_jax.heads.tree.head import Tree
from knowe_jax.heads.tree.sums import Sums
from knowe_jax.numerics import bucket, pad_rows
from knowe_jax.runtime.progress import Progress

MOST_PHOTOS = 20  # Of one lesson.

_FOLDS = 5  # A head takes longer to derive than a finder, so photos are held out of it in groups.


class Held(NamedTuple):
    """A photo's own `sums`, and what the networks saw in it."""

    sums: Scenes
    sight: Sight


def with_trials(state: State, held: Mapping[int, Held], batch: Batch) -> State:
    """`state` has learned the photos already, and `batch` has the features of their new crops."""
    scenes, named, photos = state.scenes, dict[int, np.ndarray](), dict(state.scenes.photos)
    if held and knows_only_boxes(state):
        for start in range(min(_FOLDS, len(held))):
            named |= _named(state, {x: held[x] for x in [*held][start::_FOLDS]}, batch)
    with Progress("Holding out", len(held), "photos") as progress:
        for photo, own in held.items():
            is_held_out = bool(len(scenes.relative_corners(without=photo)))
            if is_held_out or scenes.labels:
                tally = _tally(scenes, photo, own, is_held_out)
                trial = Trial(is_held_out, tally, named.get(photo, np.zeros(4, int)))
                photos[photo] = photos[photo]._replace(trial=trial)
            progress.advance()
    return replace(state, scenes=replace(scenes, photos=photos))


def _tally(scenes: Scenes, photo: int, own: Held, is_held_out: bool) -> np.ndarray:
    scene, (patches, proposals) = scenes.photos[photo], own.sight
    weights = Weights.of({x: y - is_held_out * own.sums.total[x] for x, y in scenes.total.items()})
    taught = scenes.relative_corners(without=photo if is_held_out else None)
    anchors = functools.partial(Anchors, taught)
    found = (
        BoxDetector(recipe, weights, anchors).detect(patches[recipe.zoom], proposals)
        for recipe in held_out.recipes(scene.zoom)
    )
    return np.array([held_out.tally(x, scene.marks.objects) for x in found])


def _named(state: State, fold: Mapping[int, Held], batch: Batch) -> dict[int, np.ndarray]:
    """Return `Trial.named` for each photo, from heads that lack all of the fold."""
    scenes, embedded = state.scenes, batch.take(np.flatnonzero(batch.places >= 0))
    objects = [(x, box) for x in fold for box in scenes.photos[x].boxes if box.label]
    crops = np.array([box.crop for _, box in objects], np.uint64)
    rows, owners = places_in(embedded.photos, crops), np.array([x for x, _ in objects], np.uint64)
    boxed = sum(state.photos[state.column_of[label]] for label in scenes.labels)
    if not 0 < len(objects) < boxed or (rows < 0).any():
        return {}
    columns = columns_of([box.label for _, box in objects if box.label], state.columns)
    entries = places_in(state.ledger.keys, entry_keys(crops, columns))
    distinct = np.unique(entries, return_index=True)[1]
    by_crops = without_entries(state, entries[distinct], embedded.features[rows[distinct]]).sums
    for own in fold.values():
        scenes = scenes.plus(Scenes({}, {part: -x for part, x in own.sums.sums.items()}))
    by_patches, answers = patch_head(state, scenes), [_answers(by_crops, embedded.features[rows])]
    for zoom in zooms_of(scenes.photos[objects[0][0]]):
        parts = [
            descriptions(own.sight.patches[zoom], scenes.photos[photo].marks.objects)
            for photo, own in fold.items()
        ]
        answers.append(_answers(by_patches, np.concatenate(parts)))
    counts = np.array([np.ones(len(columns), int), *(x == columns for x in answers)])
    return {photo: counts[:, owners == np.uint64(photo)].sum(1) for photo in fold}


def _answers(head: Sums, features: np.ndarray) -> np.ndarray:
    """Return the columns [n], or −1 for the unfamiliar."""
    rows = pad_rows(features.astype(np.float32), bucket(len(features), 64))
    logits, familiarity = map(np.asarray, Tree(TreeSettings()).scores(head, rows))
    return np.where(familiarity < 0, -1, logits.argmax(1))[: len(features)]
