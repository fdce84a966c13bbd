"""The class that someone means by a name typed in one field, and its parent in another.

Each field holds one whole name, so a slash parts nothing.
"""

import collections
import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from knowe_jax.errors import InputError, first_few
from knowe_jax.taxonomy import Label, clean_name, plain, visible


class Meant(NamedTuple):
    """`rivals` are known classes of the same name, of which one may have been meant instead."""

    label: Label
    rivals: Sequence[Label] = ()


@dataclass(frozen=True, eq=False)
class TypedNames:
    """
    >>> names = TypedNames({Label("Fruit"), Label("Fruit", "Kiwi"), Label("Apple")})
    >>> [tuple(names.meant(*x).label) for x in [("kiwi", None), ("Tea w/ milk", "Drinks")]]
    [('Fruit', 'Kiwi'), ('Drinks', 'Tea w/ milk')]
    >>> names.meant("kiwi", ["Apple"])
    Meant(label=('Apple', 'kiwi'), rivals=[('Fruit', 'Kiwi')])
    """

    known: Collection[Label]

    def meant(self, name: str, parent: str | Sequence[str] | None) -> Meant:
        """`parent` is a lineage or a typed name. Without any, a known name is found anywhere."""
        if not (name := visible(clean_name(name)).strip()):
            raise InputError("The name is empty. Type one.")
        if isinstance(parent, str):
            above, rivals = self.meant(parent, None)
            if rivals:
                paths = first_few(x.shown for x in rivals)
                raise InputError(f"{parent} could be {paths}. Choose one from the list.")
        else:
            above = Label(*parent or ())
        alike = self._by_name.get(_key(name), [])
        near = alike if parent is None else [x for x in alike if x.parent == above]
        if len(near := [x for x in near if x[-1] == name] or near) == 1:
            return Meant(near[0])
        return Meant(Label(*above, name), sorted(alike))

    @functools.cached_property
    def _by_name(self) -> dict[str, list[Label]]:
        found = collections.defaultdict(list)
        for label in self.known:
            found[_key(label[-1])].append(label)
        return found


def _key(name: str) -> str:
    return plain(name).casefold()
