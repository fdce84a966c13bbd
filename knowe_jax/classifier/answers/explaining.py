"""Where in a photo the evidence lies for one class against another."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import jax
import numpy as np
from PIL import Image

from knowe_jax.classifier.answers.asking import Question
from knowe_jax.classifier.answers.pictures.each import each_decoded
from knowe_jax.classifier.answers.pictures.evidence import evidence_sheet
from knowe_jax.classifier.answers.pictures.sheets import drawing_paths, save_drawing
from knowe_jax.classifier.answers.prediction import Prediction
from knowe_jax.classifier.answers.taught import recalled
from knowe_jax.classifier.embedding.embedder import Embedder
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.data.photos.pictures.decoding import Decoded
from knowe_jax.encoders.evidence import evidence
from knowe_jax.errors import InputError, UnreadablePhoto
from knowe_jax.heads.tree.classes import Classes
from knowe_jax.heads.tree.scorer import Scorer, scorer_of
from knowe_jax.heads.tree.scores import scores
from knowe_jax.numerics import host_unit
from knowe_jax.taxonomy import Label


@dataclass(frozen=True)
class Explanation:
    """A prediction with its saliency map.

    Attributes:
        lineage: the likeliest class.
        rival: the runner-up.
        margin: the log odds between the two, ignoring the chance that the photo shows neither.
        evidence: a map [rows, columns] over the whole upright photo. Positive values favour the
            answer, and negative ones the rival.
    """

    prediction: Prediction
    lineage: tuple[str, ...]
    rival: tuple[str, ...]
    margin: float
    evidence: np.ndarray = field(compare=False, repr=False)


def explanations(
    question: Question, samples: Sequence[Sample], embedder: Embedder, folder: Path | None
) -> Iterator[Explanation | UnreadablePhoto]:
    """Yield one for each sample, and draw it in any `folder`."""
    model, encoder = question.contents, embedder.require_encoder()
    model.choice.require_tree("explain its answers")
    if not samples[0].has_pixels:
        raise InputError("Evidence is shown in photos, and not in embeddings.")
    pair = replace(question.answering, top=2, min_confidence=0)
    paths = drawing_paths(folder, samples, "why") if folder else None
    _ = encoder.variables  # Once, and not by each thread.

    def explain(sample: Sample, picture: Decoded) -> Explanation:
        image = picture.image
        features = [*embedder.few([image])]
        logits = np.asarray(_logits(scorer_of(model.state.sums), features[0]))
        classes = [Label(*x.lineage) for x in pair.answer(logits, None, None).top]
        if len(classes) < 2:
            raise InputError("There is only one class to answer with, so none to hold it against.")
        margin, found = weighed(model, image, features[0], *classes)
        if paths:
            save_drawing(paths[sample.number], evidence_sheet(image, found, *classes))
        ((own, familiarity),) = question.scores(features)
        taught = recalled(model.state, sample, picture).classes
        answer = question.answering.answer(own, sample, familiarity, taught)
        return Explanation(answer, tuple(classes[0]), tuple(classes[1]), margin, found)

    return each_decoded("Explaining", samples, model.state.scale, explain)


def weighed(
    model: Contents, image: Image.Image, features: np.ndarray, answer: Label, rival: Label
) -> tuple[float, np.ndarray]:
    """Return `margin` and `evidence` of an `Explanation`, for a photo and its features [dim]."""
    assert model.encoder is not None
    margin, classes = margin_of(model, answer, rival), Classes.of(model.state.sums)
    own, other = (model.state.column_of[x] for x in (answer, rival))
    # A cosine is flat at its peak, so the slope is taken half way to the rival.
    way = (classes.means[other] - classes.means[own]) * classes.has_photos[[own, other]].all()
    _, direction = margin(host_unit(features[None])[0] + way / 2)
    return float(margin(features)[0]), evidence(model.encoder, image, np.asarray(direction))


def margin_of(
    model: Contents, answer: Label, rival: Label
) -> Callable[[np.ndarray], tuple[jax.Array, jax.Array]]:
    """Return a function from features [dim] to the margin and its gradient [dim]."""
    columns = np.array([model.state.column_of[x] for x in (answer, rival)])
    return functools.partial(_margin, scorer_of(model.state.sums), columns)


@jax.jit
def _logits(scorer: Scorer, features: jax.Array) -> jax.Array:
    # Doubt would lift the rival to a floor, on which nothing in the photo moves it.
    return scores(scorer, features[None], 0.0, False, doubts=False)[0][0]


@jax.jit
@functools.partial(jax.value_and_grad, argnums=2)
def _margin(scorer: Scorer, columns: jax.Array, features: jax.Array) -> jax.Array:
    logits = _logits(scorer, features)
    return logits[columns[0]] - logits[columns[1]]
