"""The two-level class hierarchy."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from knowe_jax.errors import InputError, first_few


class Label(NamedTuple):
    """A class by name. Two parents may have children of the same name."""

    coarse: str
    fine: str | None = None

    def __str__(self) -> str:
        return self.coarse if self.fine is None else f"{self.coarse}/{self.fine}"


def clean_name(name: str) -> str:
    """Make names that look alike equal: composed, with plain spaces, and bad bytes escaped."""
    text = name.encode(errors="backslashreplace").decode()
    return " ".join(unicodedata.normalize("NFC", text).split()) or text


@dataclass(frozen=True)
class Taxonomy:
    """Coarse and fine class names; `parents[f]` is the coarse index of fine class `f`.

    A *class id* covers both levels: coarse class `c` is `c`, fine class `f` is `len(coarse) + f`.
    """

    coarse: tuple[str, ...]
    fine: tuple[str, ...]
    parents: tuple[int, ...]

    @classmethod
    def from_labels(
        cls,
        coarse: Sequence[str],
        fine: Sequence[str],
        coarse_labels: np.ndarray,
        fine_labels: np.ndarray,
    ) -> Self:
        """Infer each fine class's parent from the two labels, each [n], of a set of images."""
        found: list[list[int]] = [[] for _ in fine]
        for child, parent in np.unique(np.stack([fine_labels, coarse_labels], axis=1), axis=0):
            found[child].append(int(parent))
        for name, parents in zip(fine, found, strict=True):
            if len(parents) > 1:
                raise InputError(
                    f"The fine class {name!r} has {len(parents)} parents: "
                    f"{first_few(repr(coarse[parent]) for parent in parents)}. Give it one."
                )
            if not parents:
                raise InputError(f"The fine class {name!r} has no images. Add some or remove it.")
        return cls(tuple(coarse), tuple(fine), tuple(parents[0] for parents in found))

    def coarse_labels(self, fine_labels: np.ndarray) -> np.ndarray:
        """Map fine indices [n] to their parents' indices [n]."""
        return np.asarray(self.parents, np.int32)[fine_labels]
