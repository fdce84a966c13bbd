"""What a lesson changes in the sums of normal photos, and what it has to tell of them."""

import collections
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from knowe_jax.classifier.embedding.batch import Batch
from knowe_jax.classifier.lessons.comparing import Update
from knowe_jax.classifier.notes import Note
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.state.normals import ENOUGH, NormalPhoto, Normals
from knowe_jax.classifier.state.state import State
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.detection.departures import Gaussian, are_odd, moments, zoom_for
from knowe_jax.encoders import patches
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress
from knowe_jax.taxonomy import Label

_MOST_HELD_OUT = 40  # Of a product in one lesson.
_FOLDS = 10  # Neighbours are held out together, since they may be shots of one part.
_FEWEST_TO_JUDGE = 5


def without_leaving(before: State, update: Update, scale: Scale | None) -> Normals:
    """A photo that leaves its class is no longer a normal one of that."""
    normals, leaving = before.normals.without(update.replaced), before.ledger.take(update.entries)
    entries = zip(before.classes_at(leaving.columns), leaving.photos.tolist(), strict=True)
    given = zip(entries, update.leaving.samples, strict=True)
    photos, sums = dict(normals.photos), dict(normals.sums)
    for (label, digest), sample in given:
        if photo := photos.pop((label, digest), None):
            (seen,) = _looked([sample], photo.zoom, scale)
            sums[label, photo.zoom] = sums[label, photo.zoom] - photo.times * moments(seen)
    return Normals(photos, sums).without(())


def learned(state: State, batch: Batch) -> tuple[State, list[Note]]:
    """Take every photo of the batch for a normal one of its class."""
    given, notes = collections.defaultdict[Label, dict[int, Sample]](dict), list[Note]()
    for label, digest, x in zip(batch.labels, batch.photos.tolist(), batch.samples, strict=True):
        given[label].setdefault(digest, x)
    normals = state.normals
    for label, own in sorted(given.items()):
        if any((label, digest) not in normals.photos for digest in own):
            normals = _with_photos(normals, label, own, batch.scale)
            notes += _notes(normals, label, own)
    return replace(state, normals=normals), notes


def _with_photos(
    normals: Normals, label: Label, given: Mapping[int, Sample], scale: Scale | None
) -> Normals:
    """Photos that it has already are held out anew, now that it has more."""
    size = next(iter(given.values())).decoded(scale).image.size
    zoom = normals.zooms.get(label) or zoom_for(size, patches.for_flaws().side)
    own = {x: normals.photos.get((label, x), NormalPhoto(zoom)) for x in given}
    own = {digest: photo for digest, photo in own.items() if photo.zoom == zoom}
    tried = set([*own][:: -(-len(own) // _MOST_HELD_OUT)])
    needed = [x for x in own if x in tried or (label, x) not in normals.photos]
    total, held = normals.sums.get((label, zoom), np.float32(0)), {}
    folds = collections.defaultdict[int, np.ndarray](lambda: np.zeros((), np.float32))
    for place, seen in enumerate(_looked([given[x] for x in needed], zoom, scale)):
        digest, sums, fold = needed[place], moments(seen), place * _FOLDS // len(needed)
        total = total if (label, digest) in normals.photos else total + sums
        folds[fold] = folds[fold] + own[digest].times * sums
        if digest in tried:
            held[digest] = fold, seen
    for fold, sums in folds.items():
        if others := round((rest := total - sums)[-1, -1]):
            gaussian = Gaussian.of(rest)
            for digest in (x for x in held if held[x][0] == fold):
                peaks = gaussian.peaks(held[digest][1]).astype(np.float32).tolist()
                own[digest] = own[digest]._replace(others=others, peaks=tuple(peaks))
    photos = {**normals.photos, **{(label, digest): x for digest, x in own.items()}}
    return Normals(photos, {**normals.sums, (label, zoom): np.asarray(total)})


def _looked(samples: Collection[Sample], zoom: int, scale: Scale | None) -> Iterator[np.ndarray]:
    (network := patches.for_flaws()).load()
    with Progress("Looking at normal photos", len(samples), "photos") as progress:
        for seen in map_ahead(
            lambda x: network.look(x.decoded(scale).image, zoom), samples, 2, threads=2
        ):
            progress.advance()
            yield seen


def _notes(normals: Normals, label: Label, given: Mapping[int, Sample]) -> Iterator[Note]:
    count, measured = normals.counts[label], normals.measured.get(label, {})
    yield Note.of("normal" if count >= ENOUGH else "few-normal", [label], count=count)
    if len(measured) >= _FEWEST_TO_JUDGE:
        odd = zip(measured, are_odd(np.array([x.peaks for x in measured.values()])), strict=True)
        if names := [given[digest].name for digest, is_odd in odd if is_odd and digest in given]:
            yield Note.of("odd-normal", [label], names)
