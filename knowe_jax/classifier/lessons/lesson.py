"""From a plan to a `Lesson`: what differs between its photos and the ledger's.

A lesson gives each of its photos all of its classes. So a photo that the ledger has under another
class leaves that one, and a photo that it has under the same needs no embedding.
"""

import collections
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from knowe_jax.classifier.inputs import Given
from knowe_jax.classifier.lessons.clips import as_taught, shares_of
from knowe_jax.classifier.lessons.ledger import UNKNOWN, Ledger, entry_keys, places_in
from knowe_jax.classifier.lessons.notes import Note
from knowe_jax.classifier.lessons.photos import Embedded, classes_left_out, embedded, file_digests
from knowe_jax.classifier.lessons.plan import Plan
from knowe_jax.classifier.store.snapshot import Snapshot
from knowe_jax.data.photos.pictures.scales import EarlierRule, Scale
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.errors import InputError
from knowe_jax.taxonomy import Label


class Leaving(NamedTuple):
    """The places [k] of entries in the ledger, and the features [k, dim] of their photos."""

    entries: np.ndarray
    features: np.ndarray


@dataclass(frozen=True, eq=False)
class Lesson:
    """Attributes:
    features, labels, photos, files: [n, dim], and [n] each, of the photos to add.
    shares: [n], the most that each may count for. The frames of a video are one photo together.
    name_of: each of those, by its row.
    leaving: photos to take out of their classes first.
    replaced: classes to empty first.
    ledger: the model's, with this lesson's files for the photos that it had in others.
    scale: what its deep pictures were converted by.
    """

    features: np.ndarray
    labels: Sequence[Label]
    photos: np.ndarray
    files: np.ndarray
    shares: np.ndarray
    name_of: Callable[[int], str]
    leaving: Leaving
    replaced: Sequence[Label]
    ledger: Ledger
    notes: Sequence[Note]
    scale: Scale | None


class Comparison(NamedTuple):
    """Attributes:
    is_held, is_new: [n], whether the ledger has each row as it is, and whether it is to be added.
    leaving: [k], places in the ledger.
    replaced: [c], columns.
    """

    is_held: np.ndarray
    is_new: np.ndarray
    leaving: np.ndarray
    replaced: np.ndarray


def prepared(
    plan: Plan,
    now: Snapshot,
    encoder: Encoder | None,
    dim: int | None,
    *,
    add: bool,
    skip_unreadable: bool,
    check: Callable[[Sequence[Label]], None] = lambda _: None,
) -> Lesson:
    """`check` hears which known classes would gain photos, before any photo is embedded."""
    inputs, sources = as_taught(plan.inputs, now.ledger.files, adds=True)
    plan = replace(plan, inputs=inputs, labels=[plan.labels[row] for row in sources])
    inputs, columns = inputs.under(now.scale), _numbered(plan.labels, now)
    files = file_digests(inputs)
    photos = now.ledger.photos_in(files)
    unknown = np.flatnonzero(photos == UNKNOWN).tolist()
    if now.scale is None and (decided := inputs.own_range(unknown)):
        inputs = inputs.under(decided)
        files = file_digests(inputs)  # Those of arrays are of their pixels.
        photos = now.ledger.photos_in(files)
    guess = _compared(photos, columns, now, add)
    gaining = np.setdiff1d(columns[guess.is_new], guess.replaced)
    check([x for c in gaining if c < len(now.columns) and now.photos[c] and (x := now.columns[c])])

    is_needed = guess.is_new | np.isin(photos, now.ledger.photos[guess.leaving])
    seen = embedded(inputs, np.flatnonzero(is_needed), photos, encoder, dim, skip_unreadable)
    photos[seen.rows] = seen.photos
    rows = np.union1d(seen.rows, np.flatnonzero(~is_needed))
    notes = classes_left_out(plan.labels, rows)
    if isinstance(now.scale, EarlierRule) and now.scale.is_by_picture and inputs.own_range(unknown):
        notes.append(Note.of("no-range"))
    found = _compared(photos[rows], columns[rows], now, add)

    new, leaving = rows[found.is_new], now.ledger.photos[found.leaving]
    replaced = [label for column in found.replaced if (label := now.columns[column])]
    if held := np.unique(
        photos[rows[found.is_held & ~np.isin(columns[rows], found.replaced)]]
    ).size:
        notes.append(Note.of("already", count=held))
    notes += _moves(plan, now, rows[places_in(photos[rows], leaving)], found.leaving)
    notes += _copies(plan, rows, entry_keys(photos[rows], columns[rows]), found.is_new)
    notes += _second_classes(plan, rows[found.is_held], new, photos)
    in_hand = now.ledger.take(found.leaving).counts(len(now.columns))
    if losing := [x for x in replaced if now.photos[c := now.column_of[x]] != in_hand[c]]:
        notes.append(Note.of("replaced", losing))
    return Lesson(
        _features_of(photos[new], seen),
        [plan.labels[row] for row in new],
        photos[new],
        files[new],
        shares_of(inputs, plan.labels)[new],
        lambda row: inputs.name_of(new[row]),
        Leaving(found.leaving, _features_of(leaving, seen)),
        replaced,
        # Other files alone are no change that is worth a step of the history.
        now.ledger.in_files(photos[rows], files[rows]) if len(new) else now.ledger,
        notes,
        inputs.scale if len(new) else now.scale,
    )


def to_take_back(
    inputs: Given, now: Snapshot, encoder: Encoder | None, dim: int, skip_unreadable: bool
) -> tuple[Leaving, list[Note]]:
    """Find the entries of these photos."""
    inputs = inputs.under(now.scale)
    known = now.ledger.photos_in(file_digests(inputs))
    seen = embedded(inputs, np.arange(len(known)), known, encoder, dim, skip_unreadable)
    entries = np.flatnonzero(np.isin(now.ledger.photos, seen.photos))
    absent = [inputs.name_of(row) for row in seen.rows[~np.isin(seen.photos, now.ledger.photos)]]
    if not len(entries):
        older = " Photos from before the model kept a ledger cannot be told apart: teach their "
        older += "class again with --replace."
        raise InputError(
            "None of these photos was taught, so nothing was changed. Give the very photos that "
            "were, and not resized or edited copies." + older * bool(now.unlisted_photos.any())
        )
    leaving = Leaving(entries, _features_of(now.ledger.photos[entries], seen))
    return leaving, [Note.of("untaught", photos=absent)] if absent else []


def _numbered(labels: Sequence[Label], now: Snapshot) -> np.ndarray:
    """Return each label's column [n]. New classes get numbers beyond the last column."""
    new = enumerate(set(labels) - now.column_of.keys(), len(now.columns))
    numbers = now.column_of | {label: number for number, label in new}
    return np.array([numbers[label] for label in labels], int)


def _compared(photos: np.ndarray, columns: np.ndarray, now: Snapshot, add: bool) -> Comparison:
    """Hold photos [n] of columns [n] against the ledger. An `UNKNOWN` one is new."""
    ledger, keys = now.ledger, entry_keys(photos, columns)
    is_given = np.isin(ledger.photos, photos)
    replaced = np.intersect1d(columns[:0] if add else columns, np.flatnonzero(now.photos))
    is_first = places_in(keys, keys) == np.arange(len(keys))
    is_held = np.isin(keys, ledger.keys)
    is_new = (photos == UNKNOWN) | (is_first & (~is_held | np.isin(columns, replaced)))
    is_leaving = is_given & (~np.isin(ledger.keys, keys) | np.isin(ledger.columns, replaced))
    return Comparison(is_held, is_new, np.flatnonzero(is_leaving), replaced)


def _features_of(photos: np.ndarray, seen: Embedded) -> np.ndarray:
    if np.array_equal(photos, seen.photos):  # A large lesson is then not copied.
        return seen.features
    return seen.features[places_in(seen.photos, photos)]


def _moves(plan: Plan, now: Snapshot, rows: np.ndarray, entries: np.ndarray) -> Iterator[Note]:
    by_pair = collections.defaultdict(list)
    for row, column in zip(rows, now.ledger.columns[entries], strict=True):
        if (old := now.columns[column]) and old != plan.labels[row]:
            by_pair[old, plan.labels[row]].append(plan.inputs.name_of(row))
    return (Note.of("moved", pair, names) for pair, names in sorted(by_pair.items()))


def _copies(plan: Plan, rows: np.ndarray, keys: np.ndarray, is_new: np.ndarray) -> Iterator[Note]:
    """Name the repeats of photos that are added now."""
    first, by_class = places_in(keys, keys), collections.defaultdict(list)
    frames = plan.inputs.frames()
    for place in np.flatnonzero(is_new[first] & ~is_new):
        copy, original = (plan.inputs.name_of(rows[x]) for x in (place, first[place]))
        if not frames[rows[place]]:
            by_class[plan.labels[rows[place]]].append(f"{copy} of {original}")
    return (Note.of("copies", [label], pairs) for label, pairs in sorted(by_class.items()))


def _second_classes(
    plan: Plan, held: np.ndarray, new: np.ndarray, photos: np.ndarray
) -> Iterator[Note]:
    """Name the `new` rows whose photo stays in another class too, by one of the `held` rows."""
    places = places_in(photos[held], photos[new])
    for rows in zip(held[places[places >= 0]], new[places >= 0], strict=True):
        one, other = labels = [plan.labels[row] for row in rows]
        if not (one.is_within(other) or other.is_within(one)) and rows[0] not in new:
            yield Note.of("two-classes", labels, map(plan.inputs.name_of, rows))
