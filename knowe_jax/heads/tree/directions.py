"""Each class's part of the scatter, as a few directions, so that forgetting can take it out."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

import numpy as np

from knowe_jax.numerics import rows_by_value

Terms = tuple[np.ndarray, np.ndarray]
"""Rows [n, dim] and their weights [n], of either sign, in a sum of outer products."""


class Directions(NamedTuple):
    """Attributes:
    owners: [k], the column of each direction, in order.
    vectors: [k, dim], each column's longest first. Their outer products are in the scatter.
    """

    owners: np.ndarray
    vectors: np.ndarray

    @classmethod
    def empty(cls, dim: int) -> Self:
        return cls(np.zeros(0, np.int32), np.zeros((0, dim), np.float32))

    def squares(self, capacity: int) -> np.ndarray:
        """Return [capacity]: how much of the scatter's trace each column's directions hold."""
        return np.bincount(self.owners, np.sum(self.vectors**2, 1, dtype=float), capacity)

    def scaled(self, factors: np.ndarray) -> Self:
        """Multiply each column's part by its factor [capacity]."""
        roots = np.sqrt(factors[self.owners].astype(np.float32))
        return type(self)(self.owners[roots > 0], (roots[:, None] * self.vectors)[roots > 0])

    def plus(self, other: Self) -> Self:
        return type(self)(np.r_[self.owners, other.owners], np.r_[self.vectors, other.vectors])

    def updated(self, changes: Mapping[int, Iterable[Terms]], allowed: np.ndarray) -> Self:
        """Add terms to some columns' parts, and keep each one's `allowed` [capacity] longest."""
        kept = {column: self.vectors[rows] for column, rows in rows_by_value(self.owners).items()}
        for column, terms in changes.items():
            kept[column] = _principal_axes(kept.get(column, self.vectors[:0]), terms)
        parts = {column: kept[column][: allowed[column]] for column in sorted(kept)}
        owners = np.repeat(np.array([*parts], np.int32), [len(x) for x in parts.values()])
        return type(self)(owners, np.concatenate([self.vectors[:0], *parts.values()]))


def _principal_axes(vectors: np.ndarray, terms: Iterable[Terms]) -> np.ndarray:
    """Return orthogonal rows, the longest first, whose outer products add up to the positive part
    of those of `vectors` [k, dim] and the terms."""
    rows, weights, dim = vectors.astype(float), np.ones(len(vectors)), vectors.shape[1]
    total = None
    for more, their_weights in terms:
        rows, weights = np.r_[rows, more], np.r_[weights, their_weights]
        if total is not None or len(rows) > dim:
            total = (rows.T * weights) @ rows + (0 if total is None else total)
            rows, weights = rows[:0], weights[:0]
    if total is None:  # Few rows span a small space, in which the axes cost little.
        basis, inside = np.linalg.qr(rows.T)
        values, axes = np.linalg.eigh((inside * weights) @ inside.T)
        axes = basis @ axes
    else:
        values, axes = np.linalg.eigh(total)
    is_real = values > 1e-6 * np.abs(values).max(initial=0)
    return (axes[:, is_real] * np.sqrt(values[is_real])).T[::-1].astype(np.float32)
