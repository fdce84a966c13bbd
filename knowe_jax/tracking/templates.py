"""Where a box of one grey frame lies in another, by normalised cross-correlation."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from knowe_jax.detection.boxes import box_centres, box_sides, boxes_around
from knowe_jax.tracking.constants import LEAST_TEMPLATE, TEMPLATE

_CONTEXT = 1.1  # A plain object shows only by its outline.
_NOISE = 1.0  # A variance. What is flatter fits nothing.
_PLACES = np.arange(TEMPLATE + 1) - TEMPLATE // 2
# Along an edge or in a pattern many places fit, and then the guess decides.
_DOUBT = 0.2 * (_PLACES[:, None] ** 2 + _PLACES**2) / (TEMPLATE // 2) ** 2


def located(
    references: Sequence[Image.Image], boxes: np.ndarray, frame: Image.Image, guesses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the shifts [n, 2] of boxes [n, 4], each of its own reference, and their fits [n].

    Each is sought within half of its side from its guess [n, 2], by the part that both frames show.
    """
    sides = np.maximum(_CONTEXT * box_sides(boxes), LEAST_TEMPLATE)
    least, most = np.maximum(-guesses, 0), frame.size - np.maximum(guesses, 0)
    parts = boxes_around(box_centres(boxes), sides).clip(np.tile(least, 2), np.tile(most, 2))
    shifts, fits = guesses.astype(float), np.zeros(len(boxes))
    if len(rows := np.flatnonzero(box_sides(parts).min(1) >= 4)):
        sides = box_sides(parts := parts[rows])
        areas = boxes_around(box_centres(parts) + guesses[rows], 2 * sides)
        templates = [_sampled(references[int(x)], parts[i], TEMPLATE) for i, x in enumerate(rows)]
        windows = [_sampled(frame, area, 2 * TEMPLATE) for area in areas]
        places, fits[rows] = _peaks(correlations(np.array(templates), np.array(windows)))
        shifts[rows] += places * sides / TEMPLATE
    return shifts, fits


def correlations(templates: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Return [n, side + 1, side + 1] for templates [n, side, side] in windows twice as wide."""
    side, shape = templates.shape[1], windows.shape[1:]
    templates = templates - templates.mean((1, 2), keepdims=True)
    windows = windows - windows.mean((1, 2), keepdims=True)
    products = np.fft.irfft2(np.fft.rfft2(windows) * np.fft.rfft2(templates, shape).conj())
    starts = np.arange(2 * side) - np.arange(side + 1)[:, None]
    averaging = ((starts >= 0) & (starts < side)) / side
    means, squares = (averaging @ x @ averaging.T for x in (windows, windows**2))
    variances = (squares - means**2 + _NOISE) * (templates.var((1, 2), keepdims=True) + _NOISE)
    return products[:, : side + 1, : side + 1] / side**2 / np.sqrt(variances)


def _peaks(maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the best places [n, 2] from the middle, between samples too, and their values [n]."""
    rows = np.arange(len(maps))
    y, x = np.divmod((maps - _DOUBT).reshape(len(maps), -1).argmax(1), TEMPLATE + 1)
    # The doubt chooses the hill, and must not keep us from its top.
    is_near = (abs(_PLACES - _PLACES[y, None]) <= 1)[:, :, None]
    is_near = is_near & (abs(_PLACES - _PLACES[x, None]) <= 1)[:, None]
    near = np.where(is_near, maps - _DOUBT / 10, -np.inf)
    y, x = np.divmod(near.reshape(len(maps), -1).argmax(1), TEMPLATE + 1)
    maps = np.pad(maps, ((0, 0), (1, 1), (1, 1)), "reflect")
    best = maps[rows, y + 1, x + 1]
    before = np.c_[maps[rows, y + 1, x], maps[rows, y, x + 1]]
    after = np.c_[maps[rows, y + 1, x + 2], maps[rows, y + 2, x + 1]]
    bend = np.maximum(2 * best[:, None] - before - after, 1e-3)
    return _PLACES[np.c_[x, y]] + ((after - before) / (2 * bend)).clip(-0.5, 0.5), best


def _sampled(image: Image.Image, box: np.ndarray, side: int) -> np.ndarray:
    """Return [side, side]. Beyond the frame it is black."""
    left, top, right, bottom = box.tolist()
    x, y = math.floor(left), math.floor(top)
    part = image.crop((x, y, math.ceil(right), math.ceil(bottom)))
    within = left - x, top - y, right - x, bottom - y
    return np.asarray(part.resize((side, side), Image.Resampling.BILINEAR, within))
