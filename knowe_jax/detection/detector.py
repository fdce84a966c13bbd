"""From the sums of boxed photos to the objects of another. Boxes are in shares of its sides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from knowe_jax.detection import constants
from knowe_jax.detection.anchors import Anchors
from knowe_jax.detection.boxes import Detections, are_part_and_whole, box_iou, namespace, nms
from knowe_jax.detection.pooling import pooled
from knowe_jax.detection.sums import (
    PATCHES,
    PROPOSALS,
    SIDES,
    Regressions,
    corrected,
    solved,
)
from knowe_jax.detection.tiles import Proposals

Scored = tuple[np.ndarray, np.ndarray]  # Boxes [n, 4] and their scores [n].


class Recipe(NamedTuple):
    """The tiles along a photo's side, and whether a network proposes boxes, in place of anchors."""

    zoom: int
    proposes: bool

    @property
    def cost(self) -> float:
        return self.zoom**2 + constants.PROPOSALS_COST * self.proposes

    @property
    def most_candidates(self) -> int:
        return min(1000 * self.zoom**2, 12_000)

    @property
    def most_objects(self) -> int:
        return min(300 * self.zoom, 1000)

    @property
    def nms_iou(self) -> float:
        return constants.NMS_IOU[self.proposes]


class Weights(NamedTuple):
    """Of the three regressions, each [inputs + 1, targets]."""

    patches: np.ndarray
    proposals: np.ndarray
    sides: np.ndarray

    @classmethod
    def of(cls, sums: Regressions) -> Self:
        return cls(
            solved(sums[PATCHES], constants.PATCH_RIDGE),
            solved(sums[PROPOSALS], constants.PROPOSAL_RIDGE),
            solved(sums[SIDES], constants.SIDES_RIDGE),
        )


@dataclass(frozen=True, eq=False)
class BoxDetector:
    """`anchors` gives those of a grid."""

    recipe: Recipe
    weights: Weights
    anchors: Callable[[int], Anchors]
    threshold: float = constants.USUAL_THRESHOLD

    def detect(self, patches: np.ndarray, seen: Proposals | None) -> Detections:
        """`patches` are [grid, grid, dim], at the recipe's zoom."""
        boxes, scores = self.candidates(patches, seen)
        count = min(self.recipe.most_candidates, len(scores))
        rows = np.argpartition(-scores, count - 1)[:count]
        boxes, scores = boxes[rows], scores[rows]
        rows = np.flatnonzero(scores > constants.LEAST_SCORE)
        kept = rows[nms(boxes[rows], scores[rows], self.recipe.nms_iou, self.recipe.most_objects)]
        found = Detections(
            *self.voted((boxes[kept], scores[kept]), (boxes, scores)), self.threshold
        )
        return found.ranked()

    def candidates(self, patches: np.ndarray, seen: Proposals | None) -> Scored:
        weights = self.weights
        # A ring's mean is linear, so each patch is first reduced to its three scores.
        maps, bias = patches @ weights.patches[:-1].reshape(3, -1).T, weights.patches[-1]
        if not self.recipe.proposes:
            anchors = self.anchors(len(patches))
            return anchors.boxes, anchors.scores(maps) + bias
        assert seen is not None
        boxes = corrected(seen.boxes.clip(0, 1), weights.sides)
        core, rest, surround = pooled(maps, boxes)
        by_vectors = seen.vectors @ weights.proposals[:-1, 0] + weights.proposals[-1]
        scores = (core[:, 0] + rest[:, 1] + surround[:, 2] + bias + by_vectors) / 2
        return boxes, scores * (1 + constants.PRIOR * (seen.shifts - seen.shifts.mean())).clip(0)

    def voted(self, kept: Scored, candidates: Scored) -> Scored:
        """Move each kept box to the mean of those that it overlaps: Gidaris and Komodakis's box
        voting. One that then overlaps a better one scores 0."""
        (boxes, scores), (others, theirs), xp = kept, candidates, namespace(kept[0])
        iou, softness = constants.VOTING[self.recipe.proposes]
        votes = xp.exp((theirs - scores[:, None]).clip(max=0) / softness)
        votes = xp.where(box_iou(boxes, others) > iou, votes, 0) + 1e-30
        boxes = votes @ others / votes.sum(1, keepdims=True)

        def is_beaten(clashes: np.ndarray) -> np.ndarray:
            return xp.where(clashes & (scores > scores[:, None]), 1.0, 0.0).sum(1) > 0

        shares = xp.where(is_beaten(box_iou(boxes, boxes) > iou), 0.0, 1.0)
        if self.recipe.proposes:  # Proposals are of parts and groups too.
            shares *= xp.where(is_beaten(are_part_and_whole(boxes)), constants.PART, 1.0)
        return boxes, shares * scores.clip(0, 1)
