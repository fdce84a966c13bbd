"""Answers as labels for another tool: COCO, YOLO and Label Studio's predictions."""

import contextlib
import io
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from knowe_jax.classifier.answers.objects.found import Found, Sighting
from knowe_jax.classifier.answers.prediction import Prediction
from knowe_jax.classifier.sample import Sample, free_stem
from knowe_jax.cli.finding import Outcomes, time_of
from knowe_jax.data.formats import tables
from knowe_jax.data.photos.bucket_files import InBucket
from knowe_jax.data.photos.files import Files
from knowe_jax.data.photos.labels import writers
from knowe_jax.data.photos.labels.writers import Labelled, LabelledObject
from knowe_jax.data.photos.videos.containers import content_of
from knowe_jax.errors import InputError, UnreadablePhoto
from knowe_jax.runtime.progress import log
from knowe_jax.storage.files import Json, write_text
from knowe_jax.storage.paths import (
    Location,
    answers_location,
    check_unused,
    is_in_bucket,
    photo_path,
)
from knowe_jax.taxonomy import Label


def folder_for(form: str, out: str | None) -> Location | None:
    """Refuse now what could not be written after the work."""
    if out is None and form in ("yolo", "label-studio"):
        raise InputError(f"--format {form} writes several files. Give a new folder with --out.")
    if out is None:
        return None
    if form not in ("coco", "yolo", "label-studio"):
        raise InputError(
            f"--format {form} is printed. Drop it to write Parquet to --out, or drop --out."
        )
    check_unused(folder := answers_location(out))
    return folder


def coco_text(outcomes: Outcomes, classes: Sequence[Label], paths: Sequence[str]) -> str:
    """Names are relative to the one folder or file that was given, and keep a COCO file's ids."""
    given, files = photo_path(paths[0]) if len(paths) == 1 else Path(), Files()
    is_folder = files.buckets.is_folder(given) if is_in_bucket(given) else given.is_dir()
    root, photos = given if is_folder else given.parent, []
    for x in (x for x in outcomes if isinstance(x, Sighting)):
        about: Json = {"path": str(x.path)} | time_of(x)
        name = Path(os.path.relpath(x.path or "", root)).as_posix()
        name = str(x.path) if is_in_bucket(name) else name
        photos.append(Labelled(name, x.size, [*map(_object, x.objects)], about))
    truth = None
    if given.suffix.lower() == ".json":
        with contextlib.suppress(ValueError):  # It may be lines.
            truth = json.loads(files.start(given, tables.MOST_BYTES))
    is_coco = isinstance(truth, dict) and {"images", "categories"} <= truth.keys()
    return json.dumps(writers.coco(photos, classes, truth if is_coco else None))


def write_found(
    outcomes: Outcomes,
    samples: Sequence[Sample],
    classes: Sequence[Label],
    form: str,
    out: Location,
) -> None:
    photos, doubted, names = [], 0, set[str]()
    for outcome, sample in zip(outcomes, samples, strict=False):
        if isinstance(outcome, Sighting):
            # Only COCO can mark a doubt. Elsewhere a guess would pass for a label.
            kept = [x for x in outcome.objects if form == "coco" or not (x.unfamiliar or x.unsure)]
            doubted += len(outcome.objects) - len(kept)
            name = _copied(sample, out, names)
            photos.append(Labelled(name, outcome.size, [*map(_object, kept)]))
    if form == "coco":
        files = {"annotations.json": json.dumps(writers.coco(photos, classes))}
    else:
        files = (writers.yolo if form == "yolo" else writers.label_studio)(photos, classes)
    _write(files, out, len(photos), doubted)


def write_named(
    outcomes: Iterable[Prediction | UnreadablePhoto],
    samples: Sequence[Sample],
    classes: Sequence[Label],
    out: Location,
) -> None:
    photos, names = [], set[str]()
    for x, sample in zip(outcomes, samples, strict=False):
        if isinstance(x, Prediction):
            label = None if x.unfamiliar or x.unsure else Label(*x.lineage)
            photos.append((_copied(sample, out, names), label, x.confidence))
    doubted = sum(label is None for _, label, _ in photos)
    _write(writers.label_studio_choices(photos, classes), out, len(photos), doubted)


def _object(x: Found) -> LabelledObject:
    # FiftyOne takes `score` for its own `confidence`. `nearest` lets a correction show.
    marks: Json = {"class_confidence": x.confidence, "unfamiliar": x.unfamiliar, "unsure": x.unsure}
    marks["nearest"] = str(label := Label(*x.lineage))
    return LabelledObject(x.box, label, {"score": x.objectness, "attributes": marks})


def _copied(sample: Sample, out: Location, taken: set[str]) -> str:
    """Put a photo in `images`, under a stem of its own. What browsers cannot show becomes PNG."""
    picture, path = sample.picture, sample.path or Path("image")
    stem = free_stem(path.stem[:60], sample, taken)
    (folder := out / "images").mkdir(parents=True, exist_ok=True)
    if isinstance(picture, Path | InBucket) and path.suffix.lower() in (".jpg", ".jpeg", ".png"):
        with content_of(picture) as file:
            name, content = f"{stem}{path.suffix}", file.read()
    else:
        sample.decoded(None).image.save(encoded := io.BytesIO(), "PNG")
        name, content = f"{stem}.png", encoded.getvalue()
    (folder / name).write_bytes(content)
    return name


def _write(files: dict[str, str], out: Location, photos: int, doubted: int) -> None:
    for name, text in files.items():
        write_text(out / name, text)
    if doubted:
        log.warning("Left without a label, as unfamiliar or unsure: %d.", doubted)
    log.info("Wrote %d photos with their labels to %s.", photos, out)
