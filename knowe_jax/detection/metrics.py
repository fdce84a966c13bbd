"""COCO's measures of finding."""

import numpy as np

from knowe_jax.detection.boxes import box_iou

IOUS = np.linspace(0.5, 0.95, 10)


def matches(ious: np.ndarray, least: float = IOUS[0]) -> np.ndarray:
    """Return [n]: the true box that each found one, the best first, claims by `ious`, or −1."""
    claimed, is_free = np.full(len(ious), -1), np.ones(ious.shape[1])
    for row in np.flatnonzero((ious >= least).any(1)):
        if (own := ious[row] * is_free).max() >= least:
            claimed[row], is_free[own.argmax()] = own.argmax(), 0
    return claimed


def true_positives(
    found: np.ndarray, truth: np.ndarray, may_match: np.ndarray | bool = True
) -> np.ndarray:
    """Return [n]: which boxes [n, 4], the best first, each claim one of `truth` [m, 4]."""
    return matches(box_iou(found, truth) * may_match) >= 0


def average_precision(scores: np.ndarray, is_true: np.ndarray, wanted: int) -> float:
    """The mean, over 101 levels of recall, of the best precision at that recall or more."""
    right = np.cumsum(is_true[np.argsort(-scores, kind="stable")])
    best = np.maximum.accumulate((right / np.arange(1, len(right) + 1))[::-1])[::-1]
    return float(np.append(best, 0)[np.searchsorted(right / wanted, np.linspace(0, 1, 101))].mean())
