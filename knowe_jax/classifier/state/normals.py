"""The normal photos that a model was taught, as digests, and the sums of their patches.

A normal photo is also an ordinary photo of its class, which is called its product.
"""

import collections
import functools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from knowe_jax.classifier.state.scenes import summed
from knowe_jax.detection.departures import Normal
from knowe_jax.taxonomy import Label

ENOUGH = 10  # Photos of a product, from which its threshold can be trusted.

Entry = tuple[Label, int]  # A product, and the digest of a photo.


class NormalPhoto(NamedTuple):
    """Attributes:
    times: how often the sums hold it. After pooling, that may be more than once.
    others, peaks: how many photos it was last held against, and its two peaks then.
    """

    zoom: int
    times: int = 1
    others: int = 0
    peaks: tuple[float, ...] = (0.0, 0.0)


@dataclass(frozen=True, eq=False)
class Normals:
    """`sums` are float32, by product and zoom. Only a merge or pooling gives a product two."""

    photos: Mapping[Entry, NormalPhoto] = field(default_factory=dict)
    sums: Mapping[tuple[Label, int], np.ndarray] = field(default_factory=dict)

    @functools.cached_property
    def counts(self) -> collections.Counter[Label]:
        return collections.Counter(label for label, _ in self.photos)

    @functools.cached_property
    def zooms(self) -> dict[Label, int]:
        """Each product's: that of most of its photos."""
        return dict(sorted(self.sums, key=lambda key: (round(self.sums[key][-1, -1]), key)))

    @functools.cached_property
    def measured(self) -> dict[Label, dict[int, NormalPhoto]]:
        """The photos that set each product's threshold.

        One that was held against far fewer than the others departed more than a new one would.
        """
        tried = collections.defaultdict[Label, dict[int, NormalPhoto]](dict)
        for (label, digest), photo in self.photos.items():
            if photo.others and photo.zoom == self.zooms[label]:
                tried[label][digest] = photo
        most = {label: max(x.others for x in own.values()) for label, own in tried.items()}
        return {
            label: {digest: x for digest, x in own.items() if 2 * x.others >= most[label]}
            for label, own in tried.items()
        }

    @functools.cached_property
    def products(self) -> dict[Label, Normal | None]:
        """One has no `Normal` until a photo of it has been held out."""

        def normal(label: Label) -> Normal:
            zoom, peaks = self.zooms[label], [x.peaks for x in self.measured[label].values()]
            return Normal.of(zoom, self.sums[label, zoom], np.array(peaks))

        return {x: normal(x) if x in self.measured else None for x in sorted(self.counts)}

    def relabelled(self, becomes: Mapping[Label, Label]) -> Self:
        """Give the products new labels, and forget any others."""
        photos: dict[Entry, NormalPhoto] = {}
        for (label, digest), photo in self.photos.items():
            if label in becomes:
                _add(photos, (becomes[label], digest), photo)
        used = {(label, photo.zoom) for (label, _), photo in photos.items()}
        sums = (((becomes[x], zoom), y) for (x, zoom), y in self.sums.items() if x in becomes)
        return type(self)(photos, summed((key, x) for key, x in sums if key in used))

    def without(self, labels: Collection[Label]) -> Self:
        return self.relabelled({x: x for x in self.counts if x not in labels})

    def pooled(self, other: Self) -> Self:
        """A shared photo cannot be subtracted, so it counts twice unless one side has all."""
        theirs = other.without(other.counts.keys() - _lacking(self, other))
        ours = self.without(theirs.counts.keys() - _lacking(other, self))
        photos = dict(ours.photos)
        for entry, photo in theirs.photos.items():
            _add(photos, entry, photo)
        return type(self)(photos, summed([*ours.sums.items(), *theirs.sums.items()])).without(())


def _lacking(one: Normals, other: Normals) -> set[Label]:
    """The products of which the other has a photo that the one lacks."""
    return {label for label, _ in other.photos.keys() - one.photos.keys()}


def _add(photos: dict[Entry, NormalPhoto], entry: Entry, photo: NormalPhoto) -> None:
    first = photos.get(entry, photo._replace(times=0))
    photos[entry] = first._replace(times=first.times + photo.times * (first.zoom == photo.zoom))
