"""What the official files of CIFAR-10 and CIFAR-100 (Krizhevsky, 2009) have in common."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from knowe_jax.data.formats.archives import read_members
from knowe_jax.data.formats.pickles import Pickled, as_text, load_table
from knowe_jax.errors import InputError
from knowe_jax.runtime.progress import log
from knowe_jax.storage.paths import user_path

_PIXELS = 3 * 32 * 32
_OFFICIAL_SIZES = (50_000, 10_000)

# Images [n, 32, 32, 3], and labels [n, levels].
Rows = tuple[np.ndarray, np.ndarray]
Names = list[list[str]]  # For each level.
Parsed = TypeVar("Parsed")


@dataclass(frozen=True)
class FileNames:
    """One version's names. The last of `batches` is the test set.

    Attributes:
        names: the files with each level's class names; for the Python version, one for all.
    """

    folder: str
    batches: tuple[str, ...]
    names: tuple[str, ...]

    @property
    def files(self) -> tuple[str, ...]:
        return self.batches + self.names


@dataclass(frozen=True)
class Cifar:
    """Attributes:
    levels: for each kind of label, what its keys in the Python version start with.
    """

    title: str
    python: FileNames
    binary: FileNames
    levels: tuple[str, ...]

    def locate(self, given: str) -> Path:
        """Accept the folder that holds the dataset as well as the dataset itself."""
        path, stem = user_path(given), self.title.lower()
        if not path.exists():
            raise InputError(f"{path} does not exist. Check --data, or leave it out to download.")
        archives = (f"{stem}-binary.tar.gz", f"{stem}-python.tar.gz")
        inside = (path / name for name in (self.binary.folder, self.python.folder, *archives))
        return next((place for place in inside if place.exists()), path)

    def read(self, path: Path) -> tuple[Rows, Rows, Names]:
        """Return the training rows, the test rows and each level's class names."""
        files = read_members(path, self.python.files + self.binary.files)
        is_binary = any(name in files for name in self.binary.files)
        if missing := [
            x for x in (self.binary if is_binary else self.python).files if x not in files
        ]:
            raise InputError(
                f"{path} lacks {self.title}'s {', '.join(missing)}. Point --data at "
                f"{self.python.folder} or {self.binary.folder}, as a folder or an archive, or "
                "leave it out to download the dataset."
            )
        batches, names = (self._read_binary if is_binary else self._read_python)(path, files)
        for _, labels in batches:
            for column, own in zip(labels.T, names, strict=True):
                if column.min() < 0 or column.max() >= len(own):
                    raise self._damaged(path, f"it has labels outside its {len(own)} class names")
        train, test = _joined(batches[:-1]), _joined(batches[-1:])
        if (sizes := (len(train[1]), len(test[1]))) != _OFFICIAL_SIZES:
            message = "%s has %d training and %d test images, not all of %s."
            log.warning(message, path, *sizes, self.title)
        return train, test, names

    def _read_binary(self, path: Path, files: dict[str, bytes]) -> tuple[list[Rows], Names]:
        batches, levels = [], len(self.levels)
        for name in self.binary.batches:
            if not files[name] or len(files[name]) % (_PIXELS + levels):
                raise self._damaged(path / name, "it does not hold a whole number of images")
            rows = np.frombuffer(files[name], np.uint8).reshape(-1, _PIXELS + levels)
            batches.append((rows[:, levels:], rows[:, :levels].astype(np.int32)))
        return batches, [files[x].decode("utf-8-sig", "replace").split() for x in self.binary.names]

    def _read_python(self, path: Path, files: dict[str, bytes]) -> tuple[list[Rows], Names]:
        def read(name: str, parse: Callable[[Pickled], Parsed]) -> Parsed:
            try:
                return parse(load_table(io.BytesIO(files.pop(name))))
            except Exception as error:  # A broken pickle can raise anything.
                cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
                raise self._damaged(path / name, cause) from error

        def rows(table: Pickled) -> Rows:
            labels = np.array([table[f"{level}labels"] for level in self.levels], np.int32).T
            return np.asarray(table["data"], np.uint8).reshape(len(labels), _PIXELS), labels

        def names(table: Pickled) -> Names:
            return [list(map(as_text, table[f"{level}label_names"])) for level in self.levels]

        found = read(self.python.names[0], names)
        return [read(name, rows) for name in self.python.batches], found

    def _damaged(self, path: Path, cause: str) -> InputError:
        return InputError(f"{path} is truncated or not {self.title}'s: {cause}. Download it again.")


def _joined(batches: list[Rows]) -> Rows:
    images = [pixels.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1) for pixels, _ in batches]
    labels = np.concatenate([labels for _, labels in batches])
    return np.concatenate(images, out=np.empty((len(labels), 32, 32, 3), np.uint8)), labels
