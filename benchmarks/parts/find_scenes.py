"""Scenes with known boxes, composed from the photos of `domains.py`, to choose settings on."""

import csv
from collections.abc import Callable
from pathlib import Path

import numpy as np
from parts.domain_photos import photos_below
from PIL import Image
from scipy import ndimage

SIZE = (900, 700)
# What to cut out of a domain's photos [h, w, 3], and the words that a user might try for it.
CUT_OUTS: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray], str]] = {
    "products": ("groceries/catalogue", lambda x: _largest(x.min(2) < 235), "product"),
    "leaves": ("leaves/train", lambda x: _largest(x[..., :2].max(2) > x[..., 2] + 25), "leaf"),
    "characters": ("characters/train", lambda x: x.max(2) < 128, "handwritten character"),
}


def compose(domains: Path, out: Path, scenes: int = 15) -> None:
    """Write `out/NAME/` with photos and `boxes.csv`, for each kind of object."""
    grounds = photos_below(domains / "steel/train")
    for name, (part, mask_of, _) in CUT_OUTS.items():
        random, photos, rows = np.random.default_rng(0), photos_below(domains / part), []
        (out / name).mkdir(parents=True, exist_ok=True)
        for number in range(scenes):
            scene = Image.open(random.choice(grounds)).convert("RGB").resize(SIZE)
            scene = Image.blend(scene, Image.new("RGB", SIZE, (225, 215, 195)), 0.6)
            boxes: list[tuple[int, ...]] = []
            for path in random.choice(photos, random.integers(3, 30)):
                thing = _cut_out(path, mask_of, random)
                if thing and (box := _free_place(thing.size, boxes, random)):
                    scene.paste(thing, box[:2], thing)
                    boxes.append(box)
                    label = path.parent.relative_to(domains / part).as_posix()
                    rows.append([f"{number:03}.jpg", label, *box])
            scene.save(out / name / f"{number:03}.jpg", quality=90)
        with (out / name / "boxes.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["path", "label", "left", "top", "right", "bottom"], *rows])


def _largest(mask: np.ndarray) -> np.ndarray:
    parts, count = ndimage.label(ndimage.binary_fill_holes(ndimage.binary_opening(mask)))
    return parts == 1 + np.bincount(parts.ravel())[1:].argmax() if count else mask


def _cut_out(path: Path, mask_of: Callable, random: np.random.Generator) -> Image.Image | None:
    thing = Image.open(path).convert("RGB")
    mask = mask_of(np.asarray(thing).astype(int))
    if mask.mean() < 0.02:
        return None
    thing.putalpha(Image.fromarray(mask))
    thing = thing.rotate(random.uniform(-20, 20), Image.Resampling.BICUBIC, expand=True)
    thing = thing.crop(thing.getbbox())
    scale = random.uniform(70, 170) / max(thing.size)
    return thing.resize([max(round(side * scale), 1) for side in thing.size])


def _free_place(
    size: tuple[int, int], taken: list[tuple[int, ...]], random: np.random.Generator
) -> tuple[int, ...] | None:
    for _ in range(20):
        corner = random.integers(0, np.subtract(SIZE, size))
        box = np.r_[corner, corner + size]
        if not any((np.minimum(box[2:], x[2:]) > np.maximum(box[:2], x[:2])).all() for x in taken):
            return tuple(box.tolist())
    return None
