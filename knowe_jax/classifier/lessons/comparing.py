"""From a batch to an `Update`: what differs between its photos and the ledger's.

A lesson gives each of its photos all of its classes. So a photo that the ledger has under another
class leaves that one, one without a label is taken back, and one that it has under the same class
needs no embedding.
"""

import collections
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from knowe_jax.classifier.embedding.batch import Batch
from knowe_jax.classifier.notes import Note
from knowe_jax.classifier.state.ledger import Ledger, entry_keys, places_in
from knowe_jax.classifier.state.state import State
from knowe_jax.taxonomy import Label

_NO_CLASS = -1


@dataclass(frozen=True, eq=False)
class Update:
    """Attributes:
    entries, leaving: places in the ledger that are taken out first, and their photos.
    replaced: classes that are emptied next.
    added: what is then learned.
    ledger: the model's, with this lesson's files for the photos that it had in others.
    """

    entries: np.ndarray
    leaving: Batch
    replaced: Sequence[Label]
    added: Batch
    ledger: Ledger


class Comparison(NamedTuple):
    """Attributes:
    keys: [n], one number for each pair of a photo and a class.
    is_held, is_new: [n], whether the ledger keeps each row as it is, and whether it is added.
    entries: [k], places in the ledger that leave.
    replaced: the classes that lose their earlier photos.
    """

    batch: Batch
    state: State
    keys: np.ndarray
    is_held: np.ndarray
    is_new: np.ndarray
    entries: np.ndarray
    replaced: list[Label]

    @property
    def is_needed(self) -> np.ndarray:
        """[n]: which rows must be embedded."""
        is_leaving = np.isin(self.batch.photos, self.state.ledger.photos[self.entries])
        return self.is_new | is_leaving | self.batch.is_unknown

    @property
    def gaining(self) -> list[Label]:
        """The classes that have photos, and would get more."""
        state, labels = self.state, {self.batch.labels[row] for row in np.flatnonzero(self.is_new)}
        known = (labels - {*self.replaced}) & state.column_of.keys()
        return sorted(label for label in known if state.photos[state.column_of[label]])

    def update(self) -> Update:
        """The batch must be embedded by now."""
        batch, ledger, new = self.batch, self.state.ledger, np.flatnonzero(self.is_new)
        leaving = batch.take(places_in(batch.photos, ledger.photos[self.entries]))
        # Other files alone are no change that is worth a step of the history.
        ledger = ledger.in_files(batch.photos, batch.files) if len(new) else ledger
        added = batch if self.is_new.all() else batch.take(new)
        return Update(self.entries, leaving, self.replaced, added, ledger)

    def notes(self) -> list[Note]:
        batch, state = self.batch, self.state
        held = np.unique(batch.photos[self.is_held]).size
        notes = [Note.of("already", count=held)] if held else []
        notes += [*self._moves(), *self._copies(), *self._second_classes()]
        is_unseen = state.photos != state.ledger.take(self.entries).counts(len(state.columns))
        losing = [label for label in self.replaced if is_unseen[state.column_of[label]]]
        return notes + [Note.of("replaced", losing)] * bool(losing)

    def _moves(self) -> Iterator[Note]:
        batch, leaving, by_pair = (
            self.batch,
            self.state.ledger.take(self.entries),
            collections.defaultdict(list),
        )
        rows = places_in(batch.photos, leaving.photos)
        for row, old in zip(rows, self.state.classes_at(leaving.columns), strict=True):
            if batch.labels[row] not in (old, ()):
                by_pair[old, batch.labels[row]].append(batch.samples[row].name)
        return (Note.of("moved", pair, names) for pair, names in sorted(by_pair.items()))

    def _copies(self) -> Iterator[Note]:
        """Name the repeats of photos that are added now."""
        batch, first, by_class = (
            self.batch,
            places_in(self.keys, self.keys),
            collections.defaultdict(list),
        )
        for row in np.flatnonzero(self.is_new[first] & ~self.is_new).tolist():
            if not batch.samples[row].clip:
                by_class[batch.labels[row]].append(" of ".join(batch.names([row, first[row]])))
        return (Note.of("copies", [label], pairs) for label, pairs in sorted(by_class.items()))

    def _second_classes(self) -> Iterator[Note]:
        """Name the new rows whose photo stays in another class too."""
        batch, held, new = self.batch, np.flatnonzero(self.is_held), np.flatnonzero(self.is_new)
        places = places_in(batch.photos[held], batch.photos[new])
        for rows in zip(held[places[places >= 0]], new[places >= 0], strict=True):
            one, other = labels = [batch.labels[row] for row in rows]
            if not (one.is_within(other) or other.is_within(one)):
                yield Note.of("two-classes", labels, batch.names(rows))


def compared(batch: Batch, state: State, add: bool) -> Comparison:
    """A photo that is still unknown counts as new. Without `add`, the classes are replaced."""
    # New classes get numbers beyond the last column.
    new = enumerate(set(batch.labels) - state.column_of.keys(), len(state.columns))
    numbers = state.column_of | {label: number for number, label in new} | {Label(): _NO_CLASS}
    columns = np.array([numbers[label] for label in batch.labels], int)
    ledger, keys = state.ledger, entry_keys(batch.photos, columns)
    replaced = np.intersect1d(columns[:0] if add else columns, np.flatnonzero(state.photos))
    is_first = places_in(keys, keys) == np.arange(len(keys))
    is_held = np.isin(keys, ledger.keys) & ~np.isin(columns, replaced)
    is_new = (batch.is_unknown | (is_first & ~is_held)) & (columns != _NO_CLASS)
    is_leaving = ~np.isin(ledger.keys, keys) | np.isin(ledger.columns, replaced)
    entries = np.flatnonzero(np.isin(ledger.photos, batch.photos) & is_leaving)
    return Comparison(batch, state, keys, is_held, is_new, entries, state.classes_at(replaced))
