"""A labelled dataset in two splits, of images or of embeddings."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

import numpy as np

from knowe_jax.config.schema import DataSettings
from knowe_jax.data.inputs import Images, Inputs
from knowe_jax.storage.files import digest
from knowe_jax.taxonomy import NO_PARENT, Taxonomy

Kind = TypeVar("Kind", bound=Inputs, covariant=True)
Other = TypeVar("Other", bound=Inputs)


@dataclass(frozen=True)
class Split(Generic[Kind]):
    """Attributes:
    labels: int32 fine indices [n].
    conditions: [n], where known: the circumstances of each image, such as its recording.
    """

    inputs: Kind
    labels: np.ndarray
    conditions: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Self:
        conditions = None if self.conditions is None else self.conditions[rows]
        return type(self)(self.inputs.take(rows), self.labels[rows], conditions)

    def rows_by_class(self, classes: int) -> list[np.ndarray]:
        ends = np.cumsum(np.bincount(self.labels, minlength=classes))
        return np.split(np.argsort(self.labels, kind="stable"), ends[:-1])

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the content, so that cached work follows the data and not its path."""
        return digest(self.inputs.content, self.labels)[:16]

    def holding(self, inputs: Other) -> "Split[Other]":
        return Split(inputs, self.labels, self.conditions)


@dataclass(frozen=True)
class Dataset(Generic[Kind]):
    taxonomy: Taxonomy
    train: Split[Kind]
    test: Split[Kind]
    has_parents: bool = True

    @classmethod
    def flat(cls, names: Sequence[str], train: Split[Kind], test: Split[Kind]) -> Self:
        """Return a dataset without a hierarchy, in which each class stands for its own parent."""
        taxonomy = Taxonomy(tuple(names), tuple(names), tuple(range(len(names))))
        return cls(taxonomy, train, test, has_parents=False)

    @property
    def has_images(self) -> bool:
        return isinstance(self.train.inputs, Images)

    @property
    def base(self) -> Split[Kind]:
        """What pretraining and session 0 may see: the training split without the new classes."""
        has_parent = self.taxonomy.coarse_labels(self.train.labels) != NO_PARENT
        return self.train if has_parent.all() else self.train.take(np.flatnonzero(has_parent))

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

    def _at_most(self, split: Split[Kind], per_class: int) -> Split[Kind]:
        if not per_class:
            return split
        kept = [rows[:per_class] for rows in self._shuffled(split)]
        return split.take(np.sort(np.concatenate(kept)))

    def _shuffled(self, split: Split[Kind]) -> list[np.ndarray]:
        random = np.random.default_rng(0)
        return [random.permutation(rows) for rows in split.rows_by_class(len(self.taxonomy.fine))]
