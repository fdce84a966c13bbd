"""Which detection continues which track: by where it was followed to, or else by its colours."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from knowe_jax.detection.boxes import box_area, box_centres, box_intersection, box_iou, box_sides
from knowe_jax.tracking import constants

_LEVELS = 4  # Of each channel.


def colours_in(image: Image.Image, boxes: np.ndarray) -> np.ndarray:
    """Return [n, 64], of length 1: the roots of the colour histograms of boxes [n, 4]."""
    found = np.zeros((len(boxes), _LEVELS**3))
    for row, box in enumerate(boxes.clip(0, np.tile(image.size, 2)).tolist()):
        pixels = np.asarray(image.resize((16, 16), Image.Resampling.NEAREST, box)).reshape(-1, 3)
        # A colour is shared among the levels around it, so that a little more light changes little.
        shares = (1 - np.abs(pixels.T[..., None] / 255 * (_LEVELS - 1) - range(_LEVELS))).clip(0)
        found[row] = np.einsum("pr,pg,pb->rgb", *shares).ravel() / len(pixels)
    return np.sqrt(found)


def overlaps(followed: np.ndarray, found: np.ndarray, were_cut: np.ndarray) -> np.ndarray:
    """Return [followed, found]: the IoU, or the covered share of a box that the frame had cut."""
    covered = box_intersection(followed, found) / box_area(followed)[:, None].clip(1e-9)
    ious = box_iou(followed, found)
    fits = np.where(were_cut[:, None], (covered + ious) / 2, ious)
    return np.where(fits >= constants.LEAST_OVERLAP, fits, 0)


def resemblances(
    guessed: np.ndarray, found: np.ndarray, likeness: np.ndarray, reaches: np.ndarray
) -> np.ndarray:
    """Return [guessed, found], for tracks that were lost and may be `reaches` [guessed] away."""
    distances = np.linalg.norm(box_centres(guessed)[:, None] - box_centres(found), axis=2)
    nearness = 1 - distances / (reaches + box_sides(guessed).max(1))[:, None]
    sizes = box_area(guessed)[:, None] / box_area(found)
    is_alike = (likeness >= constants.LEAST_LIKENESS) & (sizes > 1 / 4) & (sizes < 4)
    return np.where(is_alike, nearness.clip(0) * (likeness - constants.LEAST_LIKENESS), 0)


def best_pairs(merits: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield rows with columns, each once and the best first, while their merit is above 0."""
    rows, columns = np.nonzero(merits > 0)
    taken_rows, taken_columns = set(), set()
    for place in np.argsort(-merits[rows, columns], kind="stable"):
        row, column = int(rows[place]), int(columns[place])
        if row not in taken_rows and column not in taken_columns:
            taken_rows.add(row)
            taken_columns.add(column)
            yield row, column
