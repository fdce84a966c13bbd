"""Which of a network's proposals are objects, going by their vectors alone."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass
from typing import final

import numpy as np

from knowe_jax.detection import constants
from knowe_jax.detection.boxes import Detections, box_area, box_sides, containment, nms, suppressed
from knowe_jax.detection.tiles import (
    MOST_DETECTIONS,
    OVERLAP,
    Proposals,
    Proposer,
    Size,
    are_cut,
    crowd,
    tile_side,
    tiles,
    whole_area,
)


class Selector(abc.ABC):
    least: float  # A proposal below this is not worth comparing with the others.

    @abc.abstractmethod
    def scores(self, seen: Proposals) -> np.ndarray:
        """Return [proposals]."""

    @abc.abstractmethod
    def sifted(self, boxes: np.ndarray, scores: np.ndarray) -> Detections:
        """Settle which of distinct boxes [n, 4], the best first, only show parts or groups."""

    def expected(self, size: Size) -> np.ndarray:
        """Return boxes [n, 4] as large as objects may be in a photo that shows no crowd."""
        return np.zeros((0, 4))

    def detect(self, propose: Proposer, size: Size) -> Detections:
        """Look at the whole photo, and then at ever smaller tiles while its objects are small."""
        whole = propose(area := whole_area(size))
        found = self._merged(whole, [], size)
        hint = crowd(found) if len(crowd(found)) else self.expected(size)
        while areas := tiles(size, (tile_side(hint, size, area),) * 2):
            found = self._merged(whole, [*map(propose, areas)], size)
            hint, area = crowd(found), areas[0]
        return found

    def _merged(self, whole: Proposals, tiled: Sequence[Proposals], size: Size) -> Detections:
        """Of the whole photo, only what is too large to lie whole in a tile is kept."""
        fitting = OVERLAP * box_sides(tiled[0].area[None]).max() if tiled else 0
        parts = [(whole, box_sides(whole.boxes).max(1) > fitting)]
        parts += [(seen, ~are_cut(seen.boxes, seen.area, size)) for seen in tiled]
        boxes = np.concatenate([seen.boxes[is_kept] for seen, is_kept in parts])
        scores = np.concatenate([self.scores(seen)[is_kept] for seen, is_kept in parts])
        rows = np.flatnonzero((scores >= self.least) & (box_sides(boxes).min(1) >= 2))
        rows = rows[nms(boxes[rows], scores[rows], constants.WORDS_NMS_IOU, MOST_DETECTIONS)]
        return self.sifted(boxes[rows], scores[rows])


@final
@dataclass(frozen=True, eq=False)
class ByWords(Selector):
    """`texts` are vectors [n, dim]. Their probabilities differ tenfold with the words and the
    scene, so the threshold follows each photo's best."""

    texts: np.ndarray
    least = constants.LEAST_FIT / 2

    def scores(self, seen: Proposals) -> np.ndarray:
        cosines = (seen.vectors @ self.texts.T).max(1)
        fits = 0.5 + 0.5 * np.tanh((cosines + seen.shifts) * seen.scales / 2)
        is_whole = box_area(seen.boxes) > constants.WHOLE * box_area(seen.area[None])
        return np.where(is_whole & (fits < constants.LEAST_WHOLE), 0, fits)

    def sifted(self, boxes: np.ndarray, scores: np.ndarray) -> Detections:
        inside, many = containment(boxes), constants.CROWD
        rows = np.flatnonzero((inside.sum(1) < many) | (inside @ scores <= many * scores))
        rows = rows[~suppressed((inside | inside.T)[np.ix_(rows, rows)])]
        best = scores[rows].max(initial=0)
        least = constants.LEAST_FIT if best >= constants.LEAST_BEST else constants.LEAST_BEST
        threshold = max(constants.SHARE_OF_BEST * best, least)
        return Detections(boxes[rows], scores[rows], threshold)
