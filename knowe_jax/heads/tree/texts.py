"""What a model keeps of its classes' names. It needs no JAX."""

from typing import NamedTuple, Self

import numpy as np


class Texts(NamedTuple):
    """Attributes:
    vectors: [capacity, dim + 1], whose product with `[unit feature, 1]` is the fit. Zero for
        a class whose name was never read.
    listed: [capacity], the classes that were given by name, and so need no photos.
    blank: [dim], the unit feature of a grey picture, or zero while there are no photos.
    """

    vectors: np.ndarray
    listed: np.ndarray
    blank: np.ndarray

    @classmethod
    def empty(cls, dim: int, capacity: int) -> Self:
        vectors, blank = np.zeros((capacity, dim + 1), np.float32), np.zeros(dim, np.float32)
        return cls(vectors, np.zeros(capacity, bool), blank)

    def grown(self, capacity: int) -> Self:
        spare = self.empty(len(self.blank), capacity - len(self.listed))
        vectors, listed = np.r_[self.vectors, spare.vectors], np.r_[self.listed, spare.listed]
        return type(self)(vectors, listed, self.blank)

    def with_names(self, read: np.ndarray, vectors: list[np.ndarray], listed: np.ndarray) -> Self:
        """Give the columns `read` [k] their vectors, and mark those that are `listed`."""
        new = self._replace(vectors=self.vectors.copy(), listed=self.listed.copy())
        new.vectors[read], new.listed[listed] = (
            np.reshape(vectors, (-1, self.vectors.shape[1])),
            True,
        )
        return new

    def rearranged(self, sources: np.ndarray, targets: np.ndarray, capacity: int) -> Self:
        """Take the texts of columns [k] to their targets [k]. Of several, the last counts."""
        is_read = self.vectors[sources].any(1)
        moved = self.empty(len(self.blank), capacity).with_names(
            targets[is_read], [*self.vectors[sources[is_read]]], targets[self.listed[sources]]
        )
        return moved._replace(blank=self.blank)

    def plus(self, other: Self) -> Self:
        """Ours count, but a listed name, which may have had a description, beats a folder's."""
        is_theirs = ~self.vectors.any(1) | (other.listed & ~self.listed & other.vectors.any(1))
        vectors = np.where(is_theirs[:, None], other.vectors, self.vectors)
        blank = self.blank if self.blank.any() else other.blank
        return type(self)(vectors, self.listed | other.listed, blank)
