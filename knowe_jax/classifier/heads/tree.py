"""The head `tree`, which can do everything."""

import functools
from collections.abc import Mapping, Sequence
from typing import cast, final

import numpy as np

from knowe_jax.classifier.classes.catalogue import Catalogue
from knowe_jax.classifier.classes.columns import parents_of
from knowe_jax.classifier.heads.driver import Driver
from knowe_jax.classifier.lessons.learning import learned
from knowe_jax.classifier.lessons.lesson import Lesson
from knowe_jax.classifier.lessons.notes import Note
from knowe_jax.classifier.lessons.reading import Reading
from knowe_jax.classifier.lessons.review import review
from knowe_jax.classifier.store.snapshot import Snapshot
from knowe_jax.heads.head import Head
from knowe_jax.heads.tree.head import Tree
from knowe_jax.heads.tree.sums import Sums
from knowe_jax.taxonomy import Label


@final
class TreeDriver(Driver):
    reads_names = True

    @functools.cached_property
    def state(self) -> Sums:
        leaves, parents = self.now.leaves, parents_of(self.now.columns)
        if not leaves:
            return Sums.empty(self.dim, 0)
        return Sums.from_arrays(parents, leaves)

    @property
    def parents(self) -> set[Label]:
        return {label.parent for label in self.now.column_of}

    def scores(self, head: Head, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logits, familiarity = cast(Tree, head).scores(self.state, features)
        return np.asarray(logits), np.asarray(familiarity)

    def check_classes(self, labels: Sequence[Label]) -> None:
        """It learns classes anywhere."""

    def check_adding(self, labels: Sequence[Label]) -> None:
        """Its photos add up."""

    def taught(
        self, lesson: Lesson, reading: Reading | None, number: int, totals: Mapping[str, int]
    ) -> tuple[Snapshot, list[Note]]:
        before = self.catalogue()
        after, notes = learned(before, lesson, reading)
        return after.snapshot(), [*lesson.notes, *notes, *review(lesson, before, after)]

    def moved(self, old: Label, new: Label) -> Snapshot:
        return self.catalogue().moved(old, new).snapshot()

    def without(self, branch: Label) -> Snapshot:
        return self.catalogue().without(branch).snapshot()

    def catalogue(self, action: str = "") -> Catalogue:
        return Catalogue.of(self.now, self.state)
