"""CIFAR-100 (Krizhevsky, 2009), from its official Python or binary files."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from knowe_jax.config import DataSettings
from knowe_jax.data.archives import read_members
from knowe_jax.data.dataset import Dataset, Split
from knowe_jax.data.download import download
from knowe_jax.data.pickles import as_text, load_table
from knowe_jax.errors import InputError
from knowe_jax.paths import user_path
from knowe_jax.progress import log
from knowe_jax.taxonomy import Taxonomy

URL = "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz"
SHA256 = "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec"

_PYTHON_FILES = ("train", "test", "meta")
_BINARY_FILES = ("train.bin", "test.bin", "coarse_label_names.txt", "fine_label_names.txt")
_PIXELS = 3 * 32 * 32
_OFFICIAL_SIZES = (50_000, 10_000)

# Pixels [n, 3072], coarse labels [n] and fine labels [n].
_Rows = tuple[np.ndarray, np.ndarray, np.ndarray]
# The two splits, the coarse names and the fine names.
_Content = tuple[list[_Rows], list[str], list[str]]


def load_cifar100(settings: DataSettings) -> Dataset:
    """Read `settings.path`, a folder or an archive, or else download the dataset."""
    path = _locate(user_path(settings.path)) if settings.path else download(URL, SHA256)
    files = read_members(path, _PYTHON_FILES + _BINARY_FILES)
    is_binary = any(name in files for name in _BINARY_FILES)
    if missing := [n for n in (_BINARY_FILES if is_binary else _PYTHON_FILES) if n not in files]:
        raise InputError(
            f"{path} lacks CIFAR-100's {', '.join(missing)}. Point --data at cifar-100-python or "
            "cifar-100-binary, as a folder or an archive, or leave it out to download the dataset."
        )
    splits, coarse_names, fine_names = (_read_binary if is_binary else _read_python)(path, files)
    coarse, fine = (np.concatenate([split[column] for split in splits]) for column in (1, 2))
    for labels, names in ((coarse, coarse_names), (fine, fine_names)):
        if labels.min() < 0 or labels.max() >= len(names):
            raise _damaged(path, f"it has labels outside its {len(names)} class names")
    if (sizes := tuple(len(split[0]) for split in splits)) != _OFFICIAL_SIZES:
        log.warning("%s has %d training and %d test images, not all of CIFAR-100.", path, *sizes)
    train, test = (
        Split(np.ascontiguousarray(pixels.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)), labels)
        for pixels, _, labels in splits
    )
    return Dataset(Taxonomy.from_labels(coarse_names, fine_names, coarse, fine), train, test)


def _locate(path: Path) -> Path:
    """Accept the folder that holds the dataset as well as the dataset itself."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check --data, or leave it out to download.")
    folders = ("cifar-100-binary", "cifar-100-python")
    for name in (*folders, *(f"{folder}.tar.gz" for folder in folders)):
        if (path / name).exists():
            return path / name
    return path


def _read_binary(path: Path, files: dict[str, bytes]) -> _Content:
    splits = []
    for name in _BINARY_FILES[:2]:
        if not files[name] or len(files[name]) % (_PIXELS + 2):
            raise _damaged(path / name, "it does not hold a whole number of images")
        rows = np.frombuffer(files[name], np.uint8).reshape(-1, _PIXELS + 2)
        splits.append((rows[:, 2:], rows[:, 0].astype(np.int32), rows[:, 1].astype(np.int32)))
    coarse, fine = (
        files[name].decode("utf-8-sig", "replace").split() for name in _BINARY_FILES[2:]
    )
    return splits, coarse, fine


def _read_python(path: Path, files: dict[str, bytes]) -> _Content:
    def read(name: str, parse: Any) -> Any:
        try:
            return parse(load_table(io.BytesIO(files.pop(name))))
        except Exception as error:  # A broken pickle can raise anything.
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise _damaged(path / name, cause) from error

    def rows(table: dict[str, Any]) -> _Rows:
        coarse, fine = (np.array(table[f"{key}_labels"], np.int32) for key in ("coarse", "fine"))
        pixels = np.asarray(table["data"], np.uint8).reshape(len(fine), _PIXELS)
        return pixels, coarse.reshape(len(fine)), fine

    def names(table: dict[str, Any]) -> list[list[str]]:
        return [list(map(as_text, table[f"{key}_label_names"])) for key in ("coarse", "fine")]

    coarse, fine = read("meta", names)
    return [read("train", rows), read("test", rows)], coarse, fine


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is truncated or not CIFAR-100's: {cause}. Download it again.")
