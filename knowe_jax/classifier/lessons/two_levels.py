"""The other heads: parents that are fixed by `fit`, and children that are learned at one go.

A parent keeps its photos when they are taught again as a child's, as in the paper.
"""

import collections
import functools
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from knowe_jax.classifier.lessons.comparing import Comparison, Update
from knowe_jax.classifier.state.columns import columns_of, holding, keeping, parents_of
from knowe_jax.classifier.state.head import SEED
from knowe_jax.classifier.state.ledger import Ledger
from knowe_jax.classifier.state.state import State
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.errors import InputError, first_few, unknown
from knowe_jax.heads import teaching
from knowe_jax.numerics import PyTree, named_leaves, pad_rows
from knowe_jax.storage.arrays import Arrays
from knowe_jax.taxonomy import Label, clean_name

_DIVERGED = "The head stopped being finite. Scale the embeddings down."


def check_lesson(model: Contents, comparison: Comparison) -> None:
    """Refuse what the head cannot learn, before any photo is embedded."""
    classes, known, refuse = (
        sorted(set(comparison.batch.labels)),
        model.state.column_of,
        model.choice.refuse,
    )
    if misplaced := [label for label in classes if len(label) != 2]:
        refuse(f"learn {first_few(misplaced, 3)}: its lessons are COARSE/FINE")
    for label in classes:
        if label.parent not in known:
            tops = (x.coarse for x in known if not x.fine)
            refuse("learn a new parent", f"{unknown('parent', label.coarse, tops)} ")
    if gaining := comparison.gaining:
        remedy = "To replace them, give all of their photos and use --replace. "
        refuse(f"add photos to {first_few(gaining, 3)}", remedy=remedy)


def with_photos(model: Contents, update: Update, children: Mapping[str, int]) -> State:
    """`children` has any known child counts, for the first lesson."""
    state, head, added = model.state, model.choice.head, update.added
    left = set(state.classes_at(state.ledger.columns[update.entries]))
    if stuck := sorted(x for x in left if x.fine and x not in update.replaced):
        remedy = "Forget that class first, or teach it anew in this lesson and use --replace. "
        model.choice.refuse(f"take photos back from {first_few(stuck, 3)}", remedy=remedy)
    if not added.samples:
        return state
    columns = holding(state.columns, added.labels)
    rows, capacity = columns_of(added.labels, columns), len(columns)
    if state.columns:
        pytree, state = _emptied(model, columns_of(update.replaced, columns).tolist())
        pytree, _ = teaching.with_room(head, pytree, len(state.columns), capacity)
        lesson = teaching.fine_lesson(added.features, rows, parents_of(columns))
    else:
        pytree = teaching.empty_state(head, model.dim, capacity, SEED)
        counts = np.array([children.get(x.coarse, 0) if x else 0 for x in columns])
        lesson = teaching.coarse_lesson(added.features, rows, capacity, counts)
    pytree = teaching.learn(head, pytree, lesson, SEED, len(model.history.changes), _DIVERGED)
    return replace(
        state,
        head=_arrays(pytree),
        columns=columns,
        ledger=state.ledger.extended(
            Ledger.of(added.photos, added.files, rows, np.ones(len(rows)))
        ),
        unlisted=pad_rows(state.unlisted, capacity),
        scale=added.scale,
    )


def with_class_renamed(model: Contents, state: State, old: Label, new: Label) -> State:
    if new.parent != old.parent or new in state.column_of:
        model.choice.refuse("move or merge classes, only rename them")
    return replace(state, columns=tuple(x and x.moved(old, new) for x in state.columns))


def without_class(model: Contents, state: State, label: Label) -> State:
    if not label.fine:
        model.choice.refuse("forget one", f"{str(label)!r} is a coarse class. ")
    pytree, state = _emptied(replace(model, state=state), [state.column_of[label]])
    columns = keeping(state.columns, state.column_of.keys() - {label})
    return replace(state, head=_arrays(pytree), columns=columns)


def child_counts(labels: Collection[Label], stated: Mapping[str, int] | None) -> dict[str, int]:
    """Return how many children each parent has: as `stated`, or else among the fine labels."""
    counts = dict(collections.Counter(pair[0] for pair in {x[:2] for x in labels} if pair[1:]))
    parents = {label.coarse for label in labels}
    for name, count in (stated or {}).items():
        if clean_name(name) not in parents:
            raise unknown("parent", name, parents)
        counts[clean_name(name)] = int(count)
    if missing := sorted(name for name in parents if counts.get(name, 0) < 1):
        raise InputError(
            f"This head must be told how many children each parent has, and {first_few(missing)} "
            "has no fine labels to count. Give COARSE/FINE folders, or use another head."
        )
    return counts


def _emptied(model: Contents, columns: list[int]) -> tuple[PyTree, State]:
    state, unlisted = model.state, model.state.unlisted.copy()
    unlisted[columns] = 0
    pytree = functools.reduce(model.choice.head.forget, columns, model.pytree)
    return pytree, replace(state, ledger=state.ledger.without_columns(columns), unlisted=unlisted)


def _arrays(pytree: PyTree) -> Arrays:
    return {name: np.asarray(leaf) for name, leaf in named_leaves(pytree).items()}
