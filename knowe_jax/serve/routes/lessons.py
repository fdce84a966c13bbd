"""The checks of an uploaded lesson."""

from collections.abc import Sequence

from pydantic import TypeAdapter, ValidationError

from knowe_jax.classifier.embedding.batch import Batch
from knowe_jax.classifier.lessons.plan import planned
from knowe_jax.classifier.model import Classifier
from knowe_jax.classifier.notes import Note
from knowe_jax.classifier.sample import Sample
from knowe_jax.data.photos.pictures.decoding import find_unreadable
from knowe_jax.errors import InputError, first_few
from knowe_jax.serve.refusal import Refusal
from knowe_jax.serve.routes.schemas import ClassLesson, LabelledBox
from knowe_jax.serve.routes.uploads import Upload

_MOST_BOXES = 2000


def boxes_in(text: str) -> list[LabelledBox]:
    try:
        boxes = TypeAdapter(list[LabelledBox]).validate_json(text)
    except ValidationError as error:
        example = '[{"box": [left, top, right, bottom], "label": "can"}]'
        raise Refusal(422, f"boxes: {error.errors()[0]['msg']}. Send JSON, as {example}.") from None
    if len(boxes) > _MOST_BOXES:
        raise InputError(f"There are over {_MOST_BOXES:,} boxes. Send a part at a time.")
    return boxes


def check_label(lesson: ClassLesson, pictures: Sequence[Upload], model: Classifier) -> None:
    """Refuse a bad label before the photos are embedded."""
    if not lesson.files and not _names(lesson):
        raise InputError("There is nothing to learn. Send photos as `files`, or set by_name=true.")
    if not lesson.label.replace("/", "").strip():
        raise InputError("The label is empty. Name a class, such as Fruit/Apple.")
    labels = [lesson.label] * len(pictures) or None
    planned(
        model._state,
        pictures or None,
        labels,
        None,
        _names(lesson),
        lesson.under,
        force=lesson.force,
        normal=lesson.normal,
    )


def check_photos(batch: Batch, skip_unreadable: bool) -> None:
    faults = first_few(f"{x.path}: {x.cause}" for x in batch.faults.values())
    if faults and not batch.samples:
        raise InputError(f"Cannot read {faults}. Nothing was changed. Send other photos.")
    if faults and not skip_unreadable:
        remedy = "Nothing was changed. Leave them out, or add skip_unreadable=true."
        raise Refusal(400, f"Cannot read {faults}. {remedy}", "skip_unreadable")


def require_readable(pictures: Sequence[Upload]) -> None:
    """For a route that has no `skip_unreadable`, which the model's own refusal would suggest."""
    for fault in find_unreadable(pictures):
        raise fault


def taught(lesson: ClassLesson, samples: Sequence[Sample], model: Classifier) -> Classifier:
    return model.teach(
        samples or None,
        [lesson.label] * len(samples) or None,
        names=_names(lesson),
        normal=lesson.normal,
        under=lesson.under,
        add=lesson.add,
        force=lesson.force,
    )


def skipped(batch: Batch) -> list[Note]:
    return [Note("skipped", (), (x.path,), 1, x.cause) for x in batch.faults.values()]


def _names(lesson: ClassLesson) -> dict[str, str] | None:
    return {lesson.label: lesson.description} if lesson.by_name or lesson.description else None
