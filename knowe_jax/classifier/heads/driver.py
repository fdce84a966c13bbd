"""What a model's head can do. Nothing else asks which head it is."""

import abc
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NoReturn

import numpy as np

from knowe_jax.classifier.classes.catalogue import Catalogue
from knowe_jax.classifier.lessons.lesson import Lesson
from knowe_jax.classifier.lessons.notes import Note
from knowe_jax.classifier.lessons.reading import Reading
from knowe_jax.classifier.store.snapshot import Snapshot
from knowe_jax.errors import InputError
from knowe_jax.heads.head import Head
from knowe_jax.numerics import PyTree
from knowe_jax.taxonomy import Label


@dataclass(frozen=True, eq=False)
class Driver(abc.ABC):
    """One head with what it knows now. A change returns the next snapshot, or is refused."""

    name: str
    head: Head
    now: Snapshot
    dim: int
    reads_names: ClassVar[bool]

    @property
    @abc.abstractmethod
    def state(self) -> PyTree: ...

    @property
    @abc.abstractmethod
    def parents(self) -> Container[Label]:
        """The classes that, as an answer, mean "kind unknown"."""

    @abc.abstractmethod
    def scores(self, head: Head, features: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return logits [n, capacity] and any familiarities [n], as `head`'s options give them."""

    @abc.abstractmethod
    def check_classes(self, labels: Sequence[Label]) -> None:
        """Refuse a lesson of classes that it cannot learn."""

    @abc.abstractmethod
    def check_adding(self, labels: Sequence[Label]) -> None:
        """Refuse to add photos to these classes, which have some."""

    @abc.abstractmethod
    def taught(
        self, lesson: Lesson, reading: Reading | None, number: int, totals: Mapping[str, int]
    ) -> tuple[Snapshot, list[Note]]:
        """Learn the model's lesson `number`, from 0. `totals` has any known child counts."""

    @abc.abstractmethod
    def moved(self, old: Label, new: Label) -> Snapshot: ...

    @abc.abstractmethod
    def without(self, branch: Label) -> Snapshot: ...

    @abc.abstractmethod
    def catalogue(self, action: str) -> Catalogue:
        """Return the sums that `action` needs, which only `tree` keeps."""

    def refuse(self, action: str, cause: str = "", remedy: str = "") -> NoReturn:
        raise InputError(
            f"{cause}The model's head, {self.name}, cannot {action}. {remedy}A model made by "
            "`knowe new` can: make one from your photos."
        )
