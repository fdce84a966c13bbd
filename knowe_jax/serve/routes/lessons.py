"""An uploaded lesson as a call of `Classifier.teach`."""

import numpy as np
from pydantic import TypeAdapter, ValidationError

from knowe_jax.classifier.classes.names import Names
from knowe_jax.classifier.lessons.notes import Note
from knowe_jax.classifier.lessons.plan import planned
from knowe_jax.classifier.model import Classifier
from knowe_jax.errors import InputError, first_few
from knowe_jax.serve.live import Served
from knowe_jax.serve.refusal import Refusal
from knowe_jax.serve.routes.schemas import Boxed, Lesson
from knowe_jax.serve.routes.uploads import Embedded
from knowe_jax.taxonomy import Label

_MOST_BOXES = 2000


def boxes_in(text: str) -> list[Boxed]:
    try:
        boxes = TypeAdapter(list[Boxed]).validate_json(text)
    except ValidationError as error:
        example = '[{"box": [left, top, right, bottom], "label": "can"}]'
        raise Refusal(422, f"boxes: {error.errors()[0]['msg']}. Send JSON, as {example}.") from None
    if len(boxes) > _MOST_BOXES:
        raise InputError(f"There are over {_MOST_BOXES:,} boxes. Send a part at a time.")
    return boxes


def check_label(lesson: Lesson, model: Classifier) -> None:
    """Refuse a bad label before the photos are embedded."""
    if not lesson.files and not _names(lesson):
        raise InputError("There is nothing to learn. Send photos as `files`, or set by_name=true.")
    if not lesson.label.replace("/", "").strip():
        raise InputError("The label is empty. Name a class, such as Fruit/Apple.")
    known = Names({Label(*lineage) for lineage in model.photo_counts})
    planned(np.ones((1, 1)), [lesson.label], None, known, lesson.under, lesson.force)


def check_photos(photos: Embedded, skip_unreadable: bool) -> None:
    faults = first_few(f"{photos.names[row]}: {x}" for row, x in sorted(photos.faults.items()))
    if faults and not photos.features:
        raise InputError(f"Cannot read {faults}. Nothing was changed. Send other photos.")
    if faults and not skip_unreadable:
        remedy = "Nothing was changed. Leave them out, or add skip_unreadable=true."
        raise Refusal(400, f"Cannot read {faults}. {remedy}", "skip_unreadable")


def check_encoder(then: Served, now: Served) -> None:
    """Refuse features that were made for `then`, if the model would now make others."""
    if now.batcher is not then.batcher:
        raise Refusal(409, "The model got another encoder meanwhile. Send the photos again.")
    if now.scale != then.scale:
        raise Refusal(409, "The model got another range meanwhile. Send the photos again.")


def taught(lesson: Lesson, photos: Embedded, model: Classifier) -> Classifier:
    return model.teach(
        photos.given() if photos.features else None,
        [lesson.label] * len(photos.features) or None,
        names=_names(lesson),
        under=lesson.under,
        add=lesson.add,
        force=lesson.force,
    )


def skipped(photos: Embedded) -> list[Note]:
    faults = sorted(photos.faults.items())
    return [Note("skipped", (), (photos.names[row],), 1, cause) for row, cause in faults]


def _names(lesson: Lesson) -> dict[str, str] | None:
    return {lesson.label: lesson.description} if lesson.by_name or lesson.description else None
