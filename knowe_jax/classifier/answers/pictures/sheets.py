"""The files of drawings, one for each photo. It needs no JAX."""

import importlib.util
import os
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from PIL import Image, ImageFont

from knowe_jax.classifier.sample import Sample, free_stem
from knowe_jax.errors import InputError, printable
from knowe_jax.storage.files import atomic_file
from knowe_jax.storage.paths import require_room_for

Font = ImageFont.FreeTypeFont

_SHORTEST, _LONGEST = 1000, 3000  # The longer side of a drawing.
_LONGEST_NAME = 48
_LONGEST_STEM = 200  # Bytes. A file's name has 255, and gains a time, a number and an ending.


def drawing_paths(folder: Path, samples: Sequence[Sample], ending: str) -> list[Path]:
    require_room_for(folder)
    paths, taken = [], set[str]()
    for sample in samples:
        stem = sample.path.stem if sample.path else f"image-{sample.number}"
        while len(os.fsencode(stem)) > _LONGEST_STEM:
            stem = stem[:-1]
        paths.append(folder / f"{free_stem(stem, sample, taken)}-{ending}.jpg")
    if {x.resolve() for x in paths} & {x.path.resolve() for x in samples if x.path}:
        raise InputError(f"The drawings would replace photos in {folder}. Give another folder.")
    return paths


def enlarged(image: Image.Image) -> Image.Image:
    """Bring a photo to a size at which lines and words suit it."""
    scale = min(max(max(image.size), _SHORTEST), _LONGEST) / max(image.size)
    return image.resize([max(round(scale * side), 1) for side in image.size])


def shortened(lineage: tuple[str, ...]) -> str:
    text = printable(" › ".join(lineage))
    return text if len(text) <= _LONGEST_NAME else f"…{text[-_LONGEST_NAME:]}"


def save_drawing(path: Path, drawing: Image.Image) -> None:
    with atomic_file(path) as file:
        drawing.save(file, "JPEG", quality=90, subsampling=0)


def font_of(size: int) -> Font:
    """Matplotlib's has many more scripts than Pillow's own. Importing it would take a second."""
    if not (package := importlib.util.find_spec("matplotlib")):  # As in the smallest install.
        return cast(Font, ImageFont.load_default(size))
    folder = Path(package.origin or "").parent
    return ImageFont.truetype(folder / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
