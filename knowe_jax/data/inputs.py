"""The four kinds of input that a dataset can hold."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, final

import numpy as np

from knowe_jax.data.photos.pictures.decoding import Ranged
from knowe_jax.storage.files import file_sha256


@dataclass(frozen=True, eq=False)
class Inputs:
    """`rows` has one entry for each image."""

    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(self.rows[chosen])

    @property
    def content(self) -> np.ndarray | list[str]:
        """What stands for the content in a hash, wherever the data lies."""
        return self.rows


@final
class Embeddings(Inputs):
    """Float32 features [n, dim]."""

    @property
    def dim(self) -> int:
        return self.rows.shape[1]


class Images(Inputs):
    """Rows that `open_picture` reads."""

    @property
    def size(self) -> tuple[int, int] | None:
        """The height and width of all of them, where that is known."""
        return None


@final
class Pixels(Images):
    """Uint8 images [n, height, width, channels]."""

    @property
    def size(self) -> tuple[int, int]:
        return self.rows.shape[1], self.rows.shape[2]


@final
class PhotoFiles(Images):
    """The paths [n] of photos, few enough to be hashed."""

    @functools.cached_property
    def content(self) -> list[str]:
        return [_identity(path, file_sha256) for path in self.rows]


@final
class StoredImages(Images):
    """`Stored` images [n] of a dataset that is too large to hash or to hold in memory."""

    @property
    def content(self) -> list[str]:
        return [_identity(image, lambda x: x.identity) for image in self.rows]


def _identity(row: object, of_file: Callable[[Any], str]) -> str:
    """A deep file's pixels depend on the dataset's range too."""
    return f"{of_file(row.file)} in {row.range!r}" if isinstance(row, Ranged) else of_file(row)
