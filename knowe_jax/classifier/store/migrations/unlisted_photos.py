"""Photos from before format 4, which are in the sums and not in the ledger."""

from dataclasses import replace

import numpy as np

from knowe_jax.classifier.notes import Note
from knowe_jax.classifier.state.editing import emptied
from knowe_jax.classifier.state.state import State
from knowe_jax.errors import InputError, first_few
from knowe_jax.heads.tree.classes import Classes
from knowe_jax.numerics import host_unit, rows_by_value

_ROUNDING = 2e-3  # Between one photo's unit features on two machines.


def recognised(
    state: State, features: np.ndarray, columns: np.ndarray
) -> tuple[State, np.ndarray, list[Note]]:
    """Return the state without those that a lesson lists now, and the weights [n] that they have.

    If a lesson has all the photos that a class got before the ledger, the class's sum is a
    combination of the lesson's features [n, dim]. While those are far fewer than the dimensions,
    that cannot be chance, and the combination says which photos they are.
    """
    held, unlisted, sums = np.zeros(len(columns), np.float32), state.unlisted.copy(), state.sums
    found, hidden = [], []
    for column, rows in rows_by_value(columns).items() if unlisted.any() else ():
        if not unlisted[column] or not (label := state.columns[column]):
            continue
        own, points = sums.owners == column, host_unit(features[rows]).astype(float)
        if state.photos[column] == unlisted[column] and 2 * len(rows) <= features.shape[1]:
            total = sums.counts[own] @ sums.means[own]
            weights = np.linalg.lstsq(points.T, total)[0]
            weights[weights < 10 * _ROUNDING] = 0
            if np.linalg.norm(weights @ points - total) < _ROUNDING * np.sqrt(len(rows)):
                held[rows], unlisted[column] = weights * sums.counts[own].sum() / weights.sum(), 0
                found.append(label)
                continue
        hidden.append(label)
    notes = [Note.of("recognised", found, count=int(np.count_nonzero(held)))] if found else []
    notes += [Note.of("unrecognised", hidden)] * bool(hidden)
    return replace(state, unlisted=unlisted), held, notes


def twins(ours: State, theirs: State) -> list[tuple[int, int]]:
    """Return the pairs of columns that hold the same unlisted photos, as their equal means show."""
    if not (is_old := ours.unlisted + theirs.unlisted > 0).any():
        return []
    here, there = (
        {mean.tobytes(): c for c, mean in enumerate(Classes.of(x.sums).means) if x.photos[c]}
        for x in (ours, theirs)
    )
    return [(c, there[x]) for x, c in here.items() if x in there and is_old[[c, there[x]]].any()]


def counted_once(ours: State, theirs: State, same: list[int], force: bool) -> tuple[State, State]:
    """Have one of two states that are to be pooled give up each of the `same` columns."""
    is_unsure = (ours.unlisted + theirs.unlisted > 0) & (ours.photos > 0) & (theirs.photos > 0)
    if len(unsure := np.setdiff1d(np.flatnonzero(is_unsure), same)) and not force:
        raise InputError(
            f"{first_few(ours.classes_at(unsure))} got photos before the models kept a "
            "ledger, so those that both have cannot be told. Nothing was changed. Teach each model "
            "all its photos of these classes with --replace, and pool again. If the two share "
            "none of them, add --force instead."
        )
    columns = np.array(same, int)
    is_ours_kept = (ours.unlisted <= theirs.unlisted)[columns]
    return (
        emptied(ours, ours.classes_at(columns[~is_ours_kept])),
        emptied(theirs, ours.classes_at(columns[is_ours_kept])),
    )
