"""Samples with the digests by which the ledger knows them and, once embedded, their features."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, cast

import numpy as np

from knowe_jax.classifier.embedding import digests
from knowe_jax.classifier.embedding.cropping import Boxed, boxed_photos, crops_of
from knowe_jax.classifier.embedding.workers import Workers, spread
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.state.ledger import UNKNOWN
from knowe_jax.classifier.state.state import State
from knowe_jax.data.photos.pictures.decoding import deep_extents
from knowe_jax.data.photos.pictures.ranges import Range, range_for
from knowe_jax.data.photos.pictures.samples import Extent
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.errors import UnreadablePhoto
from knowe_jax.taxonomy import Label


@dataclass(frozen=True, eq=False)
class Batch:
    """A boxed photo has no row of its own, but one for the crop of each object.

    Attributes:
        scale: what its deep pictures are converted by.
        files, photos: [n], as in the ledger. A photo is `UNKNOWN` until it is found or decoded.
        matrix, places: [k, dim] and [n], the features so far, and each sample's row there or −1.
        boxed: the photos with boxes, by their digests.
        faults: why samples were left out, by their numbers.
    """

    samples: Sequence[Sample]
    scale: Scale | None
    files: np.ndarray
    photos: np.ndarray
    matrix: np.ndarray
    places: np.ndarray
    boxed: Mapping[int, Boxed] = field(default_factory=dict)
    faults: Mapping[int, UnreadablePhoto] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        samples: Sequence[Sample],
        state: State,
        decides_range: bool = False,
        workers: Workers | None = None,
    ) -> Self:
        """Look the samples up by their files. Only a new photo with boxes is decoded for that.

        With `decides_range`, a model that has no range takes one from the new samples.
        """
        scale, files = state.scale, _files(samples, state.scale, workers)
        if decides_range and scale is None:
            known = np.r_[state.ledger.files, np.array([*state.scenes.by_file], np.uint64)]
            if scale := own_range(itertools.compress(samples, ~np.isin(files, known)), workers):
                files = _files(samples, scale, workers)  # Those of arrays are of their pixels.
        boxed, faults = boxed_photos(samples, files, state.scenes, scale)
        if boxed or faults:
            wholes = [row for row, sample in enumerate(samples) if not sample.boxes]
            crops = [x for own in boxed.values() for x in crops_of(own.whole, own.scene.boxes)]
            samples = [*(samples[row] for row in wholes), *crops]
            files = np.r_[files[wholes], digests.of_files(crops, scale)]
        photos, places = state.ledger.photos_in(files), np.full(len(files), -1)
        return cls(
            samples, scale, files, photos, np.zeros((0, 0), np.float32), places, boxed, faults
        )

    @functools.cached_property
    def features(self) -> np.ndarray:
        """[n, dim], once every sample is embedded. A large lesson is not copied."""
        is_whole = np.array_equal(self.places, np.arange(len(self.matrix)))
        return self.matrix if is_whole else self.matrix[self.places]

    @functools.cached_property
    def labels(self) -> list[Label]:
        """The samples' classes, which have been placed by now."""
        return [cast(Label, sample.label) for sample in self.samples]

    @property
    def is_unknown(self) -> np.ndarray:
        return self.photos == UNKNOWN

    def names(self, rows: Iterable[int]) -> list[str]:
        return [self.samples[row].name for row in rows]

    def take(self, rows: np.ndarray) -> Self:
        samples, own = [self.samples[row] for row in rows.tolist()], ("files", "photos", "places")
        return replace(self, samples=samples, **{x: getattr(self, x)[rows] for x in own})

    def plus(self, other: Self) -> Self:
        if not other.samples:
            return self
        matrices = [x.matrix for x in (self, other) if len(x.matrix)] or [self.matrix]
        return replace(
            self,
            samples=[*self.samples, *other.samples],
            files=np.r_[self.files, other.files],
            photos=np.r_[self.photos, other.photos],
            matrix=np.concatenate(matrices),
            places=np.r_[
                self.places, np.where(other.places < 0, -1, other.places + len(self.matrix))
            ],
        )


def own_range(samples: Iterable[Sample], workers: Workers | None = None) -> Range | None:
    """Decide one range for those that are deep pictures."""
    pictures = [sample for sample in samples if sample.has_pixels]
    return range_for(spread(workers, "Measuring", _extents, pictures))


def _extents(samples: Sequence[Sample]) -> list[Extent | None]:
    return deep_extents([sample.picture for sample in samples])


def _files(samples: Sequence[Sample], scale: Scale | None, workers: Workers | None) -> np.ndarray:
    of_files = functools.partial(digests.of_files, scale=scale)
    return np.array(spread(workers, "Reading", of_files, samples), np.uint64)
