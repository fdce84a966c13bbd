"""Whether a change was decided on a view of the model that no longer holds.

A change is stale if it is about a class that someone has changed since its sender looked. Classes
are compared, not histories, so it does not matter who changed them, or by which way.
"""

import contextlib
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from knowe_jax.classifier.state.names import Name, Names
from knowe_jax.classifier.state.state import State
from knowe_jax.errors import InputError, first_few
from knowe_jax.serve.refusal import Stale
from knowe_jax.taxonomy import Label

_MOST_REVISIONS = 1000


class Mark(NamedTuple):
    """Tells a class's states apart: by its photos' number and digests, and by its name's vector."""

    photos: int
    digests: int
    name: float


Marks = Mapping[Label, Mark | None]  # `None` where there is no such class.


def marks_of(now: State) -> Marks:
    digests = np.zeros(len(now.columns), np.uint64)
    np.add.at(digests, now.ledger.columns, now.ledger.photos)
    vectors = now.name_vectors
    rows = zip(now.photos.tolist(), digests.tolist(), vectors.sum(1).tolist(), strict=True)
    return {label: Mark(*row) for label, row in zip(now.columns, rows, strict=True) if label}


def differing(old: Marks, new: Marks) -> Marks:
    """Return the `old` marks of the classes that are otherwise in `new`."""
    return {x: old.get(x) for x in old.keys() | new.keys() if old.get(x) != new.get(x)}


@dataclass(frozen=True)
class Revisions:
    """The present revision, and how each earlier one that was served differs from its successor."""

    revision: str
    marks: Marks
    earlier: tuple[tuple[str, Marks], ...] = field(default=(), repr=False)

    def followed_by(self, revision: str, marks: Marks) -> Self:
        earlier = (*self.earlier, (self.revision, differing(self.marks, marks)))
        return type(self)(revision, marks, earlier[-_MOST_REVISIONS:])

    def since(self, revision: str | None) -> "Since":
        """With no `revision`, the sender takes the model as it is."""
        if revision in (None, self.revision):
            return Since(self, {})
        then: dict[Label, Mark | None] = {}
        for own, difference in reversed(self.earlier):
            then |= difference
            if own == revision:
                return Since(self, {x: y for x, y in then.items() if y != self.marks.get(x)})
        raise Stale(
            "The model has changed since, in ways that the server cannot list", self.revision
        )


@dataclass(frozen=True)
class Since:
    """`changed` has the classes that are no longer as the sender saw them, as they were then."""

    now: Revisions
    changed: Marks

    def check_branches(self, names: Iterable[Name]) -> None:
        """Refuse if anything has changed in or below the classes that these names meant then."""
        if not self.changed:
            return
        then = {**self.now.marks, **self.changed}
        known, branches = Names({label for label, mark in then.items() if mark}), []
        for name in names:
            with contextlib.suppress(InputError):  # The change itself will say why.
                branches.append(known.find(name))
        self._refuse(x for x, y in itertools.product(self.changed, branches) if x.is_within(y))

    def check_effect(self, after: State) -> None:
        """Refuse if the way to `after` alters a class that has changed."""
        if self.changed:
            self._refuse(self.changed.keys() & differing(self.now.marks, marks_of(after)).keys())

    def _refuse(self, found: Iterable[Label]) -> None:
        if labels := sorted(set(found)):
            words = (f"{x} {_in_words(self.changed[x], self.now.marks.get(x))}" for x in labels)
            raise Stale(f"Meanwhile, {first_few(words)}", self.now.revision, [*map(str, labels)])


def _in_words(then: Mark | None, now: Mark | None) -> str:
    if then is None or now is None:
        return "was added" if now else "was moved, renamed or forgotten"
    if then.photos != now.photos and then.photos >= 0:
        return f"went from {then.photos:,} to {now.photos:,} photo{'s' * (now.photos != 1)}"
    return "got other photos" if then.digests != now.digests else "got another description"
