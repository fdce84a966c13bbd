"""All that the head keeps, and the arithmetic of adding, moving and forgetting."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from flax import struct

from knowe_jax.heads.head import NO_PARENT
from knowe_jax.heads.tree.grouping import Grouped, blocks, grouped, photo_weights, sorting_keys
from knowe_jax.numerics import host_unit, rows_by_value

# Photos nearer than this cosine distance are partly one photo. Different photos of one product
# are hardly ever so near. Where all features are close together, their variance sets the scale.
BURST_DISTANCE = 0.03
_BURST_SHARE = 0.2
_ROOMY = 32  # In fewer dimensions, different rows are that near by chance.
_ROWS_AT_ONCE = 4096


@struct.dataclass
class Sums:
    """Statistics of features of length 1. A class has a centroid for every few of its photos.

    Attributes:
        parents: [capacity], each column's parent, or `NO_PARENT`.
        owners: [centroids], the column of each centroid, in order.
        counts: [centroids], the photos behind each. Copies and burst shots share a count.
        means: [centroids, dim].
        scatter: [dim, dim], of all photos around their centroids.
    """

    parents: np.ndarray
    owners: np.ndarray
    counts: np.ndarray
    means: np.ndarray
    scatter: np.ndarray

    @classmethod
    def empty(cls, dim: int, capacity: int) -> Self:
        shapes = (0,), (0, dim), (dim, dim)
        parents, owners = np.full(capacity, NO_PARENT, np.int32), np.zeros(0, np.int32)
        return cls(parents, owners, *(np.zeros(shape, np.float32) for shape in shapes))

    def with_photos(self, features: np.ndarray, columns: np.ndarray) -> Self:
        """Add features [n, dim] of columns [n], holding only a block of them at a time."""
        room = min(features.shape[1] / _ROOMY, 1) ** 2
        reach = min(BURST_DISTANCE, _BURST_SHARE * self._variance_with(features) + 1e-6) * room
        order = np.argsort(sorting_keys(features), kind="stable")
        by_column = rows_by_value(columns[order]).items()
        parts = [(column, block) for column, rows in by_column for block in blocks(order[rows])]

        def summary(block: np.ndarray) -> Grouped:
            points = host_unit(features[block])
            return grouped(points, photo_weights(points, reach))

        added = self._extended((column, summary(block)) for column, block in parts)
        return added._regrouped(np.r_[np.unique(self.owners), [column for column, _ in parts]])

    def rearranged(self, targets: np.ndarray, parents: np.ndarray) -> Self:
        """Give each column's photos to its target [capacity], in a tree of these `parents`."""
        sources = np.unique(self.owners)
        moved = replace(self, owners=targets[self.owners].astype(np.int32))
        return replace(moved, parents=parents.astype(np.int32))._regrouped(targets[sources])

    def without(self, columns: Sequence[int]) -> Self:
        """Drop these columns' own photos. One that has children stays as their parent.

        Their part of the scatter is not known, only its size. So all of it shrinks by that share.
        """
        kept = ~np.isin(self.owners, columns)
        sizes = summed_squares(self.counts, self.means)
        share = np.float32(sizes[kept].sum() / max(sizes.sum(), 1e-12))
        sums = self._only(kept)
        # A column with no photos at or below it is free, and must not keep its parent.
        in_use, above = np.zeros(len(self.parents), bool), np.unique(sums.owners)
        while len(above):
            in_use[above] = True
            above = np.setdiff1d(self.parents[above], [NO_PARENT])
        parents = np.where(in_use, self.parents, NO_PARENT)
        return replace(sums, parents=parents, scatter=share * self.scatter)

    def _variance_with(self, features: np.ndarray) -> float:
        """The total variance of all photos, known and new."""
        starts = range(0, len(features), _ROWS_AT_ONCE)
        total = sum(host_unit(features[i : i + _ROWS_AT_ONCE]).sum(0, float) for i in starts)
        mean = (total + self.counts @ self.means) / (len(features) + self.counts.sum())
        return max(1 - float(mean @ mean), 0)

    def _only(self, rows: np.ndarray) -> Self:
        owners, counts, means = self.owners[rows], self.counts[rows], self.means[rows]
        return replace(self, owners=owners, counts=counts, means=means)

    def _extended(self, groups: Iterable[tuple[int, Grouped]]) -> Self:
        owners, counts, means = [self.owners], [self.counts], [self.means]
        scatter, waiting, rows = self.scatter.astype(float), [self.means[:0]], 0
        for column, group in groups:
            owners.append(np.full(len(group.counts), column, np.int32))
            counts.append(group.counts)
            means.append(group.means)
            waiting.append(group.residuals)
            if (rows := rows + len(group.residuals)) >= _ROWS_AT_ONCE:
                scatter, waiting, rows = scatter + _scatter(waiting), [self.means[:0]], 0
        return type(self)(
            self.parents,
            np.concatenate(owners),
            np.concatenate(counts),
            np.concatenate(means),
            (scatter + _scatter(waiting)).astype(np.float32),
        )

    def _regrouped(self, sources: np.ndarray) -> Self:
        """Cluster again the centroids of each column that is more than once among `sources`."""
        mixed = np.flatnonzero(np.bincount(sources.astype(int)) > 1).tolist()
        sums = self
        while mixed:
            rows = rows_by_value(sums.owners)
            parts = [(column, block) for column in mixed for block in blocks(rows[column])]
            groups = [(c, grouped(sums.means[block], sums.counts[block])) for c, block in parts]
            sums = sums._only(~np.isin(sums.owners, mixed))._extended(groups)
            mixed = np.flatnonzero(np.bincount([column for column, _ in parts]) > 1).tolist()
        return sums._only(np.argsort(sums.owners, kind="stable"))


def summed_squares(counts: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Return [k]: the squared distances of photos from their means [k, dim], summed for each.

    Features of length 1 need no stored sum of squares: the shorter their mean, the more they vary.
    """
    return counts * np.maximum(1 - np.einsum("kd,kd->k", means, means, dtype=float), 0)


def _scatter(parts: list[np.ndarray]) -> np.ndarray:
    rows = np.concatenate(parts)
    return rows.T @ rows
