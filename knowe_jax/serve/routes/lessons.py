"""The checks of an uploaded lesson."""

from collections.abc import Sequence

from pydantic import TypeAdapter, ValidationError

from knowe_jax.classifier.embedding.batch import Batch
from knowe_jax.classifier.lessons.plan import planned
from knowe_jax.classifier.model import Classifier
from knowe_jax.classifier.notes import Note
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.state.names import Name
from knowe_jax.data.photos.pictures.decoding import find_unreadable
from knowe_jax.errors import InputError, first_few
from knowe_jax.serve.refusal import Refusal
from knowe_jax.serve.routes.schemas import BoxLesson, ClassLesson, LabelledBox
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
    if lesson.lineage and (lesson.label or lesson.under):
        raise InputError("`lineage` is the whole class. Send it without `label` and `under`.")
    if not lesson.lineage and not lesson.label:
        raise Refusal(422, "label: It is missing. Name a class, such as Fruit/Apple.")
    if not lesson.lineage and not lesson.label.replace("/", "").strip():
        raise InputError("The label is empty. Name a class, such as Fruit/Apple.")
    labels = [_label(lesson)] * len(pictures) or None
    given = pictures or None, labels, None, _names(lesson), _under(lesson)
    planned(model._state, *given, force=lesson.force, normal=lesson.normal)


def check_none_removed(before: Classifier, after: Classifier) -> None:
    if gone := sorted(before._state.column_of.keys() - after._state.column_of.keys()):
        cause = f"That leaves {first_few(x.shown for x in gone)} with no photos, and so removes"
        remedy = "If you want that, add may_remove=true."
        raise Refusal(409, f"{cause} {'them' if gone[1:] else 'it'}. {remedy}", "may_remove")


def taught_boxes(
    lesson: BoxLesson, given: Sequence[LabelledBox], photo: Upload, model: Classifier
) -> Classifier:
    kinds = {isinstance(x.label, list) for x in given if x.label is not None}
    if len(kinds) > 1:
        raise InputError("Give every box's label as a path, or every one as a list of names.")
    return model.teach(
        photo,
        [x.label for x in given],
        boxes=[x.box for x in given],
        under="/" if True in kinds else None,
        replace_boxes=lesson.replace,
        force=lesson.force,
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
        [_label(lesson)] * len(samples) or None,
        names=_names(lesson),
        normal=lesson.normal,
        under=_under(lesson),
        add=lesson.add,
        force=lesson.force,
    )


def skipped(batch: Batch) -> list[Note]:
    return [Note("skipped", (), (x.path,), 1, x.cause) for x in batch.faults.values()]


def _label(lesson: ClassLesson) -> Name:
    return tuple(lesson.lineage) or lesson.label


def _under(lesson: ClassLesson) -> str | None:
    return "/" if lesson.lineage else lesson.under


def _names(lesson: ClassLesson) -> dict[Name, str] | None:
    return {_label(lesson): lesson.description} if lesson.by_name or lesson.description else None
