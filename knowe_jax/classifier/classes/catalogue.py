"""A tree of classes with all that is known of each, and the changes that keep it consistent."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from knowe_jax.classifier.classes.columns import (
    Columns,
    columns_of,
    holding,
    keeping,
    parents_of,
    renamed,
    with_ancestors,
)
from knowe_jax.classifier.lessons.ledger import Ledger
from knowe_jax.classifier.store.snapshot import Snapshot
from knowe_jax.errors import InputError
from knowe_jax.heads.tree.sums import Sums
from knowe_jax.numerics import pad_rows
from knowe_jax.taxonomy import Label


@dataclass(frozen=True, eq=False)
class Catalogue:
    """A snapshot under `tree`. A class exists while it has photos, a listed name or children.

    Attributes:
        unlisted: [capacity], each class's photos from before the ledger.
    """

    columns: Columns
    unlisted: np.ndarray
    ledger: Ledger
    sums: Sums

    @classmethod
    def of(cls, snapshot: Snapshot, sums: Sums) -> Self:
        return cls(snapshot.columns, snapshot.unlisted_photos, snapshot.ledger, sums)

    def snapshot(self) -> Snapshot:
        """The columns say who each class's parent is, so the head's copy of that is left out."""
        return Snapshot(self.columns, self.photos, self.ledger, self.sums.arrays())

    @functools.cached_property
    def photos(self) -> np.ndarray:
        return self.unlisted + self.ledger.counts(len(self.columns))

    def taught_classes(self) -> list[Label]:
        """The classes that stand by themselves, and not only as others' ancestors."""
        is_taught = (self.photos > 0) | (self.sums.texts.listed if self.sums.texts else False)
        return [label for c in np.flatnonzero(is_taught) if (label := self.columns[c])]

    def holding(self, labels: Iterable[Label]) -> Self:
        """Make room for these classes."""
        columns = holding(self.columns, labels)
        sums = self.sums.with_parents(parents_of(columns))
        return type(self)(columns, pad_rows(self.unlisted, len(columns)), self.ledger, sums)

    def emptied(self, labels: Iterable[Label]) -> Self:
        """Drop these classes' own photos."""
        columns, unlisted = columns_of([*labels], self.columns).tolist(), self.unlisted.copy()
        unlisted[columns] = 0
        ledger, sums = self.ledger.without_columns(columns), self.sums.without(columns)
        return type(self)(self.columns, unlisted, ledger, sums)

    def taken_back(self, entries: np.ndarray, features: np.ndarray) -> Self:
        """Take the ledger's entries [k] out of their classes, given their features [k, dim]."""
        leaving = self.ledger.take(entries)
        ledger = self.ledger.take(np.delete(np.arange(len(self.ledger.photos)), entries))
        sums = self.sums.without_photos(features, leaving.columns, leaving.weights)
        after = replace(self, ledger=ledger, sums=sums)
        empty = np.setdiff1d(leaving.columns, np.flatnonzero(after.photos)).tolist()
        return replace(after, sums=sums.without(empty))  # Rounding may have left a trace of them.

    def without(self, branch: Label) -> Self:
        """Forget a class and all below it."""
        taught = self.taught_classes()
        if all(label.is_within(branch) for label in taught):
            raise InputError(f"{branch} is all that the model knows. Delete the model instead.")
        emptied = self.emptied(label for label in taught if label.is_within(branch))
        return emptied._relabelled({x: x for x in taught if not x.is_within(branch)})

    def moved(self, old: Label, new: Label) -> Self:
        """Give a branch a new path. Classes that then have one path are merged."""
        # In a merge, the class that stays keeps its own text.
        taught = sorted(self.taught_classes(), key=lambda x: not x.is_within(old))
        return self._relabelled({label: renamed(label, old, new) for label in taught})

    def tidied(self) -> Self:
        """Drop the classes that are left with nothing."""
        if not (taught := self.taught_classes()):
            raise InputError("Those photos are all that the model knows. Delete the model instead.")
        return self._relabelled({label: label for label in taught})

    def _relabelled(self, becomes: Mapping[Label, Label]) -> Self:
        """Keep only these classes, under new paths. Of several with one path, the last names it."""
        columns = holding(keeping(self.columns, with_ancestors(becomes.values())), becomes.values())
        sources, targets = (
            columns_of([*becomes], self.columns),
            columns_of([*becomes.values()], columns),
        )
        sums = self.sums.rearranged(sources, targets, parents_of(columns))
        target_of = np.zeros(len(columns), np.int32)
        target_of[sources] = targets
        ledger = self.ledger._replace(columns=target_of[self.ledger.columns])
        if len(set(becomes.values())) < len(becomes):
            ledger = ledger.merged()
        unlisted = np.bincount(targets, self.unlisted[sources], len(columns)).astype(int)
        return type(self)(columns, unlisted, ledger, sums)
