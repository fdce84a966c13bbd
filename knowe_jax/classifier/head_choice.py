"""Which head a model has: one of the catalogue, or the user's own."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import jax

from knowe_jax.config.schema import Config, HeadConfig
from knowe_jax.errors import InputError, unknown
from knowe_jax.heads import teaching
from knowe_jax.heads.head import Head
from knowe_jax.methods.catalogue import CATALOGUE, TEACHABLE
from knowe_jax.methods.imported import import_head, is_import_path, require_stable_repr
from knowe_jax.numerics import Array, PyTree, named_leaves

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

    def with_caution(self, caution: float) -> Head:
        if not -20 <= caution <= 20:
            raise InputError(f"caution must be from -20 to 20, not {caution}.")
        if not caution:
            return self.head
        settings = self.settings.updated({"parent_first.caution": float(caution)})
        if (head := replace(self, settings=settings).head) == self.head:
            raise InputError(f"The head {self.name} has no caution. Fit with parent-first.")
        return head

    def state_of(self, leaves: Mapping[str, Array], dim: int) -> PyTree:
        """Put named arrays back into the head's own containers."""
        names, structure = _structure(self, dim)
        if set(names) != leaves.keys():
            raise InputError(f"The state of {self.name} has changed its form. Restore its code.")
        arrays = [leaves[name] for name in names]
        return jax.tree.unflatten(structure, jax.device_put(arrays) if self.own else arrays)


@functools.lru_cache(8)
def _structure(choice: HeadChoice, dim: int) -> tuple[list[str], jax.tree_util.PyTreeDef]:
    make = functools.partial(teaching.empty_state, choice.head, dim, teaching.capacity_for(1), 0)
    empty = make() if choice.own else jax.eval_shape(make)  # A user's head may not be traceable.
    return list(named_leaves(empty)), jax.tree.structure(empty)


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
