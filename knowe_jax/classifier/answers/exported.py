"""Answers from an exported file, by ONNX Runtime. Nothing here imports JAX."""

import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from knowe_jax.classifier.answers.answering import Answering
from knowe_jax.classifier.answers.prediction import Prediction
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.state.names import Name, Names
from knowe_jax.classifier.store.migrations.earlier_rule import scale_in
from knowe_jax.errors import InputError, KnoweError, UnreadablePhoto, first_line
from knowe_jax.export.metadata import FORMAT, preprocessing_in
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress
from knowe_jax.taxonomy import Label

_BATCH = 4
_SCALES = ("range", "earlier_rule")


class Exported:
    def __init__(self, path: Path) -> None:
        self._session = _opened(path)
        about = self._session.get_modelmeta().custom_metadata_map
        if not {"format", "classes"} <= about.keys():
            raise InputError(f"{path} was not written by `knowe export`. Give one that was.")
        if int(about["format"]) > FORMAT:
            raise InputError(f"{path} is from a later release. Upgrade knowe_jax.")
        if "resizing" not in about:
            raise InputError(f"{path} takes embeddings, and has no encoder for photos.")
        self._classes = [Label(*lineage) for lineage in json.loads(about["classes"])]
        self._shape, self._scale = (
            preprocessing_in(about),
            scale_in({x: json.loads(about[x]) for x in _SCALES if x in about}),
        )
        self.names = Names(set(self._classes))

    def predict_each(
        self,
        samples: Sequence[Sample],
        *,
        top: int,
        caution: float,
        complete: bool,
        within: Name | None,
        min_confidence: float,
    ) -> Iterator[Prediction | UnreadablePhoto]:
        """As `Classifier.predict_each`."""
        if caution or complete:
            raise InputError(
                "An exported file holds the answers without --caution and --complete. Leave them "
                "out, or give the model's folder."
            )
        answering = Answering.of(self._classes, self.names, top, within, min_confidence)
        return self._answers(samples, answering)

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
        # A branch whose probabilities all round to 0 must still have an answer.
        logits = np.log(np.maximum(probabilities, np.finfo(np.float32).tiny))
        yield from zip(logits, familiarities.tolist(), strict=True)


def _opened(path: Path) -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise KnoweError("An ONNX file needs ONNX Runtime: pip install onnxruntime") from error
    if not path.is_file():
        raise InputError(f"{path} does not exist. Write it with `knowe export`.")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # Errors only.
    # Decoding needs a core.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    except Exception as error:  # Its errors have no other common base.
        raise InputError(f"Cannot open {path}: {first_line(error)}. Export it again.") from error
