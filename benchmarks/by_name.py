"""Classes that are taught by name, from a catalogue picture, or both, for `scenarios.py`."""

import argparse
import contextlib
import functools
from collections.abc import Iterator
from unittest import mock

import numpy as np
from catalogues import Catalogue, FeatureSet, Lineage, Photos, baseline

from knowe_jax import Classifier
from knowe_jax.classifier.lessons import reading
from knowe_jax.data.photos.decoding import open_picture
from knowe_jax.encoders.embed import embed
from knowe_jax.metrics import calibration_error
from knowe_jax.taxonomy import Label

HEADER = "taught from|all|photographed|by name|baseline|kind unknown|unfamiliar|calibration error"
STUDIO = -1

# The photos of the even classes and of the odd ones, and how each class is named.
CASES = {
    "Names alone": (0, 0, "{kind}/{name}"),
    "Names alone, without their kinds": (0, 0, "{name}"),
    "Codes, with the names as descriptions": (0, 0, "described"),
    "One catalogue picture and the name": (STUDIO, STUDIO, "{kind}/{name}"),
    "One photo and the name": (1, 1, "{kind}/{name}"),
    "Two photos and the name": (2, 2, "{kind}/{name}"),
    "Five photos and the name": (5, 5, "{kind}/{name}"),
    "One photo, meaningless names": (1, 1, "{code}"),
    "One photo, meaningless names under their kinds": (1, 1, "{kind}/{code}"),
    "Five photos, meaningless names": (5, 5, "{code}"),
    "Five photos, meaningless names under their kinds": (5, 5, "{kind}/{code}"),
    "Half by five photos, half by name": (5, 0, "{kind}/{name}"),
    "Half by one photo, half by name": (1, 0, "{kind}/{name}"),
    "Half by five photos, half by a catalogue picture": (5, STUDIO, "{kind}/{name}"),
}


@contextlib.contextmanager
def texts_read_once() -> Iterator[None]:
    """Hundreds of models have the same names, and one encoder."""
    known: dict[str, np.ndarray] = {}
    blank: list[np.ndarray] = []
    embed_texts = reading.embed_texts

    def texts(encoder, wanted):
        new = sorted(set(wanted) - known.keys())
        known.update(zip(new, embed_texts(encoder, new), strict=True))
        return np.stack([known[text] for text in wanted])

    def picture(*arguments):
        blank[:] = blank or [embed(*arguments)]
        return blank[0]

    with mock.patch.multiple(reading, embed_texts=texts, embed=picture):
        yield


def by_name(source: FeatureSet, options: argparse.Namespace) -> list[list[object]]:
    """Every class is taught. The baseline has the same photos, and no names."""
    if not source.reader:
        return []
    rows: list[list[object]] = []
    has_studio = options.catalogue and source.config.data.source == "photos"
    studio = functools.cache(lambda: _studio_features(source, options))
    for title, (even, odd, form) in CASES.items():
        if STUDIO in (even, odd) and not has_studio:
            continue
        random, scores, outcomes = np.random.default_rng(0), [], []
        for _ in range(options.rounds if max(even, odd) > 0 else 1):
            labels = _labels(source, form)
            shots = np.where(random.permutation(len(labels)) % 2, odd, even)
            train = source.dataset.train
            own = [
                studio()[[c]]
                if shots[c] == STUDIO
                else train.inputs.rows[random.permutation(x)[: shots[c]]]
                for c, x in enumerate(train.rows_by_class(len(labels)))
            ]
            taught = Photos(
                np.concatenate(own), [x for x, y in zip(labels, own, strict=True) for _ in y]
            )
            plain = _labels(source, "{kind}/{name}")
            notes = [reading.prompt(Label(*x)).removeprefix("a photo of ") for x in plain]
            names = {
                labels[c]: notes[c] * (form == "described") for c in np.flatnonzero(shots == 0)
            }
            photos = (taught.features, taught.labels) if taught.labels else ()
            model = Classifier.new(*photos, names=names or None, force=True, **source.reader)

            test = source.dataset.test
            queries = Photos(test.inputs.rows, [labels[c] for c in test.labels])
            found = model.predict(queries.features, top=1)
            right = np.array([x.lineage == y for x, y in zip(found, queries.labels, strict=True)])
            outcomes.append((np.array([x.confidence for x in found]), right))
            is_even = shots[test.labels] == even
            halves = [100 * right[x].mean() if even != odd else np.nan for x in (is_even, ~is_even)]
            simple = (
                baseline(Catalogue(None, taught, queries, {})).tolist()
                if even and odd
                else [np.nan]
            )
            vague = 100 * np.mean([x.lineage not in labels for x in found])
            strange = 100 * np.mean([x.unfamiliar for x in found])
            scores.append([100 * right.mean(), *halves, vague, strange, *simple])
        *first, vague, strange = (means := np.mean(scores, 0))[:5]
        cells = ["" if np.isnan(x) else x for x in (*first, means[5:].max(), vague, strange)]
        rows.append([title, *cells, f"{calibration_error(outcomes):.2f}"])
    return rows


def _labels(source: FeatureSet, form: str) -> list[Lineage]:
    count = len(source.dataset.taxonomy.fine)
    numbers = np.random.default_rng(0).permutation(10_000)
    form = "{code}" if form == "described" else form
    return [
        tuple(form.format(kind=kind, name=name, code=f"SKU-{number:04}").split("/"))
        for (*_, kind, name), number in zip(map(source.path, range(count)), numbers, strict=False)
    ]


def _studio_features(source: FeatureSet, options: argparse.Namespace) -> np.ndarray:
    path = options.runs / source.name / "catalogue.npy"
    if not path.exists():
        folders = [options.catalogue.joinpath(*x) for x in _labels(source, "{kind}/{name}")]
        np.save(path, embed(source.encoder, [min(x.iterdir()) for x in folders], open_picture))
    return np.load(path)
