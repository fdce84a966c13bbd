"""The sums, totalled for each class."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from knowe_jax.heads.tree.constants import CONSTANTS
from knowe_jax.heads.tree.directions import Directions
from knowe_jax.heads.tree.sums import Sums, summed_squares
from knowe_jax.numerics import rows_by_value
from knowe_jax.taxonomy import NO_PARENT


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
    def is_host(self) -> np.ndarray:
        """Whether a class has photos of its own, and a class with photos below it."""
        return np.isin(np.arange(len(self.counts)), self.hosts[self.has_photos])

    @functools.cached_property
    def is_mixed(self) -> np.ndarray:
        """Whether a class's own photos show several kinds, as those of a parent do.

        Beside such parents, a top-level class is taken for one whose children are yet to come.
        """
        is_top = self.has_photos & (self.sums.parents == NO_PARENT)
        return self.is_host | (self.is_host.any() & is_top)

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
    def impure(self) -> Directions:
        """The hosts' part of the sums' scatter, which `scatter` leaves out.

        A host's centroid often holds two children that look alike, and whitening by that would hide
        just what tells them apart. It is left out as far as the children have a scatter of their
        own, and as far as its directions are kept. A large host keeps few, but its centroids are
        pure.
        """
        sums, capacity = self.sums, len(self.counts)
        kept = np.bincount(sums.directions.owners, minlength=capacity)
        known = np.minimum(kept / np.maximum(sums.freedoms() - CONSTANTS.withheld_directions, 1), 1)
        hosted = self.has_photos & (self.hosts != NO_PARENT)
        children = np.bincount(self.hosts[hosted], minlength=capacity)
        enough = np.clip((self.counts[hosted] - 1) / CONSTANTS.enough_freedom, 0, 1)
        varied = np.bincount(self.hosts[hosted], enough, capacity)
        # Like centroids, directions follow the order of the lessons. Smaller classes must not.
        is_clustered = np.bincount(sums.owners, minlength=capacity) > 1
        return sums.directions.scaled(is_clustered * known * varied / np.maximum(children, 1))

    @functools.cached_property
    def freedom(self) -> float:
        """The degrees of freedom of `scatter`."""
        left = 1 - self.impure.squares(len(self.counts)) / np.maximum(self.sums.squares(), 1e-12)
        of_mixed = (self.sums.freedoms() * np.maximum(left, 0))[self.is_mixed].sum()
        return float(np.maximum(self.counts[self.is_plain] - 1, 0).sum() + of_mixed)

    def children(self, among: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each host with the columns of its children, of those marked in [capacity]."""
        hosted = np.flatnonzero(among & (self.hosts != NO_PARENT))
        for host, rows in rows_by_value(self.hosts[hosted]).items():
            yield host, hosted[rows]

    def centroids(self, column: int) -> slice:
        """Return the rows of a class in the sums."""
        return slice(*np.searchsorted(self.sums.owners, [column, column + 1]))

    def scatter(self) -> np.ndarray:
        """Return [dim, dim]: of photos around their classes, or a mixed class's centroids."""
        sums, impure = self.sums, self.impure.vectors
        rows = self.is_plain[sums.owners] & (sums.counts < self.counts[sums.owners])
        offsets = sums.means[rows] - self.means[sums.owners[rows]]
        return sums.scatter + (offsets.T * sums.counts[rows]) @ offsets - impure.T @ impure

    def within_variance(self) -> float:
        """The expected squared distance of a photo from the true mean of its kind.

        A guess counts for one photo: that each class and its nearest are two photos of one.
        """
        means = self.means[self.has_photos]
        sample = means[:: 1 + len(means) // 256]
        squares = np.sum(sample**2, 1)[:, None] + np.sum(means**2, 1) - 2 * sample @ means.T
        guess = np.median(np.partition(squares, 1)[:, 1]) / 2 if len(means) > 1 else 0
        return max(float(np.trace(self.scatter()) + guess) / (self.freedom + 1), 1e-7)
