"""Flaws from normal photos alone: how far each patch departs from a Gaussian of normal patches.

A patch's departure is its Mahalanobis distance, as in PaDiM (Defard et al., 2021), but one Gaussian
serves all places, so parts need not be aligned. Boxes are in shares of the photo's sides.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from knowe_jax.detection import constants
from knowe_jax.detection.boxes import Detections, box_area, box_intersection

THRESHOLD = 0.5  # Of a strength.

_MOST_BOXES = 100


def zoom_for(size: tuple[int, int], tile: int) -> int:
    """Return the tiles along a side that show a photo at about its own resolution."""
    return int(np.clip(round(np.prod(size) ** 0.5 / tile), 1, constants.MOST_NORMAL_ZOOM))


def moments(patches: np.ndarray) -> np.ndarray:
    """Return what a photo [grid, grid, dim] adds to the sums [dim + 1, dim + 1].

    They are XᵀX, where X has a column of ones. The last entry counts the photos.
    """
    rows = patches.reshape(-1, patches.shape[2])
    rows = np.c_[rows, np.ones(len(rows), rows.dtype)]
    return rows.T @ rows / np.float32(len(rows))


class Gaussian(NamedTuple):
    """`mean` is [dim], and `whitening` [dim, dim]."""

    mean: np.ndarray
    whitening: np.ndarray

    @classmethod
    def of(cls, sums: np.ndarray) -> Self:
        sums = sums.astype(float) / sums[-1, -1]
        mean = sums[-1, :-1]
        covariance = sums[:-1, :-1] - np.outer(mean, mean)
        # Photos of one plain colour have no variance but that of rounding.
        ridge = constants.NORMAL_RIDGE * covariance.diagonal().mean() + 1e-5 * sums[:-1, :-1].max()
        root = np.linalg.cholesky(covariance + ridge * np.eye(len(mean)))
        return cls(mean.astype(np.float32), np.linalg.inv(root).T.astype(np.float32))

    def departures(self, patches: np.ndarray) -> np.ndarray:
        """Return logarithms [2, grid, grid]: of each patch's, and of their mean around it.

        The second shows large, faint flaws. It fades at the edges, where the background intrudes.
        """
        whitened = (patches - self.mean).reshape(-1, len(self.mean)) @ self.whitening
        squares, places = np.sum(whitened**2, 1).reshape(patches.shape[:2]), np.arange(len(patches))
        blur = np.exp(-0.5 * ((places - places[:, None]) / constants.WIDE_FLAW) ** 2)
        blur /= constants.WIDE_FLAW * (2 * np.pi) ** 0.5
        return np.log1p(np.stack([squares, blur @ squares @ blur]))

    def peaks(self, patches: np.ndarray) -> np.ndarray:
        """Return the greatest of each of the two, [2]."""
        return self.departures(patches).max((1, 2))


class Normal(NamedTuple):
    """One product. `usual` and `spread` [2] are those of the peaks of held-out normal photos."""

    zoom: int
    gaussian: Gaussian
    usual: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, zoom: int, sums: np.ndarray, peaks: np.ndarray) -> Self:
        """`peaks` are [photos, 2]. A guess at their spread counts for one photo."""
        squares = np.sum((peaks - peaks.mean(0)) ** 2, 0) + constants.LEAST_SPREAD**2
        return cls(zoom, Gaussian.of(sums), peaks.mean(0), np.sqrt(squares / len(peaks)))

    def strengths(self, patches: np.ndarray) -> np.ndarray:
        """Return [2, grid, grid], from 0 to 1. About one normal photo in 20 reaches a half."""
        excess = self.gaussian.departures(patches).T - self.usual
        beyond = (excess / self.spread).T - constants.FLAW_DEVIATIONS
        return THRESHOLD + beyond / (np.abs(beyond) + 3) / 2


def flaws_in(strengths: np.ndarray, threshold: float, known: np.ndarray) -> Detections:
    """Box the regions of `Normal.strengths`: those of single patches, and then any wider ones.

    A region that meets an earlier one is passed over, as is one that a `known` box [n, 4] explains.
    A small thing on a far larger one, such as a dent on a can, is not explained by it.
    """
    boxes, scores, grid = np.zeros((0, 4)), list[float](), strengths.shape[1]
    for own in strengths:
        for cells, score in itertools.islice(_regions(own, threshold), _MOST_BOXES):
            box = ((cells + np.array([-0.5, -0.5, 0.5, 0.5])) / grid).clip(0, 1)
            rivals = np.r_[boxes, known[box_area(known) < 10 * box_area(box)]]
            if not box_intersection(cells / grid, rivals).any():
                boxes, scores = np.r_[boxes, box], [*scores, score]
    return Detections(boxes, np.array(scores), threshold).ranked()


def _regions(strengths: np.ndarray, threshold: float) -> Iterator[tuple[np.ndarray, float]]:
    """Yield each peak's box [1, 4], in cells, and its height."""
    left, ground = strengths.copy(), np.median(strengths)
    while (peak := float(left.max())) >= threshold:
        is_high = strengths >= min((peak + ground) / 2, threshold)
        rows, columns = np.nonzero(_flooded(is_high, *divmod(int(left.argmax()), len(left))))
        left[rows, columns] = -1
        yield np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]), peak


def are_odd(peaks: np.ndarray) -> np.ndarray:
    """Return [n]: which of the peaks [n, 2] of normal photos stand far above the others."""
    offsets = peaks - np.median(peaks, 0)
    spread = np.maximum(1.48 * np.median(np.abs(offsets), 0), constants.LEAST_SPREAD)
    return (offsets > constants.ODD_DEVIATIONS * spread).any(1)


def _flooded(mask: np.ndarray, row: int, column: int) -> np.ndarray:
    """Return the part of a mask that is joined to one cell. The smallest install has no SciPy."""
    region, count = np.zeros_like(mask), 0
    region[row, column] = True
    while count < (count := int(region.sum())):
        wider = np.pad(region, 1)
        wider = wider[:-2] | wider[1:-1] | wider[2:]
        region = (wider[:, :-2] | wider[:, 1:-1] | wider[:, 2:]) & mask
    return region
