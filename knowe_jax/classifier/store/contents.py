"""All of a model, in memory."""

import functools
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from knowe_jax.classifier.heads.choice import HeadChoice
from knowe_jax.classifier.heads.driver import Driver
from knowe_jax.classifier.store.history import Change, History
from knowe_jax.classifier.store.model_file import revision_of
from knowe_jax.classifier.store.snapshot import Snapshot
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.storage.arrays import Arrays


@dataclass(frozen=True, eq=False)
class Contents:
    choice: HeadChoice
    dim: int
    encoder: Encoder | None
    now: Snapshot = field(default_factory=Snapshot.empty)
    history: History = field(default_factory=History)

    @functools.cached_property
    def driver(self) -> Driver:
        return self.choice.driver(self.now, self.dim)

    @functools.cached_property
    def revision(self) -> str:
        return revision_of(self.now, self.history)

    def followed_by(
        self,
        change: Change,
        after: Snapshot,
        scale: Scale | None = None,
        objects: Arrays | None = None,
    ) -> Self:
        """A change that changes nothing is not recorded, and so keeps what can be redone.

        The model keeps its scale while it has photos, unless the change brings a `scale`. So
        too its `objects`, while any of their boxes is in a class.
        """
        objects = self.now.objects if objects is None else objects
        if objects and np.isin(objects["crops"], after.ledger.photos).any():
            after = replace(after, objects=objects)
        after = replace(after, scale=(scale or self.now.scale) if after.photos.any() else None)
        if after.digest == self.now.digest:
            return self
        return self.at(self.history.followed_by(change, self.now, after), after)

    def at(self, history: History, now: Snapshot) -> Self:
        return replace(self, now=now, history=history)
