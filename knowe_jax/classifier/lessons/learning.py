"""From a catalogue and a `Lesson` to the next catalogue."""

from dataclasses import replace

import numpy as np

from knowe_jax.classifier.classes.catalogue import Catalogue
from knowe_jax.classifier.classes.columns import columns_of
from knowe_jax.classifier.lessons.ledger import Ledger
from knowe_jax.classifier.lessons.lesson import Lesson
from knowe_jax.classifier.lessons.notes import Note
from knowe_jax.classifier.lessons.reading import Reading
from knowe_jax.heads.tree.texts import Texts
from knowe_jax.numerics import host_unit, rows_by_value

_ROUNDING = 2e-3  # Between one photo's unit features on two machines.


def learned(
    before: Catalogue, lesson: Lesson, reading: Reading | None
) -> tuple[Catalogue, list[Note]]:
    after = replace(before, ledger=lesson.ledger).taken_back(*lesson.leaving)
    after = after.emptied(lesson.replaced)
    after = after.holding({*lesson.labels, *(reading.listed if reading else ())})
    columns = columns_of(lesson.labels, after.columns)
    held, unlisted, notes = _held_before_the_ledger(after, lesson.features, columns)
    is_new = held == 0
    features = lesson.features if is_new.all() else lesson.features[is_new]
    weights = np.minimum(after.sums.weights_of(features, columns[is_new]), lesson.shares[is_new])
    held[is_new] = weights
    sums = after.sums.with_photos(features, columns[is_new], weights)
    if reading:
        texts = sums.texts or Texts.empty(len(sums.scatter), len(after.columns))
        read, listed = (columns_of([*x], after.columns) for x in (reading.vectors, reading.listed))
        vectors = np.array([*reading.vectors.values()])
        sums = replace(sums, texts=texts.with_names(read, vectors, listed))
    ledger = after.ledger.extended(Ledger.of(lesson.photos, lesson.files, columns, held))
    return Catalogue(after.columns, unlisted, ledger, sums).tidied(), notes


def _held_before_the_ledger(
    known: Catalogue, features: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[Note]]:
    """Return the weights [n] that the sums give these photos already, and who is still unlisted.

    If a lesson has all the photos that a class got before the ledger, the class's sum is a
    combination of the lesson's features. While those are far fewer than the dimensions, that
    cannot be chance, and the combination says which photos they are.
    """
    held, unlisted, sums = np.zeros(len(columns), np.float32), known.unlisted.copy(), known.sums
    found, hidden = [], []
    for column, rows in rows_by_value(columns).items():
        if not unlisted[column] or not (label := known.columns[column]):
            continue
        own, points = sums.owners == column, host_unit(features[rows]).astype(float)
        if known.photos[column] == unlisted[column] and 2 * len(rows) <= features.shape[1]:
            total = sums.counts[own] @ sums.means[own]
            weights = np.linalg.lstsq(points.T, total)[0]
            weights[weights < 10 * _ROUNDING] = 0
            if np.linalg.norm(weights @ points - total) < _ROUNDING * np.sqrt(len(rows)):
                held[rows], unlisted[column] = weights * sums.counts[own].sum() / weights.sum(), 0
                found.append(label)
                continue
        hidden.append(label)
    notes = [Note.of("recognised", found, count=int(np.count_nonzero(held)))] if found else []
    return held, unlisted, notes + [Note.of("unrecognised", hidden)] * bool(hidden)
