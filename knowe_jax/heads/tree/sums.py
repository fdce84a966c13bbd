"""All that the head keeps, and the arithmetic of adding, moving and forgetting."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from flax import struct

from knowe_jax.heads.tree.constants import CONSTANTS
from knowe_jax.heads.tree.directions import Directions, Terms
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
from knowe_jax.taxonomy import NO_PARENT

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
        directions: whose the scatter is, as far as that is kept.
        texts: the names' vectors, under an encoder that reads them.
    """

    parents: np.ndarray
    owners: np.ndarray
    counts: np.ndarray
    means: np.ndarray
    scatter: np.ndarray
    directions: Directions
    texts: Texts | None = None

    @classmethod
    def empty(cls, dim: int, capacity: int) -> Self:
        shapes = (0,), (0, dim), (dim, dim)
        parents, owners = np.full(capacity, NO_PARENT, np.int32), np.zeros(0, np.int32)
        counts, means, scatter = (np.zeros(shape, np.float32) for shape in shapes)
        return cls(parents, owners, counts, means, scatter, Directions.empty(dim))

    @classmethod
    def from_arrays(cls, parents: np.ndarray, arrays: Mapping[str, np.ndarray]) -> Self:
        """The inverse of `arrays`, in a tree of `parents` [capacity]. Directions may be missing."""
        texts = [arrays[x] for name in Texts._fields if (x := f"texts.{name}") in arrays]
        kept = [arrays[x] for name in Directions._fields if (x := f"directions.{name}") in arrays]
        directions = Directions(*kept) if kept else Directions.empty(len(arrays["scatter"]))
        own = {name: arrays[name] for name in ("owners", "counts", "means", "scatter")}
        return cls(parents, **own, directions=directions, texts=Texts(*texts) if texts else None)

    def arrays(self) -> dict[str, np.ndarray]:
        """Return all but `parents` and empty directions, under the names that a model stores."""
        absent = "parents" if len(self.directions.owners) else ("parents", "directions")
        leaves = named_leaves(self).items()
        return {name: np.asarray(leaf) for name, leaf in leaves if not name.startswith(absent)}

    def with_parents(self, parents: np.ndarray) -> Self:
        """Return the same sums in a tree of `parents` [capacity], which may have more columns."""
        texts = self.texts and self.texts.grown(len(parents))
        return replace(self, parents=parents.astype(np.int32), texts=texts)

    def weights_of(self, features: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return what each of features [n, dim] of columns [n] would count for, up to 1."""
        weights = np.ones(len(features), np.float32)
        if len(features):
            room = min(features.shape[1] / CONSTANTS.burst_dimensions, 1) ** 2
            share = CONSTANTS.burst_share * self._variance_with(features) + 1e-6
            reach = min(CONSTANTS.burst_distance, share) * room
            for _, block in _blocks_by_column(features, columns):
                weights[block] = photo_weights(host_unit(features[block]), reach)
        return weights

    def with_photos(self, features: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> Self:
        """Add features [n, dim] of columns [n], holding only a block of them at a time."""
        parts = _blocks_by_column(features, columns)
        groups = ((c, grouped(host_unit(features[block]), weights[block])) for c, block in parts)
        sources = np.r_[np.unique(self.owners), [c for c, _ in parts]]
        after = self._extended(groups)._regrouped(sources)
        return after._with_directions(self, columns, (features, weights))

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
        sums = sums._extended(groups)._regrouped(np.zeros(0))
        return sums._with_directions(self, columns, (features, -weights))

    def rearranged(self, sources: np.ndarray, targets: np.ndarray, parents: np.ndarray) -> Self:
        """Give all that columns [k] have to their targets [k], in a tree of these `parents`.

        Every column that has photos is among the sources.
        """
        target_of = np.zeros(len(self.parents), np.int32)
        target_of[sources] = targets
        texts = self.texts and self.texts.rearranged(sources, targets, len(parents))
        directions = self.directions._replace(owners=target_of[self.directions.owners])
        moved = replace(self, owners=target_of[self.owners], directions=directions, texts=texts)
        return moved.with_parents(parents)._merged(target_of[np.unique(self.owners)])

    def without(self, columns: Sequence[int]) -> Self:
        """Drop these columns' own photos."""
        return self.scaled(~np.isin(np.arange(len(self.parents)), columns))

    def scaled(self, factors: np.ndarray) -> Self:
        """Multiply the weights of each column's photos by its factor [capacity].

        Of what their directions leave of their part of the scatter, only the size is known. So all
        that no direction holds shrinks by that share.
        """
        own = factors[self.owners].astype(np.float32)
        if np.all(own == 1):
            return self
        rests = np.maximum(self.squares() - self.directions.squares(len(self.parents)), 0)
        share = np.float32(rests @ factors / max(rests.sum(), 1e-12))
        before, directions = self.directions.vectors, self.directions.scaled(factors)
        scatter = share * (self.scatter - _scatter([before])) + _scatter([directions.vectors])
        sums = replace(self, counts=own * self.counts, scatter=scatter, directions=directions)
        return sums._only(own > 0)

    def plus(self, other: Self) -> Self:
        """Add the sums of other photos, whose columns mean the same classes."""
        both = replace(
            self,
            owners=np.r_[self.owners, other.owners],
            counts=np.r_[self.counts, other.counts],
            means=np.r_[self.means, other.means],
            scatter=self.scatter + other.scatter,
            directions=self.directions.plus(other.directions),
            texts=self.texts.plus(other.texts)
            if self.texts and other.texts
            else self.texts or other.texts,
        )
        return both._merged(np.r_[np.unique(self.owners), np.unique(other.owners)])

    def squares(self) -> np.ndarray:
        """Return [capacity]: each column's part of the scatter's trace."""
        return np.bincount(self.owners, summed_squares(self.counts, self.means), len(self.parents))

    def freedoms(self) -> np.ndarray:
        """Return [capacity]: each column's part of the scatter's degrees of freedom."""
        return np.bincount(self.owners, np.maximum(self.counts - 1, 0), len(self.parents))

    def _merged(self, sources: np.ndarray) -> Self:
        """Make one class of each column that is more than once among `sources`."""
        return self._regrouped(sources)._with_directions(self, _repeated(sources))

    def _with_directions(
        self, before: Self, columns: np.ndarray, photos: Terms | None = None
    ) -> Self:
        """Follow a change of columns [n], to each of which a photo may have come or, with a weight
        below zero, from which one went.

        Classes share the directions as they do the scatter, since a small part is not missed. And
        a few of each stay out: with all of them, a small class's photos could be solved for.
        """
        squares = self.squares()
        by_share = CONSTANTS.most_directions * squares / max(squares.sum(), 1e-12)
        by_share[by_share < CONSTANTS.fewest_directions] = 0
        allowed = np.minimum(by_share, self.freedoms() - CONSTANTS.withheld_directions + 0.5)
        allowed = np.maximum(allowed, 0).astype(int)

        def terms(column: int, rows: np.ndarray) -> Iterator[Terms]:
            old, new = before.owners == column, self.owners == column
            # Sums of squares around any one point add up. The class's mean keeps them small.
            centre = np.average(self.means[new].astype(float), 0, self.counts[new])
            yield before.means[old] - centre, before.counts[old]
            yield self.means[new] - centre, -self.counts[new]
            if photos:
                for block in blocks(rows):
                    yield host_unit(photos[0][block]) - centre, photos[1][block]

        changes = {c: terms(c, rows) for c, rows in rows_by_value(columns).items() if allowed[c]}
        return replace(self, directions=self.directions.updated(changes, allowed))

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
        mixed = _repeated(sources).tolist()
        sums = self
        while mixed:
            rows = rows_by_value(sums.owners)
            parts = [(column, block) for column in mixed for block in blocks(rows[column])]
            groups = [(c, grouped(sums.means[block], sums.counts[block])) for c, block in parts]
            sums = sums._only(~np.isin(sums.owners, mixed))._extended(groups)
            mixed = _repeated(np.array([column for column, _ in parts])).tolist()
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


def _repeated(columns: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.bincount(columns.astype(int)) > 1)


def _scatter(parts: list[np.ndarray]) -> np.ndarray:
    rows = np.concatenate(parts)
    return rows.T @ rows
