"""One step of undo or redo, as a file in the model's folder `history`."""

from pathlib import Path

import numpy as np

from knowe_jax.classifier.store.difference import Difference, Patch
from knowe_jax.errors import DamagedError, InputError
from knowe_jax.storage.arrays import Arrays, below, load_arrays, save_arrays
from knowe_jax.storage.files import Json
from knowe_jax.taxonomy import Label

FORMAT = 2  # Format 1 had the columns in the header itself.


def write_step(path: Path, step: Difference, like: Path) -> None:
    """It gets the permissions of the file `like`."""
    arrays = {}
    for name, (runs, rows) in step.patches.items():
        arrays[f"runs/{name}"] = runs
        if (
            rows.ndim == 2
            and rows.size
            and rows.tobytes() == rows.T.tobytes()
            and len(rows) == len(rows.T)
        ):
            arrays[f"triangle/{name}"] = rows[np.tri(len(rows), dtype=bool)]  # Such as the scatter.
        else:
            arrays[f"rows/{name}"] = rows
    header = {"format": FORMAT, "capacity": step.capacity}
    save_arrays(path, arrays, header, like, {"columns": list(step.columns.items())})


def read_step(path: Path) -> Difference:
    try:
        return difference_of(*load_arrays(path, FORMAT))
    except FileNotFoundError as error:
        raise InputError(
            f"{path} has gone since the model was loaded. Load the model again."
        ) from error
    except DamagedError as error:
        raise DamagedError(
            f"{error} The model itself is sound. Restore that file from a copy, or do without the "
            "history: knowe forget --history."
        ) from error


def difference_of(arrays: Arrays, header: Json) -> Difference:
    rows = below("rows/", arrays) | {x: _square(y) for x, y in below("triangle/", arrays).items()}
    patches = {name: Patch(runs, rows[name]) for name, runs in below("runs/", arrays).items()}
    columns = {column: stored_label(names) for column, names in header["columns"]}
    return Difference(header["capacity"], columns, patches)


def stored_label(names: list[str | None] | None) -> Label | None:
    return Label(*(name for name in names if name is not None)) if names else None


def _square(triangle: np.ndarray) -> np.ndarray:
    is_lower = np.tri(int(np.sqrt(2 * len(triangle))), dtype=bool)
    square = np.empty(is_lower.shape, triangle.dtype)
    square[is_lower] = square.T[is_lower] = triangle
    return square
