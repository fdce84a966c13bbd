"""Which of the detector's proposals are objects: by what boxes taught, or else by words."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, final

import numpy as np

from knowe_jax.detection import constants
from knowe_jax.detection.boxes import box_area, box_sides, containment, nms, suppressed
from knowe_jax.detection.objectness import weights_from
from knowe_jax.detection.tiles import (
    OVERLAP,
    Proposals,
    Proposer,
    Size,
    are_cut,
    tile_side,
    tiles,
    whole_area,
)

_MOST_DETECTIONS = 5000


class Detections(NamedTuple):
    """`boxes` [n, 4] with their `scores` [n], the best first. Objects reach `threshold`."""

    boxes: np.ndarray
    scores: np.ndarray
    threshold: float

    @property
    def objects(self) -> np.ndarray:
        return self.boxes[self.scores >= self.threshold]

    @property
    def crowd(self) -> np.ndarray:
        """The boxes that hint at objects, if many do. One that is too small scores low."""
        hints = self.boxes[self.scores >= constants.HINT * self.threshold]
        return hints if len(hints) >= constants.FEWEST_HINTS else hints[:0]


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
        hint = found.crowd if len(found.crowd) else self.expected(size)
        while areas := tiles(size, tile_side(hint, size, area)):
            found = self._merged(whole, [*map(propose, areas)], size)
            hint, area = found.crowd, areas[0]
        return found

    def _merged(self, whole: Proposals, tiled: Sequence[Proposals], size: Size) -> Detections:
        """Of the whole photo, only what is too large to lie whole in a tile is kept."""
        fitting = OVERLAP * box_sides(tiled[0].area[None]).max() if tiled else 0
        parts = [(whole, box_sides(whole.boxes).max(1) > fitting)]
        parts += [(seen, ~are_cut(seen, size)) for seen in tiled]
        boxes = np.concatenate([seen.boxes[is_kept] for seen, is_kept in parts])
        scores = np.concatenate([self.scores(seen)[is_kept] for seen, is_kept in parts])
        rows = np.flatnonzero((scores >= self.least) & (box_sides(boxes).min(1) >= 2))
        rows = rows[nms(boxes[rows], scores[rows], constants.NMS_IOU)][:_MOST_DETECTIONS]
        return self.sifted(boxes[rows], scores[rows])


@final
class ByBoxes(Selector):
    """`sums` are those of `objectness`, and `taught` [n, 4] is in shares of the photos' sides."""

    least = 0.05

    def __init__(self, sums: np.ndarray, taught: np.ndarray) -> None:
        self._weights, self._taught = weights_from(sums), taught

    def scores(self, seen: Proposals) -> np.ndarray:
        return seen.vectors @ self._weights[:-1] + self._weights[-1]

    def sifted(self, boxes: np.ndarray, scores: np.ndarray) -> Detections:
        # A small thing on a large one, such as a dent on a can, may be an object of its own.
        is_part = containment(boxes) & (5 * box_area(boxes) > box_area(boxes)[:, None])
        scores = scores.clip(max=1) * np.where(suppressed(is_part | is_part.T), 0.45, 1)
        order = np.argsort(-scores, kind="stable")
        return Detections(boxes[order], scores[order], constants.THRESHOLD)

    def expected(self, size: Size) -> np.ndarray:
        return self._taught * np.tile(size, 2)


@final
@dataclass(frozen=True, eq=False)
class ByWords(Selector):
    """`texts` are vectors [n, dim]. Their probabilities differ tenfold with the words and the
    scene, so the threshold follows each photo's best."""

    texts: np.ndarray
    least = constants.LEAST_FIT / 2

    def scores(self, seen: Proposals) -> np.ndarray:
        cosines = (seen.vectors @ self.texts.T).max(1)
        return 0.5 + 0.5 * np.tanh((cosines + seen.shifts) * seen.scales / 2)

    def sifted(self, boxes: np.ndarray, scores: np.ndarray) -> Detections:
        inside, crowd = containment(boxes), constants.CROWD
        rows = np.flatnonzero((inside.sum(1) < crowd) | (inside @ scores <= crowd * scores))
        rows = rows[~suppressed((inside | inside.T)[np.ix_(rows, rows)])]
        threshold = max(constants.SHARE_OF_BEST * scores[rows].max(initial=0), constants.LEAST_FIT)
        return Detections(boxes[rows], scores[rows], threshold)
