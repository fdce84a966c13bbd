"""The finder of format 4, which chose among OWL-ViT's proposals, in tiles if objects were small.

A model keeps it until one lesson gives it all of its boxed photos again.
"""

from typing import final

import numpy as np

from knowe_jax.classifier.state.scenes import Scene, Scenes
from knowe_jax.detection.boxes import Detections, are_part_and_whole, suppressed
from knowe_jax.detection.constants import PROPOSAL_RIDGE
from knowe_jax.detection.selection import Selector
from knowe_jax.detection.sums import PROPOSALS, Marks, Regressions, proposal_sums, solved
from knowe_jax.detection.tiles import Proposals, Proposer, Size, tile_side, tiles, whole_area

_THRESHOLD, _PART = 0.5, 0.45  # A part or a group of a better box keeps this share of its score.


def earlier_sums(propose: Proposer, scene: Scene) -> Regressions:
    marks = Marks(scene.corners[scene.is_object], scene.corners[~scene.is_object])
    whole = whole_area(scene.size)
    areas = whole, *tiles(scene.size, (tile_side(marks.objects, scene.size, whole),) * 2)
    return {PROPOSALS: np.sum([proposal_sums(propose(area), marks) for area in areas], 0)}


@final
class ByProposals(Selector):
    least = 0.05

    def __init__(self, scenes: Scenes) -> None:
        self._weights = solved(scenes.total[PROPOSALS], PROPOSAL_RIDGE)[:, 0]
        self._taught = scenes.relative_corners()

    def scores(self, seen: Proposals) -> np.ndarray:
        return seen.vectors @ self._weights[:-1] + self._weights[-1]

    def sifted(self, boxes: np.ndarray, scores: np.ndarray) -> Detections:
        scores = scores.clip(max=1) * np.where(suppressed(are_part_and_whole(boxes)), _PART, 1)
        return Detections(boxes, scores, _THRESHOLD).ranked()

    def expected(self, size: Size) -> np.ndarray:
        return self._taught * np.tile(size, 2)
