"""From one snapshot to the next: lessons, moves and forgetting."""

import datetime
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from knowe_jax.classifier.snapshot import Change, Snapshot
from knowe_jax.errors import InputError
from knowe_jax.heads import teaching
from knowe_jax.heads.head import NO_PARENT, Head
from knowe_jax.heads.tree.head import Tree
from knowe_jax.numerics import PyTree, named_leaves, pad_rows
from knowe_jax.taxonomy import Label

_SEED = 0
_DIVERGED = "The head stopped being finite. Scale the embeddings down."

Columns = Sequence[Label | None]


def made(
    action: str,
    head: Head,
    features: np.ndarray,
    labels: Sequence[Label],
    totals: Mapping[str, int],
) -> Snapshot:
    """Learn the first lesson, of features [n, dim]. `totals` has any known child counts."""
    classes = _with_ancestors(set(labels))
    capacity = teaching.capacity_for(len(classes))
    columns = _placed([None] * capacity, classes)
    rows = _columns_of(labels, columns)
    if isinstance(head, Tree):
        lesson = teaching.tree_lesson(features, rows, _parents(columns))
    else:
        children = np.array([totals.get(label.coarse, 0) for label in classes])
        lesson = teaching.coarse_lesson(features, rows, capacity, children)
    state = teaching.empty_state(head, features.shape[1], capacity, _SEED)
    state = teaching.learn(head, state, lesson, _SEED, 0, _DIVERGED)
    change = _change(action, sorted(set(labels)), len(labels))
    return _snapshot(columns, np.bincount(rows, minlength=capacity), state, (change,))


def taught(
    head: Head,
    state: PyTree,
    before: Snapshot,
    features: np.ndarray,
    labels: Sequence[Label],
    add: bool,
) -> Snapshot:
    """Learn from features [n, dim]. A known class's own photos are replaced, unless `add`."""
    classes, photos = sorted(set(labels)), before.photos.copy()
    if replaced := [before.column_of[x] for x in classes if x in before.column_of and not add]:
        state, photos[replaced] = _forgotten(head, state, replaced), 0
    new = [label for label in _with_ancestors(classes) if label not in before.column_of]
    state, columns = _with_room(head, state, before.columns, new)
    rows = _columns_of(labels, columns)
    build = teaching.tree_lesson if isinstance(head, Tree) else teaching.fine_lesson
    lesson = build(features, rows, _parents(columns))
    state = teaching.learn(head, state, lesson, _SEED, len(before.history), _DIVERGED)
    photos = pad_rows(photos, len(columns)) + np.bincount(rows, minlength=len(columns))
    history = (*before.history, _change("teach", classes, len(labels)))
    return _snapshot(columns, photos, state, history)


def without(head: Head, state: PyTree, before: Snapshot, branch: Label) -> Snapshot:
    """Forget a class and all below it. An ancestor that is left with no photos goes too."""
    kept = {label for label in _photographed(before) if not label.is_within(branch)}
    if not kept:
        raise InputError(f"{branch} is all that the model knows. Delete the model instead.")
    kept = set(_with_ancestors(kept))
    gone = [column for label, column in before.column_of.items() if label not in kept]
    columns = [label if label in kept else None for label in before.columns]
    photos = before.photos.copy()
    photos[gone] = 0
    history = (*before.history, _change("forget", [branch], 0))
    return _snapshot(columns, photos, _forgotten(head, state, gone), history)


def moved(head: Head, state: PyTree, before: Snapshot, old: Label, new: Label) -> Snapshot:
    """Give a branch a new path. Classes that then have one path are merged."""

    def renamed(label: Label) -> Label:
        return Label(*new, *label[len(old) :]) if label.is_within(old) else label

    history = (*before.history, _change("move", [old, new], 0))
    if not isinstance(head, Tree):
        return _snapshot([x and renamed(x) for x in before.columns], before.photos, state, history)
    sources = _photographed(before)
    classes = _with_ancestors(map(renamed, sources))
    kept = before.column_of.keys() & set(classes)
    staying = [label if label in kept else None for label in before.columns]
    state, columns = _with_room(head, state, staying, [x for x in classes if x not in kept])
    targets = np.zeros(len(columns), int)
    targets[_columns_of(sources, before.columns)] = _columns_of([*map(renamed, sources)], columns)
    photos = np.bincount(targets, pad_rows(before.photos, len(columns)), len(columns)).astype(int)
    return _snapshot(columns, photos, state.rearranged(targets, _parents(columns)), history)


def _forgotten(head: Head, state: PyTree, columns: list[int]) -> PyTree:
    if isinstance(head, Tree):
        return state.without(columns)
    for column in columns:
        state = head.forget(state, column)
    return state


def _photographed(snapshot: Snapshot) -> list[Label]:
    return [label for label, column in snapshot.column_of.items() if snapshot.photos[column]]


def _with_ancestors(labels: Iterable[Label]) -> list[Label]:
    found = set(labels)
    for parent in {label[:-1] for label in found}:
        found.update(Label(*parent).from_the_top())
    return sorted(found)


def _with_room(
    head: Head, state: PyTree, columns: Columns, new: Collection[Label]
) -> tuple[PyTree, Columns]:
    needed = len(columns) - columns.count(None) + len(new)
    state, capacity = teaching.with_room(head, state, len(columns), needed)
    return state, _placed([*columns, *[None] * (capacity - len(columns))], new)


def _placed(columns: Columns, new: Iterable[Label]) -> Columns:
    waiting = iter(new)
    return [label or next(waiting, None) for label in columns]


def _parents(columns: Columns) -> np.ndarray:
    column_of = {tuple(label): column for column, label in enumerate(columns) if label}
    return np.array([column_of[x[:-1]] if x and x.fine else NO_PARENT for x in columns])


def _columns_of(labels: Sequence[Label], columns: Columns) -> np.ndarray:
    column_of = {label: column for column, label in enumerate(columns)}
    return np.array([column_of[label] for label in labels])


def _snapshot(
    columns: Columns, photos: np.ndarray, state: PyTree, history: tuple[Change, ...]
) -> Snapshot:
    leaves = {name: np.asarray(leaf) for name, leaf in named_leaves(state).items()}
    return Snapshot(tuple(columns), photos, leaves, history)


def _change(action: str, classes: Sequence[Label], photos: int) -> Change:
    time = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    return Change(action, tuple(map(str, classes)), photos, time)
