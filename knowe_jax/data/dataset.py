"""A labelled dataset in two splits, of images or of embeddings."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from knowe_jax.config import DataSettings
from knowe_jax.data.stored import Stored
from knowe_jax.storage import digest, file_sha256
from knowe_jax.taxonomy import Taxonomy


@dataclass(frozen=True)
class Split:
    """Attributes:
    inputs: uint8 images [n, h, w, c], paths or `Stored` images [n], or float32 features [n, dim].
    labels: int32 fine indices [n].
    conditions: [n], where known: the circumstances of each image, such as its recording.
    """

    inputs: np.ndarray
    labels: np.ndarray
    conditions: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Self:
        conditions = None if self.conditions is None else self.conditions[rows]
        return type(self)(self.inputs[rows], self.labels[rows], conditions)

    def rows_by_class(self, classes: int) -> list[np.ndarray]:
        ends = np.cumsum(np.bincount(self.labels, minlength=classes))
        return np.split(np.argsort(self.labels, kind="stable"), ends[:-1])

    @property
    def is_stored(self) -> bool:
        return isinstance(self.inputs.flat[0] if self.inputs.size else None, Stored)

    @functools.cached_property
    def file_hashes(self) -> list[str]:
        return [file_sha256(path) for path in self.inputs]

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the content, so that cached work follows the data and not its path."""
        if self.is_stored:
            return digest([image.identity for image in self.inputs], self.labels)[:16]
        content = self.file_hashes if self.inputs.dtype == object else self.inputs
        return digest(content, self.labels)[:16]


@dataclass(frozen=True)
class Dataset:
    taxonomy: Taxonomy
    train: Split
    test: Split
    has_parents: bool = True

    @classmethod
    def flat(cls, names: Sequence[str], train: Split, test: Split) -> Self:
        """Return a dataset without a hierarchy, in which each class stands for its own parent."""
        taxonomy = Taxonomy(tuple(names), tuple(names), tuple(range(len(names))))
        return cls(taxonomy, train, test, has_parents=False)

    @property
    def has_images(self) -> bool:
        return self.train.inputs.ndim != 2

    def describe(self) -> dict[str, str]:
        """Return what the work that uses this dataset is filed under."""
        return {
            "training data": f"{len(self.train.labels)} rows, {self.train.fingerprint}",
            "test data": f"{len(self.test.labels)} rows, {self.test.fingerprint}",
            "hierarchy": digest(self.taxonomy.parents)[:16],
        }

    def subset(self, settings: DataSettings) -> Self:
        """Apply `validation`, `train_per_class` and `test_per_class`, the same way in every run."""
        train, test = self.train, self.test
        if settings.validation:
            shuffled = self._shuffled(train)
            held = [rows[: max(1, round(settings.validation * len(rows)))] for rows in shuffled]
            is_held = np.isin(np.arange(len(train.labels)), np.concatenate(held))
            train, test = train.take(np.flatnonzero(~is_held)), train.take(np.flatnonzero(is_held))
        return dataclasses.replace(
            self,
            train=self._at_most(train, settings.train_per_class),
            test=self._at_most(test, settings.test_per_class),
        )

    def _at_most(self, split: Split, per_class: int) -> Split:
        if not per_class:
            return split
        kept = [rows[:per_class] for rows in self._shuffled(split)]
        return split.take(np.sort(np.concatenate(kept)))

    def _shuffled(self, split: Split) -> list[np.ndarray]:
        random = np.random.default_rng(0)
        return [random.permutation(rows) for rows in split.rows_by_class(len(self.taxonomy.fine))]
