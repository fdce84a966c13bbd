"""Which of the given photos are normal, and which product each shows."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from knowe_jax.classifier.inputs import Images, Labels, as_manifest, gather_labelled
from knowe_jax.classifier.sample import Named, Sample
from knowe_jax.data.photos.files import Files
from knowe_jax.data.photos.labels.finding import Purpose
from knowe_jax.data.photos.labels.source import Manifest
from knowe_jax.data.photos.labels.splits import split_in
from knowe_jax.errors import InputError, first_few
from knowe_jax.runtime.progress import log
from knowe_jax.storage.paths import photo_path
from knowe_jax.taxonomy import Label, clean_name, split_path

GOOD = "good"  # MVTec AD's name for the normal photos, beside a folder for each kind of flaw.

_MASKS = "ground_truth"  # Of the same layout.
_UNNAMED = Label("normal")


def is_good(label: Named) -> bool:
    return [name.casefold() for name in _path(label)[-1:]] == [GOOD]


def without_masks(images: Images | None) -> list[Manifest]:
    """Return the sources, or none unless all the images are given by paths."""
    given = images if isinstance(images, list | tuple) else [images]
    paths = (as_manifest(x) for x in given if x is not None)
    sources = [Manifest.of(x) for x in paths if isinstance(x, str | os.PathLike)]
    return [replace(x, exclude=(*x.exclude, _MASKS)) for x in sources] * (
        len(sources) == len(given)
    )


def normal_samples(
    images: Images | None, labels: Labels | None, purpose: Purpose, known: Collection[Label]
) -> list[Sample]:
    """Without `labels`, a folder names its photos' product. `known` are the model's products."""
    loosely = replace(purpose, under_a_class=True, is_normal=True)
    if labels is None and (sources := without_masks(images)):
        samples = [y for x in sources for y in _in_source(x, loosely, purpose.under_a_class)]
    else:
        samples = gather_labelled(images, labels, loosely)
    if not samples or not samples[0].has_pixels:
        raise InputError("What is normal is learned from photos. Give some.")
    if boxed := [x.name for x in samples if x.boxes and x.labels]:
        raise InputError(f"{first_few(boxed, 3)} have boxes. Teach those without --normal.")
    if len(known) > 1 and not purpose.under_a_class and not all(x.label for x in samples):
        raise InputError(f"Name the photos' product with --under: {first_few(sorted(known))}.")
    usual = Label() if purpose.under_a_class else next(iter(known), _UNNAMED)
    return [
        x._replace(number=number, label=x.label or usual, boxes=())
        for number, x in enumerate(samples)
    ]


def _in_source(source: Manifest, purpose: Purpose, is_placed: bool) -> Sequence[Sample]:
    samples, path = gather_labelled(source, None, purpose), photo_path(source)
    if good := [x._replace(label=Label(*_path(x.label)[:-1])) for x in samples if is_good(x.label)]:
        if others := sorted({str(x.label) for x in samples if not is_good(x.label)}):
            log.info("Taking only the good photos of %s, and not %s.", path, first_few(others, 3))
        samples = good
    if is_placed or not (path.suffix.lower() == ".zip" or Files().is_folder(path)):
        return samples
    return [x if x.label else x._replace(label=_product_in(path), origin=None) for x in samples]


def _product_in(folder: Path) -> Label:
    """It is `bottle` for `bottle/train/good` and `bottle/train` too."""
    names = [*Path(os.path.abspath(folder)).parts[1:]]  # noqa: PTH100
    names[-1] = names[-1].removesuffix(".zip")
    place = len(names) - 1 - is_good(Label(names[-1]))
    kind, other_words = split_in(names[place])
    return Label(clean_name(names[place - 1 if kind and place > 0 and not other_words else -1]))


def _path(label: Named) -> tuple[str, ...]:
    return split_path(label) if isinstance(label, str) else label
