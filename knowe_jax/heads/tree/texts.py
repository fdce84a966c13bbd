"""What a model keeps of its classes' names."""

from typing import NamedTuple, Self

import numpy as np

from knowe_jax.numerics import pad_rows


class Texts(NamedTuple):
    """Attributes:
    vectors: [capacity, dim + 1], whose product with `[unit feature, 1]` is the fit. Zero for
        a class whose name was never read.
    listed: [capacity], the classes that were given by name, and so need no photos.
    """

    vectors: np.ndarray
    listed: np.ndarray

    @classmethod
    def empty(cls, dim: int, capacity: int) -> Self:
        return cls(np.zeros((capacity, dim + 1), np.float32), np.zeros(capacity, bool))

    def grown(self, capacity: int) -> Self:
        return type(self)(pad_rows(self.vectors, capacity), pad_rows(self.listed, capacity))

    def with_names(self, read: np.ndarray, vectors: np.ndarray, listed: np.ndarray) -> Self:
        """Give the columns `read` [k] their vectors [k, dim + 1], and mark the `listed` ones."""
        new = type(self)(self.vectors.copy(), self.listed.copy())
        new.vectors[read], new.listed[listed] = vectors.reshape(-1, self.vectors.shape[1]), True
        return new

    def rearranged(self, sources: np.ndarray, targets: np.ndarray, capacity: int) -> Self:
        """Take the texts of columns [k] to their targets [k]. Of several, the last counts."""
        is_read, empty = (
            self.vectors[sources].any(1),
            self.empty(self.vectors.shape[1] - 1, capacity),
        )
        listed = targets[self.listed[sources]]
        return empty.with_names(targets[is_read], self.vectors[sources[is_read]], listed)

    def plus(self, other: Self) -> Self:
        """Ours count, but a listed name, which may have had a description, beats a folder's."""
        is_theirs = ~self.vectors.any(1) | (other.listed & ~self.listed & other.vectors.any(1))
        vectors = np.where(is_theirs[:, None], other.vectors, self.vectors)
        return type(self)(vectors, self.listed | other.listed)
