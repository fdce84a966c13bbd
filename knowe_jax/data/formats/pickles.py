"""Reading dataset pickles without running code from them."""

import codecs
import pickle
from typing import IO, Any

import numpy as np

Pickled = dict[str, Any]

# What NumPy's own pickles call, found without importing its private modules.
_RECONSTRUCT = np.empty(0).__reduce__()[0]
_FROM_BUFFER = np.empty(1).__reduce_ex__(5)[0]
_SCALAR = np.int64(0).__reduce__()[0]


def _latin1_bytes(text: str, encoding: str) -> bytes:
    """Python 3 writes bytes to protocol 2 as a call of `_codecs.encode`."""
    if encoding != "latin1":
        raise pickle.UnpicklingError(f"it asks for the codec {encoding}")
    return codecs.encode(text, "latin1")


_ALLOWED: dict[tuple[str, str], object] = {
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("_codecs", "encode"): _latin1_bytes,
}
for _core in ("numpy.core", "numpy._core"):
    _ALLOWED[f"{_core}.multiarray", "_reconstruct"] = _RECONSTRUCT
    _ALLOWED[f"{_core}.multiarray", "scalar"] = _SCALAR
    _ALLOWED[f"{_core}.numeric", "_frombuffer"] = _FROM_BUFFER


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it would run {module}.{name}; only arrays are allowed")
        return _ALLOWED[module, name]


def load_table(file: IO[bytes]) -> Pickled:
    """Read a pickled dictionary of plain values and NumPy arrays, from Python 2 or 3."""
    table = _ArraysOnly(file, encoding="bytes").load()
    return {as_text(key): value for key, value in table.items()}


def as_text(value: bytes | str) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
