"""The normal photos and their sums as named arrays."""

import numpy as np

from knowe_jax.classifier.state.normals import NormalPhoto, Normals
from knowe_jax.classifier.state.state import Columns, State
from knowe_jax.storage.arrays import Arrays


def normal_arrays(state: State) -> Arrays:
    """`records` has each photo's column, zoom, times and others, and `owners` the first two."""
    photos, sums, column_of = state.normals.photos, state.normals.sums, state.column_of
    if not photos:
        return {}
    return {
        "photos": np.array([digest for _, digest in photos], np.uint64),
        "records": np.array([(column_of[x], *y[:3]) for (x, _), y in photos.items()], np.int32),
        "peaks": np.array([x.peaks for x in photos.values()], np.float32),
        "owners": np.array([(column_of[label], zoom) for label, zoom in sums], np.int32),
        "sums": np.stack([*sums.values()]),
    }


def normals_in(arrays: Arrays, columns: Columns) -> Normals:
    if not arrays:
        return Normals()
    classes = {column: label for column, label in enumerate(columns) if label}
    rows = zip(*(arrays[name].tolist() for name in ("photos", "records", "peaks")), strict=True)
    photos = {
        (classes[column], digest): NormalPhoto(zoom, times, others, tuple(peaks))
        for digest, (column, zoom, times, others), peaks in rows
    }
    owners = ((classes[column], zoom) for column, zoom in arrays["owners"].tolist())
    return Normals(photos, dict(zip(owners, arrays["sums"], strict=True)))
