"""Which head a model has, and what that head can do."""

import functools
from collections.abc import Container
from dataclasses import dataclass, replace
from typing import NoReturn, Self, cast

import jax
import numpy as np

from knowe_jax.classifier.state.state import State
from knowe_jax.config.schema import Config, HeadConfig
from knowe_jax.errors import InputError, unknown
from knowe_jax.heads import teaching
from knowe_jax.heads.head import Head
from knowe_jax.heads.tree.head import Tree
from knowe_jax.heads.tree.sums import Sums
from knowe_jax.methods.catalogue import CATALOGUE, TEACHABLE
from knowe_jax.methods.imported import import_head, is_import_path, require_stable_repr
from knowe_jax.numerics import PyTree, named_leaves
from knowe_jax.taxonomy import Label

TREE = "tree"
SEED = 0

_SUREST = 20
_SETTINGS = HeadConfig().updated({"coarse_head.epochs": 20})


@dataclass(frozen=True, eq=False)
class HeadChoice:
    """Attributes:
    own_repr: set for a user's head. A model stores that, and never a way to import it.
    own: that head, once the user has given it.
    """

    name: str
    settings: HeadConfig
    own_repr: str | None = None
    own: Head | None = None

    @classmethod
    def given(cls, head: str | Head) -> Self:
        """The choice for a new model. An import path runs the code that it names."""
        if isinstance(head, str) and head in TEACHABLE:
            return cls(head, _SETTINGS)
        if isinstance(head, str) and not is_import_path(head):
            if head in CATALOGUE and CATALOGUE[head](Config()).basic_facts()["keeps_features"]:
                raise _keeps_features(head)
            raise unknown("head", head, TEACHABLE)
        own = _own_head(head)
        name = head if isinstance(head, str) else repr(own)
        if own.keeps_features:
            raise _keeps_features(name)
        return cls(name, HeadConfig(), repr(own), own)

    def confirmed_by(self, head: str | Head | None) -> Self:
        """The choice of a stored model, for which the user may have named the head again."""
        if self.own_repr is None and self.name not in TEACHABLE:
            raise InputError(f"Unknown head {self.name!r} in the model. Upgrade knowe_jax.")
        if head is None or (self.own_repr is None and head == self.name):
            return self
        if self.own_repr is None:
            raise InputError(f"The model's head is {self.name}, which is built in. Name no head.")
        if repr(own := _own_head(head)) != self.own_repr:
            raise InputError(
                f"The model was made with {self.own_repr}, not {own!r}. Name that head."
            )
        return replace(self, own=own)

    @functools.cached_property
    def head(self) -> Head:
        if self.own_repr is None:
            return TEACHABLE[self.name](self.settings)
        if self.own is None:
            raise InputError(
                f"The model's head, {self.name!r}, is not built in, and opening a model runs no "
                "code. Name it again: --head FILE.py:NAME, or `head=` in Python."
            )
        return self.own

    @property
    def is_at_hand(self) -> bool:
        """False for a user's head that was not named again."""
        return self.own_repr is None or self.own is not None

    @property
    def is_tree(self) -> bool:
        """Any other head has two levels, whose parents are fixed by `fit`."""
        return self.own_repr is None and self.name == TREE

    def require_tree(self, action: str) -> None:
        if not self.is_tree:
            self.refuse(action)

    def refuse(self, action: str, cause: str = "", remedy: str = "") -> NoReturn:
        raise InputError(
            f"{cause}The model's head, {self.name}, cannot {action}. {remedy}A model made by "
            "`knowe new` can: make one from your photos."
        )

    def empty_state(self, dim: int) -> State:
        return State(head=Sums.empty(dim, 0) if self.is_tree else {})

    def parents(self, state: State) -> Container[Label]:
        """The classes that, as an answer, mean "kind unknown"."""
        return state.names.parents if self.is_tree else {x for x in state.column_of if not x.fine}

    def pytree(self, state: State, dim: int) -> PyTree:
        """Return the head's part of `state` in the form that the head itself takes."""
        if not isinstance(state.head, dict):
            return state.head
        is_own = self.own_repr is not None  # A user's head may not be traceable.
        empty = _empty(self.head, dim) if is_own else _shapes(self.head, dim)
        if (names := named_leaves(empty)).keys() != state.head.keys():
            raise InputError(f"The state of {self.name} has changed its form. Restore its code.")
        arrays = [state.head[name] for name in names]
        return jax.tree.unflatten(
            jax.tree.structure(empty), jax.device_put(arrays) if is_own else arrays
        )

    def scores(
        self, head: Head, pytree: PyTree, features: np.ndarray
    ) -> tuple[np.ndarray, list[float | None]]:
        """Return logits [n, capacity] and familiarities [n]. `head` is that of `answering`."""
        if self.is_tree:
            logits, familiarities = cast(Tree, head).scores(pytree, features)
            return np.asarray(logits), familiarities.tolist()
        batches = teaching.logits_in_batches(head, pytree, features, len(features))
        return next(batches), [None] * len(features)

    def answering(self, caution: float, complete: bool) -> Head:
        """Return the head as it answers under these options. Only ours read `complete`."""
        if not -_SUREST <= caution <= _SUREST:
            raise InputError(f"caution must be from -20 to 20, not {caution}.")
        if not (caution or complete):
            return self.head
        value = float(-_SUREST if complete else caution)
        changes = {"parent_first.caution": value, "tree.caution": value, "tree.complete": complete}
        head = replace(self, settings=self.settings.updated(changes)).head
        if caution and head == self.head:
            raise InputError(f"The head {self.name} has no caution. The head tree has.")
        return head


def _empty(head: Head, dim: int) -> PyTree:
    return teaching.empty_state(head, dim, teaching.capacity_for(1), SEED)


@functools.lru_cache(8)
def _shapes(head: Head, dim: int) -> PyTree:
    return jax.eval_shape(lambda: _empty(head, dim))


def _own_head(head: object) -> Head:
    if isinstance(head, str) and is_import_path(head):
        return import_head(head, Config())[0]
    if not isinstance(head, Head):
        raise InputError(f"Give the head as FILE.py:NAME or an instance of Head, not {head!r}.")
    require_stable_repr(head, type(head).__name__)
    return head


def _keeps_features(name: str) -> InputError:
    return InputError(
        f"{name} keeps the features of every photo, and a model keeps none. Try nearest-mean or "
        "slda, or use it in `knowe run` or `knowe study`."
    )
