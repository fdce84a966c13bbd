"""Choosing a recipe and a threshold by photos that were held out, and what they say of the choice.

A photo leaves a tally [recipes, 2, scores]: how many of its detections at each score were false,
and how many were true. Tallies add up.
"""

from typing import NamedTuple

import numpy as np

from knowe_jax.detection import constants
from knowe_jax.detection.boxes import Detections, typical_side
from knowe_jax.detection.detector import Recipe
from knowe_jax.detection.metrics import true_positives

SCORES = (np.arange(50) + 0.5) / 50


class Choice(NamedTuple):
    """`right` and `wrong` count the held-out detections that reach the threshold."""

    recipe: Recipe
    threshold: float
    right: int
    wrong: int


def zoom_for(taught: np.ndarray, side: float, grid: int) -> int:
    """Return the finer of the two zooms to try, for boxes [n, 4] in photos of `side` pixels."""
    wanted = constants.USUAL_SIDE / (grid * typical_side(taught)) if len(taught) else 0
    allowed = [x for x in constants.ZOOMS if x * constants.PIXELS_PER_TILE <= side]
    return next((x for x in allowed if x >= wanted), max(allowed, default=constants.ZOOMS[0]))


def recipes(zoom: int) -> list[Recipe]:
    return [Recipe(own, proposes) for own in (zoom // 2, zoom) for proposes in (False, True)]


def tally(found: Detections, objects: np.ndarray) -> np.ndarray:
    """Return [2, scores]."""
    is_true, edges = true_positives(found.boxes, objects), np.linspace(0, 1, len(SCORES) + 1)
    return np.array([np.histogram(found.scores[is_true == x], edges)[0] for x in (False, True)])


def chosen(zoom: int, tallies: np.ndarray, boxes: int, are_held_out: bool) -> Choice:
    """Keep the cheapest recipe that is about as good as the best.

    A few photos flatter anchors, which have just their shapes, so those must win by more.
    """
    own, boxes = recipes(zoom), max(boxes, 1)
    doubts = constants.ANCHORS_DOUBT / boxes**0.5 * np.array([not x.proposes for x in own])
    merits = np.array([_average_precision(x, boxes) for x in tallies]) - doubts
    good = np.flatnonzero(merits >= merits.max() - constants.AS_GOOD)
    best = min(good, key=lambda place: own[place].cost)
    threshold = _threshold(tallies[best], boxes) if are_held_out else constants.USUAL_THRESHOLD
    wrong, right = tallies[best][:, threshold <= SCORES].sum(1).tolist()
    return Choice(own[best], threshold, right, wrong)


def _average_precision(counts: np.ndarray, boxes: int) -> float:
    wrong, right = counts[:, ::-1].cumsum(1)
    precisions = np.maximum.accumulate((right / np.maximum(right + wrong, 1))[::-1])
    return float(precisions @ counts[1] / boxes)


def _threshold(counts: np.ndarray, boxes: int) -> float:
    """That of the best F1, smoothed. Leaving the usual one must gain more, the fewer the boxes."""
    is_above = 0.5 + 0.5 * np.tanh((SCORES[:, None] - SCORES) / 2 / constants.SOFTNESS)
    wrong, right = counts @ is_above
    cost = constants.THRESHOLD_DOUBT / boxes * (SCORES - constants.USUAL_THRESHOLD) ** 2
    return round(float(SCORES[np.argmax(2 * right / (right + wrong + boxes) - cost)]), 2)
