"""The sums, totalled for each class and branch."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np

from knowe_jax.heads.head import NO_PARENT
from knowe_jax.heads.tree.sums import Sums, summed_squares
from knowe_jax.numerics import rows_by_value

_NEIGHBOURS_SAMPLED = 256
_USUAL_VARIANCE = 0.2  # For a model of one photo.


@dataclass(frozen=True, eq=False)
class Classes:
    """A class is known if it or one below it has photos. The arrays have a row for each column.

    Attributes:
        depths: 1 at the top level, and 0 for a column that is not known.
        children: the known children of each class that has any, and of `NO_PARENT`.
        counts, means: of the class's own photos.
        branch_counts, branch_means: of those and all below.
    """

    sums: Sums
    depths: np.ndarray
    children: dict[int, np.ndarray]
    counts: np.ndarray
    means: np.ndarray
    branch_counts: np.ndarray
    branch_means: np.ndarray

    @classmethod
    def of(cls, sums: Sums) -> Self:
        parents, capacity = sums.parents, len(sums.parents)
        counts = np.bincount(sums.owners, sums.counts, capacity).astype(float)
        totals = _added_up(sums.owners, sums.counts, sums.means, capacity)
        depths, above = np.ones(capacity, int), parents
        while (above != NO_PARENT).any():
            depths += above != NO_PARENT
            above = np.where(above == NO_PARENT, NO_PARENT, parents[above])
        branch_counts, branch_totals = counts.copy(), totals.copy()
        for depth in range(depths.max(), 1, -1):
            level = np.flatnonzero(depths == depth)
            branch_counts += np.bincount(parents[level], branch_counts[level], capacity)
            branch_totals += _added_up(parents, depths == depth, branch_totals, capacity)
        known = np.flatnonzero(branch_counts)
        return cls(
            sums,
            depths * (branch_counts > 0),
            {parent: known[rows] for parent, rows in rows_by_value(parents[known]).items()},
            counts,
            totals / np.maximum(counts, 1e-9, dtype=np.float32)[:, None],
            branch_counts,
            branch_totals / np.maximum(branch_counts, 1e-9, dtype=np.float32)[:, None],
        )

    @functools.cached_property
    def is_parent(self) -> np.ndarray:
        return np.isin(np.arange(len(self.counts)), list(self.children))

    @functools.cached_property
    def is_leaf(self) -> np.ndarray:
        return (self.counts > 0) & ~self.is_parent

    @functools.cached_property
    def squares(self) -> np.ndarray:
        """[capacity]: the summed squared distances of each class's own photos from their mean."""
        return summed_squares(self.counts, self.means)

    def within_variance(self) -> float:
        """The expected squared distance of a photo from the true mean of its finest class."""
        leaves = self.is_leaf
        # Beside deeper ones, a top-level class may be a parent whose children are yet to come.
        leaves = deeper if (deeper := leaves & (self.depths > 1)).any() else leaves
        total = self.squares[leaves].sum() + self._guessed_variance()
        return max(total / (np.sum(self.counts[leaves] - 1) + 1), 1e-7)

    def _guessed_variance(self) -> float:
        """What counts for one photo: the variance around parents' centroids or, without those,
        as if each class and its nearest neighbour were two photos of one."""
        rows = self.is_parent[self.sums.owners]
        counts = self.sums.counts[rows]
        if (freedom := np.sum(counts - 1)) >= 1:
            return summed_squares(counts, self.sums.means[rows]).sum() / freedom
        means = self.means[self.is_leaf]
        if len(means) < 2:
            return _USUAL_VARIANCE
        sample = means[:: 1 + len(means) // _NEIGHBOURS_SAMPLED]
        squares = np.sum(sample**2, 1)[:, None] + np.sum(means**2, 1) - 2 * sample @ means.T
        return float(np.median(np.partition(squares, 1)[:, 1])) / 2


def _added_up(targets: np.ndarray, weights: np.ndarray, rows: np.ndarray, size: int) -> np.ndarray:
    """Return [size, dim]: the weighted sum of the rows [n, dim] that have each target [n]."""
    from scipy.sparse import csr_array

    used = np.flatnonzero(weights)
    entries = weights[used].astype(np.float32), (targets[used], used)
    return csr_array(entries, shape=(size, len(rows))) @ rows
