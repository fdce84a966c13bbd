"""A model's changes, and the steps that undo and redo them."""

import datetime
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Self

from knowe_jax.classifier.store.difference import Difference
from knowe_jax.classifier.store.packing import Packed
from knowe_jax.classifier.store.step_file import read_step
from knowe_jax.errors import InputError
from knowe_jax.taxonomy import Label

UNDO_DEPTH = 100
GONE = "(gone)"  # Stands for a class that no undo can bring back.


@dataclass(frozen=True)
class Change:
    """One entry of a classifier's history.

    `action` is new, fit, teach, pool, move, forget or take back, and `time` is UTC. The `classes`
    of a move are the old path and the new one.
    """

    action: str
    classes: tuple[str, ...]
    photos: int
    time: str
    merged: ClassVar[bool] = False

    @classmethod
    def now(cls, action: str, classes: Iterable[Label], photos: int = 0) -> Self:
        time = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        return cls(action, tuple(map(str, classes)), photos, time)


class Merge(Change):
    """A move onto a class that was there already."""

    merged = True


@dataclass(eq=False)
class Step:
    """The way to a neighbouring state. A stored one is read only when it is taken.

    Attributes:
        classes: the paths of those that it brings back.
        name: of its file.
    """

    source: Difference | Path
    classes: tuple[str, ...]
    name: str = field(default_factory=lambda: secrets.token_hex(8))

    @classmethod
    def of(cls, difference: Difference) -> Self:
        return cls(difference, tuple(str(x) for x in difference.columns.values() if x))

    def taken_from(self, here: Packed) -> tuple[Packed, "Step"]:
        """Return where it leads, and the step back from there."""
        if isinstance(self.source, Path):
            self.source = read_step(self.source)
        there = self.source.applied_to(here)
        return there, Step.of(Difference.between(here, there))


@dataclass(frozen=True, eq=False)
class History:
    """`back` undoes the last of `changes`, and `forward` redoes `undone`, each from its end."""

    changes: tuple[Change, ...] = ()
    back: tuple[Step, ...] = ()
    undone: tuple[Change, ...] = ()
    forward: tuple[Step, ...] = ()

    def followed_by(self, change: Change, before: Packed, after: Packed) -> Self:
        steps = (Step.of(Difference.between(before, after)),) if self.changes else ()
        back = (*self.back, *steps)[-UNDO_DEPTH:]
        return type(self)((*self.changes, change), back)._without_lost_names(after)

    def undo(self, now: Packed) -> tuple[Self, Packed]:
        if not self.back:
            is_new = len(self.changes) == 1
            cause = "it is as it was made" if is_new else "it has kept no step from before this one"
            raise InputError(f"The model has nothing to undo: {cause}.")
        earlier, step = self.back[-1].taken_from(now)
        undone, forward = (*self.undone, self.changes[-1]), (*self.forward, step)
        return type(self)(self.changes[:-1], self.back[:-1], undone, forward), earlier

    def redo(self, now: Packed) -> tuple[Self, Packed]:
        if not self.forward:
            raise InputError("The model has nothing to redo. Only `undo` gives it something.")
        later, step = self.forward[-1].taken_from(now)
        changes, back = (*self.changes, self.undone[-1]), (*self.back, step)
        return type(self)(changes, back, self.undone[:-1], self.forward[:-1]), later

    def cleared(self, now: Packed) -> Self:
        return type(self)(self.changes)._without_lost_names(now)

    def _without_lost_names(self, now: Packed) -> Self:
        kept = {str(x) for x in now.columns if x} | {x for step in self.back for x in step.classes}
        changes = (
            replace(change, classes=tuple(x if x in kept else GONE for x in change.classes))
            for change in self.changes
        )
        return replace(self, changes=tuple(changes))
