"""Scoring a model on labelled photos, with those that it was taught set apart."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from knowe_jax.classifier.answers.asking import Question
from knowe_jax.classifier.answers.evaluation import Evaluation, evaluation
from knowe_jax.classifier.answers.explaining import weighed
from knowe_jax.classifier.answers.objects.finding import finder_of, inspector_of
from knowe_jax.classifier.answers.objects.flaw_scores import flaw_scores, judged
from knowe_jax.classifier.answers.objects.scoring import object_scores
from knowe_jax.classifier.answers.pictures.pages import (
    WORST_SHOWN,
    check_writable,
    write_flaw_review,
    write_review,
)
from knowe_jax.classifier.embedding.batch import Batch
from knowe_jax.classifier.embedding.embedder import Embedder, warn_of_faults
from knowe_jax.classifier.inputs import Images, Labels, gather_labelled
from knowe_jax.classifier.lessons.objects.products import is_good, without_masks
from knowe_jax.classifier.lessons.placing import placed, relabelled, written_in
from knowe_jax.classifier.lessons.redirecting import redirects_for
from knowe_jax.classifier.lessons.teaching import classes_left_out
from knowe_jax.classifier.lessons.words import in_words
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.state.names import Names
from knowe_jax.classifier.state.spelling import bare, lookalikes
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.data.photos.labels.finding import Purpose
from knowe_jax.errors import InputError, first_few, unknown
from knowe_jax.numerics import MASKED
from knowe_jax.runtime.progress import Progress, log
from knowe_jax.taxonomy import Label


def evaluated(
    question: Question,
    images: Images,
    labels: Labels | None,
    embedder: Embedder,
    skip_unreadable: bool,
    report: Path | None,
) -> Evaluation:
    if report is not None:
        check_writable(report)
    state, names = question.contents.state, question.contents.state.names
    images = (without_masks(images) if state.normals.photos else []) or images
    samples = gather_labelled(images, labels, Purpose(True, names.has, takes_boxes=True))
    if state.normals.photos and any(is_good(x.label) for x in samples):
        return _of_flaws(question, samples, embedder, skip_unreadable, report)
    # A test makes no class, so letter case and punctuation need not agree.
    paths, endings = placed(
        written_in(samples), Names(names.known, bare), state.redirects, asks=False
    )
    paths |= {
        x: y.label for x, y in redirects_for(paths, endings, samples, state).items() if y.label
    }
    # What departs from the normal photos is found, whether or not it has a class yet.
    finds_any = bool(state.normals.photos) and any(x.boxes for x in samples)
    wanted = _scorable({*paths.values()}, names, finds_any)
    absent = _lacking({*paths.values()}, names)
    batch = Batch.of(relabelled(samples, paths), state)
    batch = batch.take(np.flatnonzero([label in wanted for label in batch.labels]))
    batch = embedder.embedded(batch, skip_unreadable=skip_unreadable)
    warn_of_faults(batch)
    for line in in_words(classes_left_out(wanted, batch)):
        log.warning("%s", line)
    if state.unlisted.any():
        log.warning(
            "The model cannot recognise the photos that it got before it kept a ledger. If any of "
            "these are among them, the figures are too high."
        )

    def scored(part: Batch) -> Evaluation:
        answers = question.answers(part.features)
        return evaluation(part.labels, answers, [x.name for x in part.samples], names.known)

    is_taught = np.isin(batch.photos, state.ledger.photos)
    taught, untaught = batch.take(np.flatnonzero(is_taught)), batch.take(np.flatnonzero(~is_taught))
    result = replace(
        scored(untaught),
        lacking=tuple(map(str, absent)),
        taught_photos=len(taught.samples),
        taught_accuracy=scored(taught).total,
    )
    if boxed := [x for photo, x in batch.boxed.items() if photo not in state.scenes.photos]:
        result = replace(result, objects=object_scores(finder_of(question, embedder), boxed))
    if report is not None:
        write_review(
            report, result, untaught, boxed, _evidence(question.contents, result, untaught)
        )
    return result


def _evidence(model: Contents, result: Evaluation, scored: Batch) -> dict[str, np.ndarray]:
    """Return for the mistakes that a report shows what speaks for each against the truth."""
    if not (model.choice.is_tree and scored.samples and scored.samples[0].has_pixels):
        return {}
    rows, found = {x.name: row for row, x in enumerate(scored.samples)}, {}
    classes = {str(label): label for label in model.state.column_of}
    with Progress("Explaining", len(shown := result.mistakes[:WORST_SHOWN]), "photos") as progress:
        for mistake in shown:
            features, truth = scored.features[row := rows[mistake.path]], classes[mistake.truth]
            (answer,) = Question.of(model).answers([features])
            image = scored.samples[row].decoded(scored.scale).image
            margin, evidence = weighed(model, image, features, Label(*answer.lineage), truth)
            if 0 < margin < -MASKED / 2:  # A class that has no photos cannot be an answer.
                found[mistake.path] = evidence
            progress.advance()
    return found


def _of_flaws(
    question: Question,
    samples: Sequence[Sample],
    embedder: Embedder,
    skip_unreadable: bool,
    report: Path | None,
) -> Evaluation:
    if boxed := [x.name for x in samples if x.boxes]:
        raise InputError(
            f"Good photos are scored beside folders of flawed ones, but {first_few(boxed, 3)} have "
            "boxes. Evaluate those by themselves."
        )
    inspector, state = inspector_of(question.contents, embedder), question.contents.state
    assert inspector is not None
    photos = judged(inspector, samples, state, skip_unreadable)
    result = replace(evaluation([], [], [], ()), flaws=flaw_scores(photos))
    if report is not None:
        write_flaw_review(report, result, photos, state.scale)
    return result


def _lacking(labels: Collection[Label], names: Names) -> list[Label]:
    """Return the labels that are no class of the model, and warn of them."""
    absent = sorted(label for label in labels if label not in names.known)
    alike = {new: old for new, old in lookalikes(absent, names.known).items() if old in names.known}
    if below := [label for label in absent if label[:1] in names.known]:
        log.warning(
            "The model lacks %s. The right answer for such a photo is the nearest class above.",
            first_few(below, 10),
        )
    if slips := [f"{str(new)!r} is nearly {str(old)!r}" for new, old in alike.items() if new.fine]:
        log.warning("%s. If they are one class, spell them alike.", first_few(slips))
    return absent


def _scorable(labels: Collection[Label], names: Names, finds_any: bool) -> set[Label]:
    """Return those whose top-level class is known. A mistyped one is refused."""
    absent = sorted({Label(label.coarse) for label in labels} - set(names.known))
    known = {label for label in labels if label[:1] in names.known}
    mistyped = [new for new, old in lookalikes(absent, names.known).items() if old in names.known]
    if mistyped or (labels and not known and not finds_any):
        raise unknown("class", (mistyped or absent)[0].coarse, (x[-1] for x in names.known))
    if absent and not finds_any:
        log.warning("Leaving out the photos of %s, which the model lacks.", first_few(absent))
    return known
