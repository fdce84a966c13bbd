"""Scoring a model on labelled photos, with those that it was taught set apart."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from knowe_jax.classifier.answers.asking import Question
from knowe_jax.classifier.answers.evaluation import Evaluation, evaluation
from knowe_jax.classifier.answers.pages import check_writable, write_review
from knowe_jax.classifier.classes.labels import lacking, placed_for_test, scorable
from knowe_jax.classifier.inputs import Images, Labels, gather_labelled
from knowe_jax.classifier.lessons.photos import classes_left_out, embedded, file_digests
from knowe_jax.classifier.lessons.words import in_words
from knowe_jax.classifier.objects.finding import Finder
from knowe_jax.classifier.objects.scoring import boxes_to_find, object_scores
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.data.photos.labels.finding import Purpose
from knowe_jax.errors import all_readable
from knowe_jax.runtime.progress import log


def evaluated(
    contents: Contents,
    question: Question,
    images: Images,
    labels: Labels | None,
    skip_unreadable: bool,
    report: Path | None,
) -> Evaluation:
    if report is not None:
        check_writable(report)
    now, names = contents.now, contents.now.names
    purpose = Purpose(True, names.has, takes_boxes=True, whole_paths=names.whole_paths)
    inputs, given = gather_labelled(images, labels, purpose)
    inputs, classes = inputs.under(now.scale), placed_for_test(given, names)
    wanted, absent = np.array(scorable(classes, names)), lacking(classes, names)
    boxes = boxes_to_find(inputs, classes, now, skip_unreadable)
    known = now.ledger.photos_in(file_digests(inputs))
    test = embedded(inputs, wanted, known, contents.encoder, contents.dim, skip_unreadable)
    readable = np.searchsorted(wanted, test.rows)
    for line in in_words(classes_left_out([classes[row] for row in wanted], readable)):
        log.warning("%s", line)
    if now.unlisted_photos.any():
        log.warning(
            "The model cannot recognise the photos that it got before it kept a ledger. If any of "
            "these are among them, the figures are too high."
        )
    answers = all_readable(question.answers((features, None) for features in test.features))

    def scored(chosen: np.ndarray) -> Evaluation:
        rows, found = test.rows[chosen], [answers[place] for place in np.flatnonzero(chosen)]
        truths = [classes[row] for row in rows]
        return evaluation(truths, found, [*map(inputs.name_of, rows)], names.known)

    is_taught = np.isin(test.photos, now.ledger.photos)
    result = replace(
        scored(~is_taught),
        lacking=tuple(map(str, absent)),
        taught_photos=int(is_taught.sum()),
        taught_accuracy=scored(is_taught).total,
    )
    if boxes:
        finder = Finder.of(contents, question, None, None)
        result = replace(result, objects=object_scores(finder, boxes, now.scale))
    if report is not None:
        rows = test.rows[~is_taught].tolist()
        write_review(report, result, inputs, rows, [classes[row] for row in rows])
    return result
