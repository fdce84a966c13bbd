"""The other heads: parents that are fixed by `fit`, and children that are learned at one go."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NoReturn, final

import jax
import numpy as np

from knowe_jax.classifier.classes.columns import columns_of, holding, keeping, parents_of, renamed
from knowe_jax.classifier.heads.driver import Driver
from knowe_jax.classifier.lessons.ledger import Ledger
from knowe_jax.classifier.lessons.lesson import Lesson
from knowe_jax.classifier.lessons.notes import Note
from knowe_jax.classifier.lessons.reading import Reading
from knowe_jax.classifier.store.snapshot import Snapshot
from knowe_jax.errors import InputError, first_few, unknown
from knowe_jax.heads import teaching
from knowe_jax.heads.head import Head
from knowe_jax.methods.catalogue import TEACHABLE
from knowe_jax.numerics import PyTree, named_leaves, pad_rows
from knowe_jax.storage.arrays import Arrays
from knowe_jax.taxonomy import Label

_SEED = 0
_DIVERGED = "The head stopped being finite. Scale the embeddings down."


@final
class TwoLevelDriver(Driver):
    """A parent keeps its photos when they are taught again as a child's, as in the paper."""

    reads_names = False

    @functools.cached_property
    def state(self) -> PyTree:
        is_own, leaves = self.name not in TEACHABLE, self.now.leaves
        # A user's head may not be traceable.
        empty = _empty(self.head, self.dim) if is_own else _shapes(self.head, self.dim)
        names, structure = list(named_leaves(empty)), jax.tree.structure(empty)
        if set(names) != leaves.keys():
            raise InputError(f"The state of {self.name} has changed its form. Restore its code.")
        arrays = [leaves[name] for name in names]
        return jax.tree.unflatten(structure, jax.device_put(arrays) if is_own else arrays)

    @property
    def parents(self) -> set[Label]:
        return {label for label in self.now.column_of if not label.fine}

    def scores(self, head: Head, features: np.ndarray) -> tuple[np.ndarray, None]:
        return next(teaching.logits_in_batches(head, self.state, features, len(features))), None

    def check_classes(self, labels: Sequence[Label]) -> None:
        classes = sorted(set(labels))
        if misplaced := [label for label in classes if len(label) != 2]:
            self.refuse(f"learn {first_few(misplaced, 3)}: its lessons are COARSE/FINE")
        for label in classes:
            if label.parent not in self.now.column_of:
                tops = (x.coarse for x in self.now.column_of if not x.fine)
                self.refuse("learn a new parent", f"{unknown('parent', label.coarse, tops)} ")

    def check_adding(self, labels: Sequence[Label]) -> None:
        if labels:
            remedy = "To replace them, give all of their photos and use --replace. "
            self.refuse(f"add photos to {first_few(labels, 3)}", remedy=remedy)

    def taught(
        self, lesson: Lesson, reading: Reading | None, number: int, totals: Mapping[str, int]
    ) -> tuple[Snapshot, list[Note]]:
        now, notes = self.now, [note for note in lesson.notes if note.kind != "moved"]
        left = {now.columns[column] for column in now.ledger.columns[lesson.leaving.entries]}
        if stuck := sorted(x for x in left if x and x.fine and x not in lesson.replaced):
            remedy = "Forget that class first, or teach it anew in this lesson and use --replace. "
            self.refuse(f"take photos back from {first_few(stuck, 3)}", remedy=remedy)
        if not lesson.labels:
            return now, notes
        columns = holding(now.columns, lesson.labels)
        rows, capacity = columns_of(lesson.labels, columns), len(columns)
        replaced = columns_of(lesson.replaced, columns).tolist()
        if now.columns:
            state = functools.reduce(self.head.forget, replaced, self.state)
            state, _ = teaching.with_room(self.head, state, len(now.columns), capacity)
            given = teaching.fine_lesson(lesson.features, rows, parents_of(columns))
        else:
            state = teaching.empty_state(self.head, self.dim, capacity, _SEED)
            children = np.array([totals.get(x.coarse, 0) if x else 0 for x in columns])
            given = teaching.coarse_lesson(lesson.features, rows, capacity, children)
        state = teaching.learn(self.head, state, given, _SEED, number, _DIVERGED)
        added = Ledger.of(lesson.photos, lesson.files, rows, np.ones(len(rows)))
        photos = pad_rows(_zeroed(now.photos, replaced), capacity) + added.counts(capacity)
        ledger = now.ledger.without_columns(replaced).extended(added)
        return Snapshot(columns, photos, ledger, _leaves(state)), notes

    def moved(self, old: Label, new: Label) -> Snapshot:
        if new.parent != old.parent or new in self.now.column_of:
            self.refuse("move or merge classes, only rename them")
        return replace(
            self.now, columns=tuple(x and renamed(x, old, new) for x in self.now.columns)
        )

    def without(self, branch: Label) -> Snapshot:
        if not branch.fine:
            self.refuse("forget one", f"{str(branch)!r} is a coarse class. ")
        now, column = self.now, self.now.column_of[branch]
        return Snapshot(
            keeping(now.columns, now.column_of.keys() - {branch}),
            _zeroed(now.photos, [column]),
            now.ledger.without_columns([column]),
            _leaves(self.head.forget(self.state, column)),
        )

    def catalogue(self, action: str) -> NoReturn:
        self.refuse(action)


def _empty(head: Head, dim: int) -> PyTree:
    return teaching.empty_state(head, dim, teaching.capacity_for(1), _SEED)


@functools.lru_cache(8)
def _shapes(head: Head, dim: int) -> PyTree:
    return jax.eval_shape(lambda: _empty(head, dim))


def _leaves(state: PyTree) -> Arrays:
    return {name: np.asarray(leaf) for name, leaf in named_leaves(state).items()}


def _zeroed(photos: np.ndarray, columns: list[int]) -> np.ndarray:
    return np.where(np.isin(np.arange(len(photos)), columns), 0, photos)
