"""What follows from a state's boxed photos: how it finds objects, and how well."""

import collections
import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from knowe_jax.classifier.state.scenes import SQUARES, TOTALS, Scene, Scenes, Trial
from knowe_jax.classifier.state.state import State
from knowe_jax.detection import constants, held_out
from knowe_jax.detection.anchors import Anchors
from knowe_jax.detection.closer import Usual
from knowe_jax.detection.detector import BoxDetector, Weights
from knowe_jax.taxonomy import Label

if TYPE_CHECKING:
    from knowe_jax.heads.tree.sums import Sums

POOR = 75.0  # Percent.


@dataclass(frozen=True)
class FindingEstimate:
    """What the lessons found in boxed photos, each of which they held out in turn.

    Attributes:
        found, false_finds: of `boxes`, and beside them.
        recall: in percent.
        is_poor: whether that is under 75.
    """

    photos: int
    boxes: int
    found: int
    false_finds: int
    recall: float
    is_poor: bool


@dataclass(frozen=True, eq=False)
class TaughtFinder:
    """The finder of a state, whose every boxed photo has the sums of its patches."""

    state: State

    @classmethod
    def of(cls, state: State) -> Self | None:
        return cls(state) if state.scenes.labels and not state.scenes.from_earlier_release else None

    @functools.cached_property
    def choice(self) -> held_out.Choice:
        zoom, tried = self._tried
        blank = np.zeros((len(held_out.recipes(zoom)), 2, len(held_out.SCORES)), int)
        tallies, is_held_out = [x.tally for _, x in tried], any(x.is_held_out for _, x in tried)
        return held_out.chosen(zoom, np.sum([blank, *tallies], 0), _boxes(tried), is_held_out)

    @functools.cached_property
    def estimate(self) -> FindingEstimate | None:
        tried = self._tried[1]
        if not (tried and tried[0][1].is_held_out):
            return None
        boxes, right, wrong = _boxes(tried), self.choice.right, self.choice.wrong
        recall = 100 * right / boxes
        return FindingEstimate(len(tried), boxes, right, wrong, recall, recall < POOR)

    @functools.cached_property
    def detector(self) -> BoxDetector:
        scenes, (recipe, threshold, *_) = self.state.scenes, self.choice
        anchors = functools.cache(functools.partial(Anchors, scenes.relative_corners()))
        return BoxDetector(recipe, Weights.of(scenes.total), anchors, threshold)

    @functools.cached_property
    def usual(self) -> Usual:
        scenes = self.state.scenes
        return Usual.of(scenes.relative_corners(), [x.size for x in scenes.photos.values()])

    @functools.cached_property
    def patch_head(self) -> "Sums | None":
        """The head that names objects by their patches, if that is about as good as by crops."""
        zoom, tried = self._tried
        boxes, by_crops, *by_patches = np.sum([np.zeros(4), *(x.named for _, x in tried)], 0)
        lost = by_crops - by_patches[self.choice.recipe.zoom == zoom]
        if lost + constants.NAMING_DOUBT > constants.AS_GOOD * boxes:
            return None
        return patch_head(self.state, self.state.scenes) if knows_only_boxes(self.state) else None

    @functools.cached_property
    def _tried(self) -> tuple[int, list[tuple[Scene, Trial]]]:
        """Trials add up only if they are of one kind. Return the kind that says most."""
        kinds = collections.defaultdict[tuple[bool, int], list[tuple[Scene, Trial]]](list)
        for scene in (scenes := self.state.scenes.photos.values()):
            if scene.trial:
                kinds[scene.trial.is_held_out, scene.zoom].append((scene, scene.trial))
        useful = [(is_held, _boxes(x), zoom) for (is_held, zoom), x in kinds.items() if _boxes(x)]
        is_held_out, _, zoom = max(useful, default=(False, 0, max(x.zoom for x in scenes)))
        return zoom, kinds[is_held_out, zoom]


def knows_only_boxes(state: State) -> bool:
    """Whether the sums of naming hold just the objects that the head does, and it has no others.

    Products are no objects.
    """
    counts, sums, photos = np.zeros(len(state.columns)), state.scenes.sums, state.photos.copy()
    for label in (products := unboxed_products(state)):
        photos[state.column_of[label]] = 0
    for (label, name), totals in sums.items():
        if name == TOTALS:
            counts[state.column_of[label]] = totals[-1]
    leaves = [state.column_of[x] for x in state.column_of.keys() - state.names.parents - products]
    # An object counts at each of two zooms, in the trace too, where a forgotten one may stay.
    is_whole = abs(np.trace(state.scenes.total[SQUARES]) - counts.sum()) < 0.5
    return bool(is_whole and np.allclose(counts, 2 * photos, atol=0.1) and counts[leaves].all())


def unboxed_products(state: State) -> set[Label]:
    """The classes that an object which was found by its boxes cannot be of."""
    return state.normals.counts.keys() - state.scenes.labels


def patch_head(state: State, scenes: Scenes) -> "Sums":
    """Return a head with the columns of `state`, and a centroid for each class of `scenes`."""
    from knowe_jax.heads.tree.sums import Sums

    own = {state.column_of[x]: y for (x, name), y in scenes.sums.items() if name == TOTALS}
    owners = sorted(column for column, totals in own.items() if totals[-1] > 0.5)
    totals = np.stack([own[column] for column in owners])
    counts, means = totals[:, -1], totals[:, :-1] / totals[:, -1:]
    scatter = scenes.total[SQUARES] - (means.T.astype(float) * counts) @ means
    arrays = {"owners": np.array(owners, np.int32), "counts": counts, "means": means}
    return Sums.from_arrays(state.sums.parents, arrays | {"scatter": scatter.astype(np.float32)})


def _boxes(tried: list[tuple[Scene, Trial]]) -> int:
    return sum(len(scene.labels) for scene, _ in tried)
