"""Which head a model has: one of the catalogue, or the user's own."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NoReturn, Self

import jax

from knowe_jax.config.schema import Config, HeadConfig
from knowe_jax.errors import InputError, unknown
from knowe_jax.heads import teaching
from knowe_jax.heads.head import Head
from knowe_jax.methods.catalogue import CATALOGUE, TEACHABLE
from knowe_jax.methods.imported import import_head, is_import_path, require_stable_repr
from knowe_jax.numerics import Array, PyTree, named_leaves

TREE = "tree"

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
    def is_tree(self) -> bool:
        return self.own_repr is None and self.name == TREE

    def refuse(self, action: str, cause: str = "") -> NoReturn:
        raise InputError(
            f"{cause}The model's head, {self.name}, cannot {action}. A model made by `knowe new` "
            "can: make one from your photos."
        )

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
