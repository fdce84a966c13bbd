"""All of a model, in memory."""

import functools
from dataclasses import dataclass, field, replace
from typing import Self

from knowe_jax.classifier.state.finder import TaughtFinder
from knowe_jax.classifier.state.head import HeadChoice
from knowe_jax.classifier.state.state import State
from knowe_jax.classifier.store.history import Change, History
from knowe_jax.classifier.store.model_file import revision_of
from knowe_jax.classifier.store.packing import Packed, packed, unpacked
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.numerics import PyTree


@dataclass(frozen=True, eq=False)
class Contents:
    choice: HeadChoice
    dim: int
    encoder: Encoder | None
    state: State
    history: History = field(default_factory=History)

    @functools.cached_property
    def pytree(self) -> PyTree:
        return self.choice.pytree(self.state, self.dim)

    @functools.cached_property
    def finder(self) -> TaughtFinder | None:
        return TaughtFinder.of(self.state)

    @functools.cached_property
    def packed(self) -> Packed:
        return packed(self.state)

    @functools.cached_property
    def revision(self) -> str:
        return revision_of(self.packed, self.history)

    @property
    def reads_names(self) -> bool:
        return self.choice.is_tree and self.encoder is not None and self.encoder.reads_text

    def followed_by(self, change: Change, state: State) -> Self:
        """A change that changes nothing is not recorded, and so keeps what can be redone."""
        if (after := packed(state)).digest == self.packed.digest:
            return self
        contents = replace(
            self, state=state, history=self.history.followed_by(change, self.packed, after)
        )
        vars(contents)["packed"] = after  # With its digest, which reads all of it.
        return contents

    def undone(self) -> Self:
        return self._at(*self.history.undo(self.packed))

    def redone(self) -> Self:
        return self._at(*self.history.redo(self.packed))

    def without_history(self) -> Self:
        # Format 4 kept the boxes of a forgotten class.
        scenes = self.state.scenes.relabelled({x: x for x in self.state.column_of})
        state = replace(self.state, scenes=scenes)
        return replace(self, state=state, history=self.history.cleared(self.packed))

    def _at(self, history: History, stored: Packed) -> Self:
        return replace(self, state=unpacked(stored, self.choice.is_tree), history=history)
