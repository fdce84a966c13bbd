"""What a lesson is to teach, decided before any photo is read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from knowe_jax.classifier.classes.labels import check_spelling, placed
from knowe_jax.classifier.classes.names import Name, Names
from knowe_jax.classifier.inputs import (
    Given,
    Images,
    Labels,
    Named,
    gather_boxes,
    gather_labelled,
    parsed_label,
)
from knowe_jax.classifier.lessons.reading import NameList, gather_names
from knowe_jax.data.photos.crops import Crop
from knowe_jax.data.photos.labels.finding import Purpose
from knowe_jax.errors import InputError
from knowe_jax.taxonomy import Label, path_text

Boxes = Iterable[Sequence[float]]


@dataclass(frozen=True, eq=False)
class Plan:
    """Images with their classes, and the classes that are `listed`, with their descriptions.

    `false_finds` are boxes that hold no object.
    """

    inputs: Given
    labels: list[Label]
    listed: dict[Label, str]
    false_finds: Sequence[Crop] = ()


def planned(
    images: Images | None,
    labels: Labels | None,
    names: NameList | None,
    known: Names | None,
    under: Name | None,
    force: bool,
    boxes: Boxes | None = None,
) -> Plan:
    """`known` is `None` for a new model."""
    if images is None and names is None:
        raise InputError("There is nothing to learn. Give photos, a list of names, or both.")
    (entries, notes), before = gather_names(names), known or Names(())
    listed = placed(entries, before, under)
    # The photos' folders may name a listed class by its last level alone.
    after = (
        Names({*before.known, *(x for label in listed for x in label.from_the_top())})
        if listed
        else before
    )
    purpose = Purpose(
        False,
        after.has,
        under is not None,
        may_name_class=known is not None,
        takes_boxes=True,
        takes_videos=True,
        whole_paths=after.whole_paths,
    )
    false_finds: list[Crop] = []
    if boxes is None:
        inputs, given = gather_labelled(images, labels, purpose)
    else:
        inputs, given, false_finds = _of_one_photo(images, labels, boxes)
    classes = placed(given, after, under if under is None else path_text(before.place(under), True))
    if not force:
        check_spelling([*listed, *classes], before)
    described = {label: note for label, note in zip(listed, notes, strict=True) if note}
    return Plan(inputs, classes, dict.fromkeys(listed, "") | described, false_finds)


def _of_one_photo(
    image: Images | None, labels: Labels | None, boxes: Boxes
) -> tuple[Given, list[Named], list[Crop]]:
    """A box whose label is `None` is a false find."""
    crops, given = gather_boxes(image, boxes), [] if labels is None else list(labels)
    if isinstance(labels, str) or len(given) != len(crops) or not crops:
        raise InputError("Give one or more `boxes`, and a list of `labels` with one for each.")
    objects = {x: parsed_label(y) for x, y in zip(crops, given, strict=True) if y is not None}
    return Given([*objects]), [*objects.values()], [x for x in crops if x not in objects]


def planned_top_level(images: Images, labels: Labels | None) -> tuple[Plan, list[Label]]:
    """Return the plan of `fit`, and the whole labels. A text is one name there."""
    inputs, given = gather_labelled(images, labels, Purpose())
    whole = placed(
        [Label(x.replace("//", "/")) if isinstance(x, str) else x for x in given], Names(())
    )
    tops = {label: Label(label.coarse) for label in set(whole)}
    return Plan(inputs, [tops[label] for label in whole], {}), whole
