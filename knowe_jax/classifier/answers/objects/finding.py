"""The finder of a model: by what its boxes and normal photos taught, or else by words."""

import functools
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from PIL import Image

from knowe_jax.classifier.answers.answering import Scores
from knowe_jax.classifier.answers.asking import Question
from knowe_jax.classifier.answers.objects.finder import Detect, Finder, at_any_distance
from knowe_jax.classifier.answers.objects.inspector import Inspector
from knowe_jax.classifier.answers.taught import recalled
from knowe_jax.classifier.embedding.embedder import Embedder
from knowe_jax.classifier.embedding.looking import load_networks, propose, sight_of, text_vectors
from knowe_jax.classifier.embedding.texts import prompt
from knowe_jax.classifier.lessons.words import finder_warning
from knowe_jax.classifier.state.finder import TaughtFinder, unboxed_products
from knowe_jax.classifier.state.state import State
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.classifier.store.migrations.proposal_finder import ByProposals
from knowe_jax.detection.boxes import Detections
from knowe_jax.detection.pooling import descriptions
from knowe_jax.detection.selection import ByWords, Selector
from knowe_jax.encoders import patches
from knowe_jax.errors import InputError
from knowe_jax.numerics import host_unit

_MOST_NAMES, _MOST_WORDS = 64, 100


def finder_of(
    question: Question, embedder: Embedder, words: str | None = None, threshold: float | None = None
) -> Finder:
    encoder, model = embedder.require_encoder(), question.contents
    state, taught = model.state, model.finder if words is None else None
    head, detector = taught.patch_head if taught else None, None
    inspector = inspector_of(model, embedder) if words is None else None
    if taught:
        detector = _by_boxes(taught)
        classes = state.column_of.keys() - unboxed_products(state)
        question = replace(question, answering=question.answering.among(classes))
    elif state.scenes.labels or not inspector:
        detector = _by_proposals(_selector(state, words))
    if detector and head is None:
        _ = encoder.variables  # Once, and not by each thread.

    def by_crops(crops: Iterable[Image.Image]) -> Iterable[Scores]:
        return question.scores(embedder.few(crops))

    warning = finder_warning(state) if words is None else None
    naming = by_crops, replace(question, other_state=head).scores, question.answering
    side = taught.usual.share if taught else None
    finder = Finder(detector, *naming, state.scale, threshold, warning, inspector, side)
    if not state.scenes.photos:
        return finder
    return replace(finder, recall=lambda *x: recalled(state, *x).boxes, by_words=words is not None)


def inspector_of(model: Contents, embedder: Embedder) -> Inspector | None:
    if not (products := model.state.normals.products):
        return None
    (network := patches.for_flaws()).load()
    if len(products) > 1:
        _ = embedder.require_encoder().variables
    question = Question.of(model)
    question = replace(question, answering=question.answering.among(products))
    return Inspector(products, network.look, lambda x, y: question.answers(embedder.few([x]), y)[0])


def _by_boxes(taught: TaughtFinder) -> Detect:
    detector, (zoom, proposes) = taught.detector, taught.choice.recipe
    load_networks(of_patches=True, of_proposals=proposes)

    def detect(image: Image.Image) -> Detections:
        views, proposals = sight_of(image, [zoom], proposes)
        found = detector.detect(views[zoom], proposals)
        details = None if taught.patch_head is None else descriptions(views[zoom], found.boxes)
        return found._replace(boxes=found.boxes * np.tile(image.size, 2), details=details)

    return at_any_distance(detect, taught.usual)


def _by_proposals(selector: Selector) -> Detect:
    load_networks(of_patches=False, of_proposals=True)
    return lambda image: selector.detect(functools.partial(propose, image), image.size)


def _selector(state: State, words: str | None) -> Selector:
    if words is not None:
        things = [x.strip().removeprefix("a ").removeprefix("an ") for x in words.split(",")]
        if not 0 < len(things := [*filter(None, things)]) <= _MOST_WORDS:
            raise InputError(f"Give 1 to {_MOST_WORDS} things as words, such as 'bottle, can'.")
        return ByWords(text_vectors([f"a photo of a {thing}" for thing in things]))
    if state.scenes.labels:
        return ByProposals(state.scenes)
    # One text for all: each name alone would find its own class far more readily than the others.
    labels = sorted(state.column_of)
    names = [prompt(label) for label in labels[:: -(-len(labels) // _MOST_NAMES)]]
    anything, *vectors = text_vectors(["a photo of an object", *names])
    return ByWords(host_unit(anything + host_unit(np.mean(vectors, 0, keepdims=True))))
