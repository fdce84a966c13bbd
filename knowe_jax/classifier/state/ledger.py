"""Which photos a model was taught, as digests."""

from typing import NamedTuple, Self

import numpy as np

UNKNOWN = 0  # In place of a digest.

_ODD = np.uint64(0x9E3779B97F4A7C15)


class Ledger(NamedTuple):
    """One entry, of 24 bytes, for each photo and class that it was taught as.

    Attributes:
        photos: [n] uint64, the digest of its pixels or of its embedding. That is its identity.
        files: [n] uint64, the digest of its file, which finds it without decoding.
        columns: [n] int32, its class.
        weights: [n] float32, how much of it the sums hold, and so how much to take back.
    """

    photos: np.ndarray
    files: np.ndarray
    columns: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, *fields: np.ndarray) -> Self:
        kinds = np.uint64, np.uint64, np.int32, np.float32
        return cls(*(np.asarray(x, kind) for x, kind in zip(fields, kinds, strict=True)))

    @classmethod
    def empty(cls) -> Self:
        return cls.of(*np.zeros((4, 0)))

    @property
    def keys(self) -> np.ndarray:
        return entry_keys(self.photos, self.columns)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(field[rows] for field in self))

    def extended(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(self, other, strict=True)))

    def without_columns(self, columns: list[int]) -> Self:
        return self.take(~np.isin(self.columns, columns))

    def merged(self) -> Self:
        """Make one entry of those that have one photo and one class."""
        _, first, places = np.unique(self.keys, return_index=True, return_inverse=True)
        weights = np.bincount(places, self.weights, len(first)).astype(np.float32)
        return self.take(first)._replace(weights=weights).take(np.argsort(first))

    def in_files(self, photos: np.ndarray, files: np.ndarray) -> Self:
        """Follow these photos [n] to their files [n], as after their metadata were edited."""
        places = places_in(photos, self.photos)
        is_kept = (places < 0) | np.isin(self.files, files)
        return self._replace(files=np.where(is_kept, self.files, files[places]))

    def counts(self, capacity: int) -> np.ndarray:
        """Return [capacity]: the entries of each column."""
        return np.bincount(self.columns, minlength=capacity)

    def photos_in(self, files: np.ndarray) -> np.ndarray:
        """Map digests of files [n] to those of their photos [n], or to `UNKNOWN`."""
        places = places_in(self.files, files)
        return np.append(self.photos, np.uint64(UNKNOWN))[places]


def entry_keys(photos: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return [n]: one number for each pair of a photo [n] and a column [n]."""
    return photos + columns.astype(np.uint64) * _ODD


def places_in(values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return [n]: where each of `wanted` [n] first stands in `values`, or −1.

    >>> places_in(np.array([7, 3, 7]), np.array([3, 7, 9])).tolist()
    [1, 0, -1]
    """
    if not len(values):
        return np.full(len(wanted), -1)
    order = np.argsort(values, kind="stable")
    places = order[np.searchsorted(values, wanted, sorter=order).clip(max=len(values) - 1)]
    return np.where(values[places] == wanted, places, -1)
