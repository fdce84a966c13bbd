"""What counts as an object: a ridge regression on the detector's vectors, kept as sums."""

import numpy as np
from PIL import Image

from knowe_jax.classifier.objects.constants import ALIKE, FULL_FIT, NO_FIT, RIDGE
from knowe_jax.classifier.objects.geometry import areas, overlaps, shared_areas
from knowe_jax.classifier.objects.views import View, tiles_for, view
from knowe_jax.encoders.owlvit.detector import Detector


def sums_of(
    detector: Detector, image: Image.Image, boxes: np.ndarray, is_object: np.ndarray
) -> np.ndarray:
    """Return one photo's [dim + 2, dim + 1]: XᵀX above yᵀX, where X has a column of ones.

    They follow from the photo and its `boxes` [n, 4] alone, so they can be taken out again.
    """
    whole = view(detector, image)
    tiles = tiles_for(boxes[is_object], image.size, whole.area)
    views = (whole, *(view(detector, image, area) for area in tiles))
    return np.sum([_sums_in(own, boxes, is_object) for own in views], 0)


def weights_from(sums: np.ndarray) -> np.ndarray:
    """Return [dim + 1], with the bias last."""
    spreads, axes = np.linalg.eigh(sums[:-1].astype(float))
    # A photo that was taken back on another kind of device may leave a spread just below zero.
    return axes @ (axes.T @ sums[-1] / (spreads.clip(0) + RIDGE))


def _sums_in(own: View, boxes: np.ndarray, is_object: np.ndarray) -> np.ndarray:
    proposed, vectors = np.asarray(own.seen.boxes), np.asarray(own.seen.vectors, float)
    fits = overlaps(proposed, boxes[is_object]).max(1, initial=0)
    targets = ((fits - NO_FIT) / (FULL_FIT - NO_FIT)).clip(0, 1)
    # What nobody boxed may be an object all the same, so it is left out if it looks like one.
    inside = shared_areas(proposed, boxes[is_object]).max(1, initial=0)
    is_free = (inside < areas(proposed) / 2) & (fits < NO_FIT / 2)
    is_free &= overlaps(proposed, boxes[~is_object]).max(1, initial=0) < NO_FIT
    examples = vectors[fits >= min(FULL_FIT, max(fits.max(), NO_FIT))]
    likeness = (vectors @ examples.T).max(1, initial=-1 if len(examples) else 1)
    is_used = ~is_free | (likeness < ALIKE)
    rows = np.c_[vectors, np.ones(len(vectors)), targets][is_used]
    return rows.T @ rows[:, :-1]
