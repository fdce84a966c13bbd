"""What a lesson would read from folders or files of labels. It loads no network."""

import collections
import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from knowe_jax.classifier.answers.pictures.pages import boxes_url, check_writable
from knowe_jax.classifier.embedding.cropping import Boxed, boxed_photos
from knowe_jax.classifier.embedding.digests import of_files
from knowe_jax.classifier.inputs import samples_in
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.state.scenes import Scenes
from knowe_jax.data.photos.account import Reason
from knowe_jax.data.photos.labels.finding import Purpose, labelled
from knowe_jax.data.photos.labels.splits import TRAINING
from knowe_jax.data.photos.pictures.decoding import find_unreadable
from knowe_jax.data.photos.stored import Stored
from knowe_jax.errors import UnreadablePhoto, first_few
from knowe_jax.report.review.page import check_page
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.storage.files import write_text
from knowe_jax.taxonomy import Label

_SHOWN, _MOST_SHOWN = 8, 400  # Of each class and split, and in all.


class ReadClass(NamedTuple):
    """The photos of one class and split. The class is empty for those that show no object."""

    label: Label
    split: str
    samples: list[Sample]
    boxes: int


class Checked(NamedTuple):
    """`skipped` has each reason with its files, rows, columns or shapes, the gravest first."""

    classes: list[ReadClass]
    skipped: list[tuple[Reason, list[str]]]
    unreadable: list[UnreadablePhoto]


def checked(sources: Sequence[os.PathLike[str]], report: Path | None) -> Checked:
    """What a lesson would refuse is raised."""
    if report is not None:
        check_writable(report)
    purpose = Purpose(takes_boxes=True, takes_videos=True, takes_all_splits=True)
    samples, groups = list[Sample](), collections.defaultdict[tuple[Label, str], list[Sample]](list)
    for inventory in (inventories := labelled(sources, purpose)):
        splits = {row.path: row.split or TRAINING for row in inventory.rows}
        for sample in samples_in(inventory, takes_videos=True):
            samples.append(sample := sample._replace(number=len(samples)))
            for label in dict.fromkeys(sample.labels or [Label()]):
                groups[Label(*label), splits[sample.path or Path()]].append(sample)
    with_boxes = [x for x in samples if x.boxes]
    boxed, faults = boxed_photos(with_boxes, of_files(with_boxes, None), Scenes(), None)
    files = [x.content for x in samples if not x.boxes and isinstance(x.content, Path | Stored)]
    classes = [
        ReadClass(label, split, own, sum(x.labels.count(label) for x in own if x.boxes))
        for (label, split), own in sorted(groups.items())
    ]
    accounts = dict.fromkeys(x.files.account for x in inventories)
    skipped = sorted(
        (x for own in accounts for x in own.skipped.items()), key=lambda x: -x[0].level
    )
    result = Checked(classes, skipped, [*faults.values(), *find_unreadable(files)])
    if report is not None:
        _write_sheet(report, result, {x.whole.name: x for x in boxed.values()})
    return result


def _write_sheet(page: Path, result: Checked, boxed: dict[str, Boxed]) -> None:
    def shown(label: Label, sample: Sample) -> tuple[str, str]:
        boxes = boxed[sample.name].scene.boxes if sample.name in boxed else ()
        own = [x.corners for x in boxes if x.label == label]
        return sample.name, boxes_url(sample, own, [x.corners for x in boxes if x.label])

    classes = result.classes
    count, groups = min(max(_MOST_SHOWN // len(classes), 1), _SHOWN), []
    for label, split, samples, boxes in classes[:_MOST_SHOWN]:
        photos = [
            *map_ahead(functools.partial(shown, label), samples[:: -(-len(samples) // count)])
        ]
        about = {"label": label.shown, "split": split, "count": len(samples), "boxes": boxes}
        groups.append(about | {"photos": photos})
    skipped = [(x.things, len(own), first_few(own, 3), x.remedy) for x, own in result.skipped]
    write_text(page, check_page(groups, len(classes), skipped))
