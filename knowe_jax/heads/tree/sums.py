"""All that the head keeps, and the arithmetic of adding, moving and forgetting."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from flax import struct

from knowe_jax.heads.head import NO_PARENT
from knowe_jax.heads.tree.constants import CONSTANTS
from knowe_jax.heads.tree.grouping import (
    Grouped,
    blocks,
    centroids_without,
    grouped,
    photo_weights,
    sorting_keys,
)
from knowe_jax.heads.tree.texts import Texts
from knowe_jax.numerics import host_unit, named_leaves, rows_by_value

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
        texts: the names' vectors, under an encoder that reads them.
    """

    parents: np.ndarray
    owners: np.ndarray
    counts: np.ndarray
    means: np.ndarray
    scatter: np.ndarray
    texts: Texts | None = None

    @classmethod
    def empty(cls, dim: int, capacity: int) -> Self:
        shapes = (0,), (0, dim), (dim, dim)
        parents, owners = np.full(capacity, NO_PARENT, np.int32), np.zeros(0, np.int32)
        counts, means, scatter = (np.zeros(shape, np.float32) for shape in shapes)
        return cls(parents, owners, counts, means, scatter)

    @classmethod
    def from_arrays(cls, parents: np.ndarray, arrays: Mapping[str, np.ndarray]) -> Self:
        """The inverse of `arrays`, in a tree of `parents` [capacity]."""
        texts = [arrays[x] for name in Texts._fields if (x := f"texts.{name}") in arrays]
        own = {name: arrays[name] for name in ("owners", "counts", "means", "scatter")}
        return cls(parents, **own, texts=Texts(*texts) if texts else None)

    def arrays(self) -> dict[str, np.ndarray]:
        """Return all but `parents`, under the names that a model stores."""
        return {x: np.asarray(y) for x, y in named_leaves(self).items() if x != "parents"}

    def with_parents(self, parents: np.ndarray) -> Self:
        """Return the same sums in a tree of `parents` [capacity], which may have more columns."""
        texts = self.texts and self.texts.grown(len(parents))
        return replace(self, parents=parents.astype(np.int32), texts=texts)

    def weights_of(self, features: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return what each of features [n, dim] of columns [n] would count for, up to 1."""
        weights = np.ones(len(features), np.float32)
        if len(features):
            room = min(features.shape[1] / CONSTANTS.burst_dimensions, 1) ** 2
            reach = (
                min(
                    CONSTANTS.burst_distance,
                    CONSTANTS.burst_share * self._variance_with(features) + 1e-6,
                )
                * room
            )
            for _, block in _blocks_by_column(features, columns):
                weights[block] = photo_weights(host_unit(features[block]), reach)
        return weights

    def with_photos(self, features: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> Self:
        """Add features [n, dim] of columns [n], holding only a block of them at a time."""
        parts = _blocks_by_column(features, columns)
        groups = ((c, grouped(host_unit(features[block]), weights[block])) for c, block in parts)
        return self._extended(groups)._regrouped(
            np.r_[np.unique(self.owners), [c for c, _ in parts]]
        )

    def without_photos(
        self, features: np.ndarray, columns: np.ndarray, weights: np.ndarray
    ) -> Self:
        """Undo `with_photos`. Each class's count and mean, and the scatter within classes, are
        then as if it had never had these. Its centroids may lie otherwise."""
        sums, rows = self._only(~np.isin(self.owners, columns)), rows_by_value(self.owners)
        scatter, groups = self.scatter.astype(float), []
        for column, own in rows_by_value(columns).items():
            before = self.counts[rows[column]], self.means[rows[column]]
            points = host_unit(features[own])
            after = centroids_without(*before, points, weights[own])
            # Sums of squares around any one point add up. The class's mean keeps them small.
            offsets = np.concatenate([before[1], after[1], points], dtype=float)
            offsets -= np.average(before[1], 0, before[0])
            scatter += (offsets.T * np.r_[before[0], -after[0], -weights[own]]) @ offsets
            groups.append((column, Grouped(*after, after[1][:0])))
        sums = replace(sums, scatter=((scatter + scatter.T) / 2).astype(np.float32))
        return sums._extended(groups)._regrouped(np.zeros(0))

    def rearranged(self, sources: np.ndarray, targets: np.ndarray, parents: np.ndarray) -> Self:
        """Give all that columns [k] have to their targets [k], in a tree of these `parents`.

        Every column that has photos is among the sources.
        """
        target_of = np.zeros(len(self.parents), np.int32)
        target_of[sources] = targets
        texts = self.texts and self.texts.rearranged(sources, targets, len(parents))
        moved = replace(self, owners=target_of[self.owners], texts=texts).with_parents(parents)
        return moved._regrouped(target_of[np.unique(self.owners)])

    def without(self, columns: Sequence[int]) -> Self:
        """Drop these columns' own photos."""
        return self.scaled(~np.isin(np.arange(len(self.parents)), columns))

    def scaled(self, factors: np.ndarray) -> Self:
        """Multiply the weights of each column's photos by its factor [capacity].

        Their part of the scatter is not known, only its size. So all of it shrinks by that share.
        """
        own, sizes = (
            factors[self.owners].astype(np.float32),
            summed_squares(self.counts, self.means),
        )
        if np.all(own == 1):
            return self
        share = np.float32(sizes @ own / max(sizes.sum(), 1e-12))
        return replace(self, counts=own * self.counts, scatter=share * self.scatter)._only(own > 0)

    def plus(self, other: Self) -> Self:
        """Add the sums of other photos, whose columns mean the same classes."""
        both = replace(
            self,
            owners=np.r_[self.owners, other.owners],
            counts=np.r_[self.counts, other.counts],
            means=np.r_[self.means, other.means],
            scatter=self.scatter + other.scatter,
            texts=self.texts.plus(other.texts)
            if self.texts and other.texts
            else self.texts or other.texts,
        )
        return both._regrouped(np.r_[np.unique(self.owners), np.unique(other.owners)])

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
        return replace(
            self,
            owners=np.concatenate(owners),
            counts=np.concatenate(counts),
            means=np.concatenate(means),
            scatter=(scatter + _scatter(waiting)).astype(np.float32),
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


def _blocks_by_column(features: np.ndarray, columns: np.ndarray) -> list[tuple[int, np.ndarray]]:
    order = np.argsort(sorting_keys(features), kind="stable")
    by_column = rows_by_value(columns[order]).items()
    return [(column, block) for column, rows in by_column for block in blocks(order[rows])]


def _scatter(parts: list[np.ndarray]) -> np.ndarray:
    rows = np.concatenate(parts)
    return rows.T @ rows
