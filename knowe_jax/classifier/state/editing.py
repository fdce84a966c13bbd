"""The changes to a state of `tree` that keep its parts consistent.

A class exists while it has photos, a listed name or children.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from knowe_jax.classifier.state.columns import (
    columns_of,
    holding,
    keeping,
    parents_of,
    with_ancestors,
)
from knowe_jax.classifier.state.state import Columns, State
from knowe_jax.errors import InputError
from knowe_jax.numerics import pad_rows
from knowe_jax.taxonomy import Label


def taught_classes(state: State) -> list[Label]:
    """The classes that stand by themselves, and not only as others' ancestors."""
    is_listed = state.sums.texts.listed if state.sums.texts else False
    return state.classes_at(np.flatnonzero((state.photos > 0) | is_listed))


def with_room_for(state: State, labels: Iterable[Label]) -> State:
    columns = holding(state.columns, labels)
    sums, unlisted = (
        state.sums.with_parents(parents_of(columns)),
        pad_rows(state.unlisted, len(columns)),
    )
    return replace(state, columns=columns, head=sums, unlisted=unlisted)


def emptied(state: State, labels: Iterable[Label]) -> State:
    """Drop these classes' own photos."""
    columns, unlisted = [state.column_of[label] for label in labels], state.unlisted.copy()
    unlisted[columns] = 0
    ledger, sums = state.ledger.without_columns(columns), state.sums.without(columns)
    return replace(state, head=sums, ledger=ledger, unlisted=unlisted)


def without_entries(state: State, entries: np.ndarray, features: np.ndarray) -> State:
    """Take the ledger's entries [k] out of their classes, given their features [k, dim]."""
    if not len(entries):
        return state
    leaving = state.ledger.take(entries)
    sums = state.sums.without_photos(features, leaving.columns, leaving.weights)
    after = replace(
        state, ledger=state.ledger.take(np.delete(np.arange(len(state.ledger.photos)), entries))
    )
    empty = np.setdiff1d(leaving.columns, np.flatnonzero(after.photos)).tolist()
    return replace(after, head=sums.without(empty))  # Rounding may have left a trace of them.


def without_branch(state: State, branch: Label) -> State:
    taught = taught_classes(state)
    if all(label.is_within(branch) for label in taught):
        raise InputError(f"{branch} is all that the model knows. Delete the model instead.")
    state = emptied(state, (label for label in taught if label.is_within(branch)))
    return relabelled(state, {x: x for x in taught if not x.is_within(branch)})


def with_branch_moved(state: State, old: Label, new: Label) -> State:
    """Classes that then have one path are merged."""
    # In a merge, the class that stays keeps its own text.
    taught = sorted(taught_classes(state), key=lambda x: not x.is_within(old))
    return relabelled(state, {label: label.moved(old, new) for label in taught})


def tidied(state: State) -> State:
    """Drop the classes that are left with nothing."""
    if not (taught := taught_classes(state)):
        raise InputError("Those photos are all that the model knows. Delete the model instead.")
    return relabelled(state, {label: label for label in taught})


def relabelled(state: State, becomes: Mapping[Label, Label], columns: Columns = ()) -> State:
    """Keep only these classes, under new paths. Of several with one path, the last names it.

    They keep their columns where they can, unless other `columns` are given.
    """
    kept = with_ancestors(becomes.values())
    columns = columns or holding(keeping(state.columns, kept), becomes.values())
    sources, targets = (
        columns_of([*becomes], state.columns),
        columns_of([*becomes.values()], columns),
    )
    target_of = np.zeros(len(state.columns), np.int32)
    target_of[sources] = targets
    ledger = state.ledger._replace(columns=target_of[state.ledger.columns])
    photographed = state.classes_at(np.flatnonzero(state.photos))
    return State(
        state.sums.rearranged(sources, targets, parents_of(columns)),
        columns,
        ledger.merged() if len(set(becomes.values())) < len(becomes) else ledger,
        np.bincount(targets, state.unlisted[sources], len(columns)).astype(int),
        state.scenes.relabelled({label: becomes[label] for label in photographed}),
        state.redirects.only_to(kept),
        state.scale if photographed else None,
        state.normals.relabelled({label: becomes[label] for label in photographed}),
    )
