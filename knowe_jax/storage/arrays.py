"""Named arrays in a safetensors file, sealed with a hash."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from knowe_jax.errors import DamagedError
from knowe_jax.runtime.progress import log
from knowe_jax.storage.files import Json, atomic_file, check_format, digest
from knowe_jax.storage.paths import Location

Arrays = dict[str, np.ndarray]

_BULK = "header.json"


def save_arrays(
    path: Location,
    arrays: Mapping[str, ArrayLike],
    header: Json,
    like: Path | None = None,
    bulk: Json | None = None,
) -> None:
    """Write a safetensors file with a JSON `header`, which has a `format`, and a hash of both.

    `bulk` is more of the header. It is kept as an array, since safetensors limits a header to
    100 MB. `like` is that of `atomic_file`.
    """
    import safetensors.numpy

    plain = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    if bulk is not None:
        content = json.dumps(bulk, ensure_ascii=False, separators=(",", ":"))
        plain[_BULK] = np.frombuffer(content.encode(errors="surrogatepass"), np.uint8)
    text = json.dumps(header)
    with atomic_file(path, like) as file:
        file.write(safetensors.numpy.save(plain, {"header": text, "sha256": _seal(plain, text)}))


def load_arrays(path: Location, newest_format: int) -> tuple[Arrays, Json]:
    """Return the arrays and the header that `save_arrays` wrote."""
    import safetensors.numpy

    content = path.read_bytes()  # One read, so that a writer cannot come between the parts.
    try:
        arrays = safetensors.numpy.load(content)
        metadata = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])[
            "__metadata__"
        ]
        text, seal = metadata["header"], metadata["sha256"]
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DamagedError(f"{path} is damaged: {error}.") from error
    if _seal(arrays, text) != seal:
        raise DamagedError(f"{path} is damaged: its content does not match its hash.")
    header = json.loads(text)
    check_format(path, header.get("format"), newest_format)
    return arrays, header | (json.loads(arrays.pop(_BULK).tobytes()) if _BULK in arrays else {})


def load_if_sound(path: Location, newest_format: int) -> Arrays:
    """Return the arrays of cached work, or none if it is absent or damaged and must be redone."""
    try:
        return load_arrays(path, newest_format)[0]
    except FileNotFoundError:
        return {}
    except DamagedError as error:
        log.warning("%s Computing it again.", error)
        return {}


def below(prefix: str, arrays: Arrays) -> Arrays:
    """Return the arrays whose names start with `prefix`, without it."""
    return {name.removeprefix(prefix): x for name, x in arrays.items() if name.startswith(prefix)}


def _seal(arrays: Mapping[str, np.ndarray], header: str) -> str:
    names = sorted(arrays)
    return digest(header, names, *(arrays[name] for name in names))
