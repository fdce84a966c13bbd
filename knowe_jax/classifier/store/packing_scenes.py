"""The boxed photos and the finder's sums as named arrays."""

import collections
import itertools

import numpy as np

from knowe_jax.classifier.state.scenes import (
    COMMON,
    FORGOTTEN,
    NO_CROP,
    Part,
    Scene,
    Scenes,
    TaughtBox,
    Trial,
)
from knowe_jax.classifier.state.state import Columns, State
from knowe_jax.detection.sums import PROPOSALS
from knowe_jax.storage.arrays import Arrays, below

_NONE = -1  # In place of a column.
_OF_FORMAT_4 = COMMON, PROPOSALS  # Stored whole as `sums`, which that format's steps of undo patch.


def scene_arrays(state: State) -> Arrays:
    """There is a row for each box, which repeats what holds for its photo."""
    scenes = state.scenes
    if not (rows := [(photo, x, box) for photo, x in scenes.photos.items() for box in x.boxes]):
        return {}
    photos, own, boxes = zip(*rows, strict=True)
    arrays: Arrays = {
        "photos": np.array(photos, np.uint64),
        "files": np.array([x.file for x in own], np.uint64),
        "sizes": np.array([x.size for x in own], np.int32),
        "weights": np.array([x.common for x in own], np.float32),
        "class_weights": np.array([x.apart for x in own], np.float32),
        "zooms": np.array([x.zoom for x in own], np.int32),
        "boxes": np.array([x.corners for x in boxes], np.int32),
        "columns": np.array([state.column_of.get(x.label, _NONE) for x in boxes], np.int32),
        "crops": np.array([x.crop for x in boxes], np.uint64),
        "sums": scenes.sums.get(_OF_FORMAT_4, np.zeros(0, np.float32)),
    }
    if trials := {photo: x.trial for photo, x in scenes.photos.items() if x.trial}:
        fields = zip(Trial._fields, zip(*trials.values(), strict=True), strict=True)
        arrays |= {f"trials/{name}": np.array(x, np.int32) for name, x in fields}
        arrays["trials/photos"] = np.array([*trials], np.uint64)
    by_name = collections.defaultdict[str, dict[int, np.ndarray]](dict)
    for (owner, name), sums in scenes.sums.items():
        if (owner, name) != _OF_FORMAT_4:
            by_name[name][state.column_of.get(owner, _NONE)] = sums
    for name, parts in by_name.items():
        shape = next(iter(parts.values())).shape
        is_kept = _lower_triangle(shape)
        arrays[f"parts/{name}"] = np.stack([x[is_kept] for x in parts.values()])
        arrays[f"owners/{name}"] = np.array([*parts], np.int32)
        arrays[f"shapes/{name}"] = np.array(shape, np.int32)
    return arrays


def scenes_in(arrays: Arrays, columns: Columns) -> Scenes:
    own = {name: x.tolist() for name, x in arrays.items() if "/" not in name and name != "sums"}
    classes, photos = [*(x or FORGOTTEN for x in columns), FORGOTTEN], {}
    boxes = [
        TaughtBox(tuple(corners), None if crop == NO_CROP else classes[column], crop)
        for corners, column, crop in zip(own["boxes"], own["columns"], own["crops"], strict=True)
    ]
    tried = below("trials/", arrays)
    trials = {
        photo: Trial(bool(tried["is_held_out"][row]), tried["tally"][row], tried["named"][row])
        for row, photo in enumerate(tried["photos"].tolist() if tried else ())
    }
    for photo, group in itertools.groupby(range(len(boxes)), own["photos"].__getitem__):
        rows = [*group]
        file, size, common, apart, zoom = (
            own[x][rows[0]] for x in ("files", "sizes", "weights", "class_weights", "zooms")
        )
        drawn = tuple(boxes[row] for row in rows)
        photos[photo] = Scene(file, tuple(size), drawn, common, apart, zoom, trials.get(photo))
    sums: dict[Part, np.ndarray] = {_OF_FORMAT_4: arrays["sums"]} if arrays["sums"].size else {}
    for name, parts in below("parts/", arrays).items():
        for column, part in zip(arrays[f"owners/{name}"], parts, strict=True):
            sums[classes[column], name] = _mirrored(part, tuple(arrays[f"shapes/{name}"]))
    return Scenes(photos, sums)


def _lower_triangle(shape: tuple[int, ...]) -> np.ndarray:
    """A matrix is a symmetric square above any further rows. A vector is kept whole."""
    return np.tri(*shape, dtype=bool) if len(shape) == 2 else np.ones(shape, bool)


def _mirrored(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    whole = np.zeros(shape, np.float32)
    whole[_lower_triangle(shape)] = values
    if len(shape) == 2:
        whole[: shape[1]] += np.tril(whole[: shape[1]], -1).T
    return whole
