"""What became of the classes that were moved or forgotten, so that their folders follow them.

A former path is kept as the digests of its names, since a forgotten name must not be stored.
"""

import collections
import functools
import hashlib
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from knowe_jax.taxonomy import Label, plain

Key = tuple[int, ...]


class Redirect(NamedTuple):
    """The `branch` of a label has become `target`, which makes the label `label`.

    Both are `None` if it was forgotten.
    """

    branch: Label
    target: Label | None
    label: Label | None


@dataclass(frozen=True, eq=False)
class Redirects:
    """>>> apple, gala = Label("Apple"), Label("Apple", "Gala")
    >>> redirects = Redirects().after(apple, Label("Malus"), [apple, gala])
    >>> str(redirects.of(Label("Apple", "Cox"), known=()).label)
    'Malus/Cox'
    """

    targets: Mapping[Key, Label | None] = field(default_factory=dict)

    def has(self, label: Label, as_ending: bool = False) -> bool:
        return bool(self.targets) and _key(label) in (
            self._by_ending if as_ending else self.targets
        )

    def of(
        self, label: Label, known: Container[Label], as_ending: bool = False, least: int = 1
    ) -> Redirect | None:
        """Follow the longest start of `label`, of `least` levels or more, that is a former path.

        One that lies above a known class does not count.
        """
        table, key = self._by_ending if as_ending else self.targets, _key(label)
        least = max([least, *(len(x) for x in label.from_the_top() if x in known)])
        starts = [x for x in label.from_the_top()[least - 1 :] if key[: len(x)] in table]
        found = [Redirect(x, y := table[key[: len(x)]], y and label.moved(x, y)) for x in starts]
        if not found:
            return None
        # A class that came later, by way of the former path, may have moved on.
        _, target, now = found[-1]
        if target and now and (later := self.of(now, known, least=len(target) + 1)):
            return Redirect(label, later.label, later.label)
        # The outermost is the change that was made.
        return next(x for x in found if x.label == now)

    def completed(self, label: Label, known: Iterable[Label]) -> Label:
        """Put back the known parent of a former class that `label` starts with, if it has one."""
        if not self.has(Label(label.coarse), as_ending=True):
            return label
        classes, top = {_key(x): x for x in known}, _digest(label.coarse)
        parents = {classes[x[:-1]] for x in self.targets if x[-1] == top and x[:-1] in classes}
        return Label(*parents.pop(), *label) if len(parents) == 1 else label

    def after(self, old: Label, new: Label | None, classes: Collection[Label]) -> Self:
        """Record that the branch `old` of `classes` is now `new`, or is forgotten."""

        def moved(label: Label | None) -> Label | None:
            return (new and label.moved(old, new)) if label and label.is_within(old) else label

        targets, start = {key: moved(x) for key, x in self.targets.items()}, _key(old)
        if new:  # What has left the branch stays out, once the branch's folder is renamed too.
            present = {*map(_key, classes)}
            for key in [*targets]:
                renamed = _key(new) + key[len(start) :]
                is_below = len(key) > len(start) and key[: len(start)] == start
                if is_below and not {key, renamed} & present:
                    targets.setdefault(renamed, targets[key])
        targets |= {_key(label): moved(label) for label in classes if label.is_within(old)}
        return type(self)({key: x for key, x in targets.items() if x is None or key != _key(x)})

    def without(self, labels: Iterable[Label]) -> Self:
        """These paths are taught as classes again."""
        keys = {*map(_key, labels)} if self.targets else set()
        return type(self)({key: x for key, x in self.targets.items() if key not in keys})

    def only_to(self, classes: Container[Label]) -> Self:
        return type(self)({key: x for key, x in self.targets.items() if x is None or x in classes})

    @functools.cached_property
    def _by_ending(self) -> dict[Key, Label | None]:
        """Of the endings that leave no doubt."""
        found = collections.defaultdict(set)
        for key, target in self.targets.items():
            for start in range(len(key)):
                found[key[start:]].add(target)
        return {key: own.pop() for key, own in found.items() if len(own) == 1}


def _key(label: Label) -> Key:
    return tuple(map(_digest, label))


@functools.lru_cache(4096)
def _digest(name: str) -> int:
    """Never 0, which pads a stored key."""
    return int.from_bytes(hashlib.sha256(plain(name).encode()).digest()[:8], "little") | 1
