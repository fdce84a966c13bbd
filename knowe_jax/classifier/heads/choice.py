"""Which head a model has: one of the catalogue, or the user's own."""

import functools
from dataclasses import dataclass, replace
from typing import Self

from knowe_jax.classifier.heads.driver import Driver
from knowe_jax.classifier.heads.tree import TreeDriver
from knowe_jax.classifier.heads.two_levels import TwoLevelDriver
from knowe_jax.classifier.store.snapshot import Snapshot
from knowe_jax.config.schema import Config, HeadConfig
from knowe_jax.errors import InputError, unknown
from knowe_jax.heads.head import Head
from knowe_jax.methods.catalogue import CATALOGUE, TEACHABLE
from knowe_jax.methods.imported import import_head, is_import_path, require_stable_repr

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
    def is_at_hand(self) -> bool:
        """False for a user's head that was not named again."""
        return self.own_repr is None or self.own is not None

    @property
    def kind(self) -> type[Driver]:
        return TreeDriver if self.own_repr is None and self.name == TREE else TwoLevelDriver

    def driver(self, now: Snapshot, dim: int) -> Driver:
        return self.kind(self.name, self.head, now, dim)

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
