"""Single records of a prepared TFDS dataset, in either file format, without TensorFlow."""

import contextlib
import functools
import os
import struct
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, final

import numpy as np

from knowe_jax.data.photos.stored import Stored
from knowe_jax.errors import DamagedError, InputError, unknown
from knowe_jax.runtime.progress import Progress
from knowe_jax.storage.arrays import load_arrays, save_arrays
from knowe_jax.storage.cache import NoCacheError, cache_folder
from knowe_jax.storage.files import digest

if TYPE_CHECKING:
    from array_record.python.array_record_module import ArrayRecordReader
    from tensorflow_datasets.core import DatasetBuilder
    from tensorflow_datasets.core.utils.shard_utils import FileInstruction
    from tensorflow_datasets.proto.tf_feature_pb2 import Feature

FORMAT = 1
_MOST_OPEN_FILES = 128
_RECORDS_AT_ONCE = 64


@final
@dataclass(frozen=True, slots=True)
class InRecord(Stored):
    """`place` is a byte's offset in a TFRecord file, and a row in an ArrayRecord file."""

    path: str
    place: int
    key: str
    size: int

    def read(self) -> bytes:
        if _is_array_record(self.path):
            reader, lock = _reader(self.path, Path(self.path).stat().st_mtime_ns)
            with lock:
                (record,) = reader.read([self.place])
        else:
            with Path(self.path).open("rb") as file:
                file.seek(self.place)
                record = _next_tfrecord(file)
        return bytes(_features(record)[self.key].bytes_list.value[0])

    @property
    def identity(self) -> str:
        return str(self.size)

    def __str__(self) -> str:
        return f"the record at {self.place} in {self.path}"


def pieces(builder: "DatasetBuilder", split: str) -> list["FileInstruction"]:
    """Return the files of a split such as `train[:80%]`, each with the rows to skip and take."""
    try:
        return list(builder.info.splits[split].file_instructions)
    except (KeyError, ValueError, AssertionError) as error:
        raise InputError(
            f"{unknown('TFDS split', split, builder.info.splits)} Set data.train_split and "
            "data.test_split; slices such as train[:80%] and train[80%:] work."
        ) from error


def records(piece: "FileInstruction") -> Iterator[tuple[int, bytes]]:
    """Yield the place and the content of each record of one of `pieces`."""
    stop = piece.skip + piece.take
    if _is_array_record(piece.filename):
        reader, lock = _reader(piece.filename, Path(piece.filename).stat().st_mtime_ns)
        for start in range(piece.skip, stop, _RECORDS_AT_ONCE):
            rows = list(range(start, min(start + _RECORDS_AT_ONCE, stop)))
            with lock:
                contents = reader.read(rows)
            yield from zip(rows, contents, strict=True)
        return
    with Path(piece.filename).open("rb") as file:
        for row in range(stop):
            place, record = file.tell(), _next_tfrecord(file)
            if row >= piece.skip:
                yield place, record


@contextlib.contextmanager
def explained(builder: "DatasetBuilder", split: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each file format raises its own kinds.
        raise InputError(
            f"Cannot read the split {split} in {builder.data_dir}: "
            f"{str(error).partition(chr(10))[0]}. "
            "If a file is missing or truncated, prepare the dataset again."
        ) from error


def stored_split(
    builder: "DatasetBuilder", split: str, image_key: str, label_keys: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return a split's `Stored` images [n] and its labels [n, len(label_keys)]."""
    files = pieces(builder, split)
    with explained(builder, split):
        table = _index(files, split, image_key, label_keys)
    paths = [os.fspath(piece.filename) for piece in files]
    pictures = (InRecord(paths[row[0]], int(row[1]), image_key, int(row[2])) for row in table)
    return np.fromiter(pictures, object, len(table)), table[:, 3:].astype(np.int32)


def _index(
    files: list["FileInstruction"], split: str, image_key: str, label_keys: list[str]
) -> np.ndarray:
    """Return each record's file, place, image size and labels. It takes a full pass, so is kept."""
    states = [(x.filename, x.skip, x.take, Path(x.filename).stat()) for x in files]
    stamps = [(*rest, state.st_size, state.st_mtime_ns) for *rest, state in states]
    name = f"indexes/{digest(stamps, image_key, label_keys)[:24]}.safetensors"
    with contextlib.suppress(OSError, DamagedError, NoCacheError):
        return load_arrays(cache_folder() / name, FORMAT)[0]["table"]
    table = np.empty((sum(piece.take for piece in files), 3 + len(label_keys)), np.int64)
    found = ((number, *each) for number, piece in enumerate(files) for each in records(piece))
    with Progress(f"Indexing {split}", len(table), "images") as progress:
        for row, (number, place, record) in enumerate(found):
            features = _features(record)
            labels = [features[key].int64_list.value[0] for key in label_keys]
            table[row] = number, place, len(features[image_key].bytes_list.value[0]), *labels
            progress.advance()
    with contextlib.suppress(OSError, NoCacheError):  # Without it the next start is only slower.
        save_arrays(cache_folder() / name, {"table": table}, {"format": FORMAT})
    return table


def _features(record: bytes) -> Mapping[str, "Feature"]:
    from tensorflow_datasets.proto import tf_example_pb2

    return tf_example_pb2.Example.FromString(record).features.feature


def _is_array_record(path: str) -> bool:
    return ".array_record" in Path(path).name


@functools.lru_cache(_MOST_OPEN_FILES)
def _reader(path: str, version: int) -> tuple["ArrayRecordReader", threading.Lock]:
    from array_record.python.array_record_module import ArrayRecordReader

    reader = ArrayRecordReader(path, "readahead_buffer_size:0")
    return reader, threading.Lock()


def _next_tfrecord(file: IO[bytes]) -> bytes:
    """TFDS reads its default format only through TensorFlow. A record is length, CRC, data, CRC."""
    (length,) = struct.unpack("<Q4x", file.read(12))
    return struct.unpack(f"{length}s4x", file.read(length + 4))[0]
