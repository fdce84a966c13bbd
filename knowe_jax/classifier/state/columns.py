"""Which column of the head each class has."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from knowe_jax.classifier.state.state import Columns
from knowe_jax.heads.teaching import capacity_for
from knowe_jax.taxonomy import NO_PARENT, Label


def with_ancestors(labels: Iterable[Label]) -> set[Label]:
    found = set(labels)
    for parent in {label[:-1] for label in found}:
        found.update(Label(*parent).from_the_top())
    return found


def holding(columns: Columns, labels: Iterable[Label]) -> Columns:
    """Give free columns to those of `labels` and their ancestors that have none."""
    new = sorted(with_ancestors(labels) - set(columns))
    capacity = max(len(columns), capacity_for(len(columns) - columns.count(None) + len(new)))
    waiting = iter(new)
    return tuple(x or next(waiting, None) for x in columns + (None,) * (capacity - len(columns)))


def keeping(columns: Columns, kept: Collection[Label]) -> Columns:
    return tuple(label if label in kept else None for label in columns)


def columns_of(labels: Sequence[Label], columns: Columns) -> np.ndarray:
    column_of = {label: column for column, label in enumerate(columns)}
    return np.array([column_of[label] for label in labels], int)


def parents_of(columns: Columns) -> np.ndarray:
    column_of = {tuple(label): column for column, label in enumerate(columns) if label}
    return np.array([column_of[x[:-1]] if x and x.fine else NO_PARENT for x in columns], np.int32)
