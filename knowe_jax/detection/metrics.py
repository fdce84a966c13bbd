"""COCO's measures of finding, at an IoU of 0.5."""

import numpy as np

from knowe_jax.detection.boxes import box_iou

_IOU = 0.5


def true_positives(
    found: np.ndarray, truth: np.ndarray, may_match: np.ndarray | bool = True
) -> np.ndarray:
    """Return [n]: which boxes [n, 4], the best first, each claim one of `truth` [m, 4]."""
    ious, is_true = box_iou(found, truth) * may_match, np.zeros(len(found), bool)
    for row, own in enumerate(ious):
        if own.max(initial=0) >= _IOU:
            is_true[row], ious[:, own.argmax()] = True, 0
    return is_true


def average_precision(scores: np.ndarray, is_true: np.ndarray, wanted: int) -> float:
    """The mean, over 101 levels of recall, of the best precision at that recall or more."""
    right = np.cumsum(is_true[np.argsort(-scores, kind="stable")])
    best = np.maximum.accumulate((right / np.arange(1, len(right) + 1))[::-1])[::-1]
    return float(np.append(best, 0)[np.searchsorted(right / wanted, np.linspace(0, 1, 101))].mean())
