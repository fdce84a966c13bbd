"""Precomputed features in an `.npz` file."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from knowe_jax.config.schema import DataSettings
from knowe_jax.data.dataset import Dataset, Split
from knowe_jax.data.inputs import Embeddings
from knowe_jax.errors import InputError, first_few
from knowe_jax.storage.paths import user_path
from knowe_jax.taxonomy import Taxonomy

_REQUIRED = ("train_features", "train_labels", "test_features", "test_labels")
_OPTIONAL = ("parent", "train_conditions", "coarse_names", "fine_names")


def load_embeddings(settings: DataSettings) -> Dataset[Embeddings]:
    if not settings.path:
        raise InputError(f"Give --data FILE.npz, with the arrays {', '.join(_REQUIRED)}, parent.")
    path = user_path(settings.path)
    arrays = _read(path)
    try:
        taxonomy = _taxonomy(arrays)
        train, test = (_split(arrays, name, len(taxonomy.fine)) for name in ("train", "test"))
        if train.inputs.dim != test.inputs.dim:
            raise InputError(
                f"train_features is {train.inputs.dim} wide and test_features "
                f"{test.inputs.dim}. Compute both with one encoder."
            )
        if train.fingerprint == test.fingerprint:
            raise InputError("the training and test arrays are the same. Hold out test images.")
    except InputError as error:
        raise InputError(f"In {path}, {error}") from error
    return Dataset(taxonomy, train, test, has_parents="parent" in arrays)


def _taxonomy(arrays: dict[str, np.ndarray]) -> Taxonomy:
    if "parent" not in arrays:
        count = _gapless(_indices(arrays, "train_labels"), "train_labels never names the index")
        names = _names(arrays, "fine", count)
        return Taxonomy(names, names, tuple(range(count)))
    parents = _indices(arrays, "parent")
    coarse = _names(arrays, "coarse", _gapless(parents, "parent never names the coarse index"))
    return Taxonomy(coarse, _names(arrays, "fine", len(parents)), tuple(parents.tolist()))


def _gapless(indices: np.ndarray, complaint: str) -> int:
    """Return how many classes `indices` name."""
    if len(absent := np.setdiff1d(np.arange(min(indices.max(), len(indices))), indices)):
        raise InputError(f"{complaint} {first_few(absent)}. Number them from 0, without gaps.")
    return int(indices.max()) + 1


def _read(path: Path) -> dict[str, np.ndarray]:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Point --data at an .npz file.")
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as file:
            found = file.files
            arrays = {name: file[name] for name in _REQUIRED + _OPTIONAL if name in found}
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        if "allow_pickle" in str(error):
            raise InputError(
                f"{path} holds Python objects, which could run code. Save numbers as numeric "
                "arrays and names as np.array(names, dtype=str)."
            ) from error
        raise InputError(
            f"{path} is truncated or not an .npz file: {error}. Write it again with numpy.savez."
        ) from error
    if missing := [name for name in _REQUIRED if name not in arrays]:
        raise InputError(
            f"{path} lacks {', '.join(missing)}. It has {first_few(found, 10) or 'nothing'}."
        )
    return arrays


def _split(arrays: dict[str, np.ndarray], split: str, classes: int) -> Split[Embeddings]:
    name, labels = f"{split}_features", _indices(arrays, f"{split}_labels")
    features = arrays[name]
    if features.dtype.kind not in "fiub" or features.ndim != 2 or not features.size:
        raise InputError(
            f"{name} must be numbers of shape [images, width], not {features.dtype} of shape "
            f"{list(features.shape)}."
        )
    if len(features) != len(labels):
        raise InputError(f"{name} has {len(features)} rows and {split}_labels {len(labels)}.")
    with np.errstate(over="ignore"):
        features = features.astype(np.float32, copy=False)
    if len(bad := np.flatnonzero(~np.isfinite(features).all(1))):
        raise InputError(
            f"{name} is not finite in float32 in row {first_few(bad)}. Remove those rows."
        )
    if labels.max() >= classes and "parent" not in arrays:
        raise InputError(f"{split}_labels has the class {labels.max()}, and train_labels does not.")
    if labels.max() >= classes:
        raise InputError(
            f"{split}_labels goes up to {labels.max()}, but parent lists {classes} fine classes. "
            "Number them from 0, and give each an entry in parent."
        )
    if (conditions := arrays.get(f"{split}_conditions")) is not None:
        if conditions.size != len(labels):
            raise InputError(
                f"{name} has {len(labels)} rows and {split}_conditions {conditions.size}."
            )
        conditions = np.unique(conditions.ravel(), return_inverse=True)[1]
    return Split(Embeddings(features), labels, conditions)


def _indices(arrays: dict[str, np.ndarray], name: str) -> np.ndarray:
    values = arrays[name]
    values = values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values
    if values.ndim != 1 or not values.size:
        each = "each fine class has one parent" if name == "parent" else "each image has one label"
        raise InputError(f"{name} has shape {list(values.shape)}. It must be a flat list: {each}.")
    is_number = values.dtype.kind in "fiu"
    if not is_number or not np.all((values >= 0) & (values < 2**31) & (values == values.round())):
        raise InputError(f"{name} must hold whole numbers from 0 up.")
    return values.astype(np.int32)


def _names(arrays: dict[str, np.ndarray], level: str, count: int) -> tuple[str, ...]:
    names = arrays.get(f"{level}_names")
    if names is None:
        return tuple(f"{level} {index}" for index in range(count))
    if names.shape != (count,):
        raise InputError(f"{level}_names has {names.size} names for {count} {level} classes.")
    return tuple(
        name.decode(errors="replace") if isinstance(name, bytes) else str(name)
        for name in names.tolist()
    )
