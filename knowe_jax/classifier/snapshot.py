"""What a classifier knows at one moment, and how lessons change it."""

import datetime
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from knowe_jax.errors import DivergenceError, InputError, some, unknown
from knowe_jax.heads.head import NO_PARENT, Head, Lesson
from knowe_jax.numerics import all_finite, bucket, key_for
from knowe_jax.storage import digest
from knowe_jax.taxonomy import Label, clean_name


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
    state: the head's arrays.
    """

    columns: tuple[Label | None, ...]
    state: Any
    history: tuple[Change, ...]

    @functools.cached_property
    def column_of(self) -> dict[Label, int]:
        return {label: column for column, label in enumerate(self.columns) if label is not None}

    @functools.cached_property
    def revision(self) -> str:
        arrays = map(np.asarray, jax.tree.leaves(self.state))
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
            raise InputError(f"{name!r} could be {some(matches)}. Name it with its parent.")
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
    columns = [*classes, *[None] * (bucket(len(classes)) - len(classes))]
    state = head.init(key_for(0), features.shape[1], len(columns))
    children = np.array([totals.get(label.coarse, 0) if label else 0 for label in columns])
    return _learn(head, state, columns, features, labels, (), children)


def taught(head: Head, before: Snapshot, features: np.ndarray, labels: Sequence[Label]) -> Snapshot:
    """Learn fine classes from features [n, dim]. One that is known already is replaced."""
    columns, state, classes = list(before.columns), before.state, sorted(set(labels))
    for label in classes:
        if label in before.column_of:
            state = head.forget(state, before.column_of[label])
    new = [label for label in classes if label not in before.column_of]
    if len(new) > columns.count(None):
        columns += [None] * (bucket(len(before.column_of) + len(new)) - len(columns))
        state = head.grow(state, len(columns))
    free = [column for column, label in enumerate(columns) if label is None]
    for column, label in zip(free, new, strict=False):
        columns[column] = label
    return _learn(head, state, columns, features, labels, before.history)


def without(head: Head, before: Snapshot, label: Label) -> Snapshot:
    columns = tuple(None if known == label else known for known in before.columns)
    state = head.forget(before.state, before.column_of[label])
    return Snapshot(columns, state, (*before.history, _change("forget", [label], 0)))


def _learn(
    head: Head,
    state: Any,
    columns: list[Label | None],
    features: np.ndarray,
    labels: Sequence[Label],
    history: tuple[Change, ...],
    children: np.ndarray | None = None,
) -> Snapshot:
    column_of = {label: column for column, label in enumerate(columns)}
    parents = [column_of[Label(x.coarse)] if x and x.fine else NO_PARENT for x in columns]
    lesson = Lesson.of(
        features, np.array([column_of[x] for x in labels]), np.array(parents), children=children
    )
    state = head.learn(state, lesson, key_for(0, len(history)))
    if not all_finite(state):
        raise DivergenceError("The head stopped being finite. Scale the embeddings down.")
    change = _change("fit" if lesson.is_base else "teach", labels, len(labels))
    return Snapshot(tuple(columns), state, (*history, change))


def _change(action: str, labels: Sequence[Label], photos: int) -> Change:
    time = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    return Change(action, tuple(map(str, sorted(set(labels)))), photos, time)
