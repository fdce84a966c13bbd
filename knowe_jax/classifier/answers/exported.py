"""Answers from an exported file, by ONNX Runtime. Nothing here imports JAX."""

import base64
import functools
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from PIL import Image

from knowe_jax.classifier.answers.answering import Answering, Scores
from knowe_jax.classifier.answers.counting.counter import Counter, Shapes
from knowe_jax.classifier.answers.objects.drawing import Album
from knowe_jax.classifier.answers.objects.finder import Detect, Finder, at_any_distance
from knowe_jax.classifier.answers.objects.found import Sighting
from knowe_jax.classifier.answers.objects.inspector import Inspector
from knowe_jax.classifier.answers.prediction import Prediction
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.state.names import Name, Names
from knowe_jax.classifier.store.migrations.earlier_rule import scale_in
from knowe_jax.data.photos.videos.footage import VideoSource
from knowe_jax.detection.boxes import Detections
from knowe_jax.detection.closer import Usual
from knowe_jax.encoders.tiling import by_tiles
from knowe_jax.errors import InputError, KnoweError, UnreadablePhoto, first_line
from knowe_jax.export.metadata import FORMAT, preprocessing_in, products_in
from knowe_jax.export.sessions import open_session
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress
from knowe_jax.storage.paths import user_path
from knowe_jax.taxonomy import Label

_BATCH = 4
_SCALES = ("range", "earlier_rule")
_FINDING = ("threshold", *Usual._fields)


class Exported:
    def __init__(self, path: Path) -> None:
        self._path, (self._session, about) = path, open_export(path)
        self._about = about
        if "resizing" not in about:
            raise InputError(f"{path} takes embeddings, and has no encoder for photos.")
        self._classes = [Label(*lineage) for lineage in json.loads(about["classes"])]
        self._shape, self._scale = (
            preprocessing_in(about),
            scale_in({x: json.loads(about[x]) for x in _SCALES if x in about}),
        )
        self.names, self._products = Names(set(self._classes)), products_in(about)

    def predict_each(
        self, samples: Sequence[Sample], **options: Any
    ) -> Iterator[Prediction | UnreadablePhoto]:
        """As `Classifier.predict_each`."""
        return self._answers(samples, self._answering(**options))

    def explain_each(self, samples: Sequence[Sample], **options: Any) -> NoReturn:
        raise InputError("An exported file cannot --explain. Give the model's folder.")

    def find_each(
        self, samples: Sequence[Sample], *, draw: str | None, **options: Any
    ) -> Iterator[Sighting | UnreadablePhoto]:
        """As `Classifier.find_each`."""
        finder = self._finder(**options)
        album = None if draw is None else Album(user_path(draw), samples, self._classes)
        return finder.sightings(samples, album)

    def count_each(
        self, source: VideoSource, *, lines: Shapes, zones: Shapes, draw: str | None, **options: Any
    ) -> Counter:
        """As `Classifier.count_each`."""
        return Counter(functools.partial(self._finder, **options), source, lines, zones, draw)

    @property
    def normal_photos(self) -> dict[tuple[str, ...], int]:
        return {x.lineage: x.photos for x in self._products}

    def _finder(self, words: str | None, min_objectness: float | None, **options: Any) -> Finder:
        about, answering = self._about, self._answering(**options)
        if words is not None:
            raise InputError("An exported file cannot read --words. Give the model's folder.")
        if "finder" not in about and not self._products:
            raise InputError(
                f"{self._path} has no finder. Teach the model boxes or normal photos, and export "
                "it again. Or give its folder."
            )
        unboxed = {x.lineage for x in self._products if not x.is_boxed}
        answering = answering.among({*self._classes} - unboxed)

        def by_crops(crops: Iterable[Image.Image]) -> Iterator[Scores]:
            return (next(self._scores([self._shape.prepare(crop)])) for crop in crops)

        def by_details(rows: np.ndarray) -> Iterator[Scores]:
            return ((_logits(x[:-1]), float(x[-1])) for x in rows)

        side = json.loads(about.get("finding", "{}")).get("share")
        rest = self._scale, min_objectness, about.get("warning"), self._inspector(), side
        return Finder(self._detector(), by_crops, by_details, answering, *rest)

    def _detector(self) -> Detect | None:
        if "finder" not in self._about:
            return None
        session = _opened(base64.b64decode(self._about["finder"]), self._path)
        threshold, *usual = map(json.loads(self._about["finding"]).get, _FINDING)

        def detect(image: Image.Image) -> Detections:
            boxes, scores, *named = session.run(None, {"photo": np.asarray(image.convert("RGB"))})
            return Detections(boxes, scores, threshold, np.c_[*named] if named else None).ranked()

        return at_any_distance(detect, Usual(*usual))

    def _inspector(self) -> Inspector | None:
        if not (products := {Label(*x.lineage): x.normal for x in self._products}):
            return None
        session = _opened(base64.b64decode(self._about["inspector"]), self._path)
        side = session.get_inputs()[0].shape[1]
        look = functools.partial(by_tiles, lambda x: session.run(None, {"tiles": x})[0], side)
        answering = Answering.of(self._classes, self.names, 1, None, 0).among(products)
        return Inspector(products, look, functools.partial(self._answer, answering))

    def _answer(
        self, answering: Answering, image: Image.Image, sample: Sample | None
    ) -> Prediction:
        logits, familiarity = next(self._scores([self._shape.prepare(image)]))
        return answering.answer(logits, sample, familiarity)

    def _answering(
        self, top: int, caution: float, complete: bool, within: Name | None, min_confidence: float
    ) -> Answering:
        if caution or complete:
            raise InputError(
                "An exported file holds the answers without --caution and --complete. Leave them "
                "out, or give the model's folder."
            )
        return Answering.of(self._classes, self.names, top, within, min_confidence)

    def _answers(
        self, samples: Sequence[Sample], answering: Answering
    ) -> Iterator[Prediction | UnreadablePhoto]:
        def prepared(sample: Sample) -> np.ndarray | UnreadablePhoto:
            try:
                return self._shape.prepare(sample.decoded(self._scale).image)
            except UnreadablePhoto as error:  # Its traceback would hold the pixels.
                return UnreadablePhoto(error.path, error.cause)

        waiting = zip(map_ahead(prepared, samples, 2 * _BATCH), samples, strict=True)
        with Progress("Answering", len(samples), "photos") as progress:
            while batch := list(itertools.islice(waiting, _BATCH)):
                scores = self._scores([x for x, _ in batch if isinstance(x, np.ndarray)])
                progress.advance(len(batch))
                for pixels, sample in batch:
                    if isinstance(pixels, UnreadablePhoto):
                        yield pixels
                    else:
                        logits, familiarity = next(scores)
                        yield answering.answer(logits, sample, familiarity)

    def _scores(self, pixels: list[np.ndarray]) -> Iterator[tuple[np.ndarray, float]]:
        probabilities, familiarities = self._session.run(None, {"pixels": np.stack(pixels)})
        yield from zip(_logits(probabilities), familiarities.tolist(), strict=True)


def open_export(path: Path) -> tuple[Any, dict[str, str]]:
    """Return the file's session and its metadata."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Write it with `knowe export`.")
    about = (session := _opened(path, path)).get_modelmeta().custom_metadata_map
    if not {"format", "classes"} <= about.keys():
        raise InputError(f"{path} was not written by `knowe export`. Give one that was.")
    if int(about["format"]) > FORMAT:
        raise InputError(f"{path} is from a later release. Upgrade knowe_jax.")
    return session, about


def _logits(probabilities: np.ndarray) -> np.ndarray:
    """A branch whose probabilities all round to 0 must still have an answer."""
    return np.log(np.maximum(probabilities, np.finfo(np.float32).tiny))


def _opened(graph: Path | bytes, path: Path) -> Any:
    try:
        return open_session(graph)
    except ImportError as error:
        raise KnoweError("An ONNX file needs ONNX Runtime: pip install onnxruntime") from error
    except Exception as error:  # Its errors have no other common base.
        raise InputError(f"Cannot open {path}: {first_line(error)}. Export it again.") from error
