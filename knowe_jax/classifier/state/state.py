"""What a model knows at one moment. Reading it needs no JAX."""

import functools
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from knowe_jax.classifier.state.ledger import Ledger
from knowe_jax.classifier.state.names import Names
from knowe_jax.classifier.state.normals import Normals
from knowe_jax.classifier.state.redirects import Redirects
from knowe_jax.classifier.state.scenes import Scenes
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.storage.arrays import Arrays
from knowe_jax.taxonomy import Label

if TYPE_CHECKING:
    from knowe_jax.heads.tree.sums import Sums

UNCOUNTED = -1  # Format 1 did not keep each class's number of photos.

Columns = tuple[Label | None, ...]


@dataclass(frozen=True, eq=False)
class State:
    """Attributes:
    head: the sums of `tree`. Any other head's state is its arrays, by the names of its fields.
    columns: the class in each column of the head, or `None` where it is free.
    unlisted: [capacity], each class's photos from before the ledger.
    scenes: what boxes have taught.
    normals: what normal photos have.
    scale: what deep pictures are converted by, once it has been taught any.
    """

    head: "Sums | Arrays"
    columns: Columns = ()
    ledger: Ledger = field(default_factory=Ledger.empty)
    unlisted: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    scenes: Scenes = field(default_factory=Scenes)
    redirects: Redirects = field(default_factory=Redirects)
    scale: Scale | None = None
    normals: Normals = field(default_factory=Normals)

    @property
    def sums(self) -> "Sums":
        assert not isinstance(self.head, dict), "Ask `HeadChoice.require_tree` first."
        return self.head

    @property
    def head_arrays(self) -> Arrays:
        return self.head if isinstance(self.head, dict) else self.head.arrays()

    @functools.cached_property
    def photos(self) -> np.ndarray:
        """[capacity]: how many photos had that very class for their label."""
        return self.unlisted + self.ledger.counts(len(self.columns))

    @functools.cached_property
    def column_of(self) -> dict[Label, int]:
        return {label: column for column, label in enumerate(self.columns) if label is not None}

    @functools.cached_property
    def names(self) -> Names:
        return Names(self.column_of)

    @property
    def name_vectors(self) -> np.ndarray:
        """[capacity, any width]. A row is zero unless the class's name was read."""
        return self.head_arrays.get("texts.vectors", np.zeros((len(self.columns), 0)))

    @functools.cached_property
    def named(self) -> frozenset[Label]:
        """The classes whose names were read."""
        return frozenset(self.classes_at(np.flatnonzero(self.name_vectors.any(1))))

    def classes_at(self, columns: np.ndarray) -> list[Label]:
        return [label for column in columns if (label := self.columns[column])]

    def photo_counts(self) -> dict[Label, int | None]:
        counts = {x: int(self.photos[self.column_of[x]]) for x in sorted(self.column_of)}
        return {label: None if count == UNCOUNTED else count for label, count in counts.items()}


def class_counts(classes: Collection[tuple[str, ...]]) -> str:
    coarse = sum(len(lineage) == 1 for lineage in classes)
    return f"{coarse} coarse and {len(classes) - coarse} fine classes"
