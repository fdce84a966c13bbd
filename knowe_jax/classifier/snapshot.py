"""What a classifier knows at one moment, and how lessons change it."""

import datetime
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from knowe_jax.errors import InputError, first_few, unknown
from knowe_jax.heads import teaching
from knowe_jax.heads.head import NO_PARENT, Head
from knowe_jax.numerics import Array, PyTree, named_leaves
from knowe_jax.storage.files import digest
from knowe_jax.taxonomy import Label, clean_name

_SEED = 0
_DIVERGED = "The head stopped being finite. Scale the embeddings down."


@dataclass(frozen=True)
class Change:
    """One entry of a classifier's history. `action` is fit, teach or forget; `time` is UTC."""

    action: str
    classes: tuple[str, ...]
    photos: int
    time: str


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Attributes:
    columns: the class in each column of the head, or `None` where it is free.
    leaves: the head's state, as named arrays.
    """

    columns: tuple[Label | None, ...]
    leaves: dict[str, Array]
    history: tuple[Change, ...]

    @functools.cached_property
    def column_of(self) -> dict[Label, int]:
        return {label: column for column, label in enumerate(self.columns) if label is not None}

    @functools.cached_property
    def revision(self) -> str:
        arrays = (np.asarray(self.leaves[name]) for name in sorted(self.leaves))
        return digest(self.columns, repr(self.history), *arrays)

    def check_parents(self, labels: Sequence[Label]) -> None:
        for name in dict.fromkeys(label.coarse for label in labels):
            if Label(name) not in self.column_of:
                known = [label.coarse for label in self.column_of if label.fine is None]
                raise unknown("parent", name, known)

    def find_fine(self, wanted: str | tuple[str, str]) -> Label:
        """Return the fine class named by `FINE`, `COARSE/FINE` or a pair."""
        name = clean_name(wanted if isinstance(wanted, str) else "/".join(wanted))
        fine = [label for label in self.column_of if label.fine is not None]
        matches = [x for x in fine if str(x) == name.rstrip("/")] or [
            x for x in fine if x.fine == name
        ]
        if len(matches) > 1:
            raise InputError(f"{name!r} could be {first_few(matches)}. Name it with its parent.")
        if matches:
            return matches[0]
        if Label(name) in self.column_of:
            raise InputError(f"{name!r} is a coarse class. Only fine classes can be forgotten.")
        if not fine:
            raise InputError("The model has no fine classes to forget.")
        raise unknown("fine class", name, [str(x if "/" in name else x.fine) for x in fine])


def fitted(
    head: Head, features: np.ndarray, labels: Sequence[Label], totals: Mapping[str, int]
) -> Snapshot:
    """Learn the coarse classes from features [n, dim]. `totals` has any known child counts."""
    classes = sorted(set(labels))
    capacity = teaching.capacity_for(len(classes))
    columns = (*classes, *[None] * (capacity - len(classes)))
    children = np.array([totals.get(label.coarse, 0) for label in classes])
    lesson = teaching.coarse_lesson(features, _columns_of(labels, columns), capacity, children)
    state = teaching.empty_state(head, features.shape[1], capacity, _SEED)
    state = teaching.learn(head, state, lesson, _SEED, 0, _DIVERGED)
    return Snapshot(columns, named_leaves(state), (_change("fit", labels, len(labels)),))


def taught(
    head: Head, state: PyTree, before: Snapshot, features: np.ndarray, labels: Sequence[Label]
) -> Snapshot:
    """Learn fine classes from features [n, dim]. One that is known already is replaced."""
    columns, classes = list(before.columns), sorted(set(labels))
    for label in classes:
        if label in before.column_of:
            state = head.forget(state, before.column_of[label])
    new = [label for label in classes if label not in before.column_of]
    state, capacity = teaching.with_room(
        head, state, len(columns), len(before.column_of) + len(new)
    )
    columns += [None] * (capacity - len(columns))
    free = [column for column, label in enumerate(columns) if label is None]
    for column, label in zip(free, new, strict=False):
        columns[column] = label
    parents = [before.column_of[Label(x.coarse)] if x and x.fine else NO_PARENT for x in columns]
    lesson = teaching.fine_lesson(features, _columns_of(labels, columns), np.array(parents))
    state = teaching.learn(head, state, lesson, _SEED, len(before.history), _DIVERGED)
    history = (*before.history, _change("teach", labels, len(labels)))
    return Snapshot(tuple(columns), named_leaves(state), history)


def without(head: Head, state: PyTree, before: Snapshot, label: Label) -> Snapshot:
    columns = tuple(None if known == label else known for known in before.columns)
    leaves = named_leaves(head.forget(state, before.column_of[label]))
    return Snapshot(columns, leaves, (*before.history, _change("forget", [label], 0)))


def _columns_of(labels: Sequence[Label], columns: Sequence[Label | None]) -> np.ndarray:
    column_of = {label: column for column, label in enumerate(columns)}
    return np.array([column_of[label] for label in labels])


def _change(action: str, labels: Sequence[Label], photos: int) -> Change:
    time = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    return Change(action, tuple(map(str, sorted(set(labels)))), photos, time)
