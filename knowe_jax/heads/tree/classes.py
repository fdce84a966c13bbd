"""The sums, totalled for each class."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np

from knowe_jax.heads.head import NO_PARENT
from knowe_jax.heads.tree.sums import Sums, summed_squares


@dataclass(frozen=True, eq=False)
class Classes:
    """Each array has a row for each column.

    Attributes:
        counts, means: of the class's own photos.
    """

    sums: Sums
    counts: np.ndarray
    means: np.ndarray

    @classmethod
    def of(cls, sums: Sums) -> Self:
        capacity = len(sums.parents)
        counts = np.bincount(sums.owners, sums.counts, capacity).astype(np.float32)
        means = np.zeros((capacity, len(sums.scatter)), np.float32)
        if len(sums.owners):
            columns, starts = np.unique(sums.owners, return_index=True)
            shares = sums.counts / counts[sums.owners]
            is_whole = len(columns) == len(shares)
            means[columns] = (
                sums.means if is_whole else np.add.reduceat(shares[:, None] * sums.means, starts)
            )
        return cls(sums, counts, means)

    @functools.cached_property
    def has_photos(self) -> np.ndarray:
        return self.counts > 0

    @functools.cached_property
    def hosts(self) -> np.ndarray:
        """Each column's nearest ancestor that has photos of its own, or `NO_PARENT`."""
        parents = hosts = self.sums.parents
        while (is_open := (hosts != NO_PARENT) & ~self.has_photos[hosts]).any():
            hosts = np.where(is_open, parents[hosts], hosts)
        return hosts

    @functools.cached_property
    def is_mixed(self) -> np.ndarray:
        """Whether a class's own photos show several kinds, as those of a parent do.

        Beside such parents, a top-level class is taken for one whose children are yet to come.
        """
        is_host = np.isin(np.arange(len(self.counts)), self.hosts[self.has_photos])
        return is_host | (is_host.any() & self.has_photos & (self.sums.parents == NO_PARENT))

    @functools.cached_property
    def is_plain(self) -> np.ndarray:
        return self.has_photos & ~self.is_mixed

    @functools.cached_property
    def is_lone(self) -> np.ndarray:
        """Whether it has too few photos to hold one out."""
        return self.is_plain & (self.counts < 1.999)

    @functools.cached_property
    def squares(self) -> np.ndarray:
        """The summed squared distances of each class's own photos from their mean."""
        return summed_squares(self.counts, self.means)

    @functools.cached_property
    def freedom(self) -> float:
        """The degrees of freedom of `scatter`."""
        of_mixed = self.sums.counts[self.is_mixed[self.sums.owners]]
        return float(np.maximum(np.r_[self.counts[self.is_plain], of_mixed] - 1, 0).sum())

    def scatter(self) -> np.ndarray:
        """Return [dim, dim]: of photos around their classes, or a mixed class's centroids."""
        sums = self.sums
        rows = self.is_plain[sums.owners] & (sums.counts < self.counts[sums.owners])
        offsets = sums.means[rows] - self.means[sums.owners[rows]]
        return sums.scatter + (offsets.T * sums.counts[rows]) @ offsets

    def within_variance(self) -> float:
        """The expected squared distance of a photo from the true mean of its kind.

        A guess counts for one photo: that each class and its nearest are two photos of one.
        """
        means = self.means[self.has_photos]
        sample = means[:: 1 + len(means) // 256]
        squares = np.sum(sample**2, 1)[:, None] + np.sum(means**2, 1) - 2 * sample @ means.T
        guess = np.median(np.partition(squares, 1)[:, 1]) / 2 if len(means) > 1 else 0
        return max(float(np.trace(self.scatter()) + guess) / (self.freedom + 1), 1e-7)
