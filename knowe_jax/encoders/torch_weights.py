"""PyTorch weights, from a safetensors file, as Flax variables."""

import re
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util

from knowe_jax.errors import InputError, some

# The only weights that embedding has no use for: classifiers, counters and the mask token.
_UNUSED = re.compile(r"fc\.(weight|bias)|.*\.num_batches_tracked|embeddings\.mask_token")
_NAME = re.compile(
    r"(?:embeddings\.|encoder\.)?(?:(?P<block>layer\d?\.\d+)\.)?(?:(?P<layer>.+)\.)?(?P<leaf>[^.]+)"
)
_STATISTICS = {"running_mean": "mean", "running_var": "var"}

_Path = tuple[str, ...]


def read_tensors(path: Path) -> dict[str, np.ndarray]:
    import safetensors
    import safetensors.numpy

    try:
        return safetensors.numpy.load_file(path)
    except (safetensors.SafetensorError, TypeError, KeyError) as error:
        raise InputError(f"Cannot read the weights in {path}: {error}. Fetch it again.") from error


def to_flax(tensors: dict[str, np.ndarray]) -> dict[str, Any]:
    return traverse_util.unflatten_dict({path: array for _, path, array in _converted(tensors)})


def check_complete(tensors: dict[str, np.ndarray], network: nn.Module, source: Path) -> None:
    """Raise an `InputError` for any weight that is unmapped, missing, misshapen or not finite."""
    shapes = jax.eval_shape(network.init, jax.random.key(0), jnp.zeros((1, 56, 56, 3)))
    wanted = {path: leaf.shape for path, leaf in traverse_util.flatten_dict(shapes).items()}
    found = _converted(tensors)
    paths = {path for _, path, _ in found}
    faults = {
        "weights that the network has no place for": [n for n, p, _ in found if p not in wanted],
        "no weights for": [".".join(path[1:]) for path in wanted if path not in paths],
        "the wrong shape for": [n for n, p, a in found if wanted.get(p, a.shape) != a.shape],
        "values that are not finite in": [n for n, _, a in found if not np.isfinite(a).all()],
    }
    if told := [f"{fault}: {some(names, 3)}" for fault, names in faults.items() if names]:
        raise InputError(f"{source} has {'; and '.join(told)}.")


def _converted(tensors: dict[str, np.ndarray]) -> list[tuple[str, _Path, np.ndarray]]:
    return [
        (name, *_convert(name, array.astype(np.float32, copy=False)))
        for name, array in tensors.items()
        if not _UNUSED.fullmatch(name)
    ]


def _convert(name: str, array: np.ndarray) -> tuple[_Path, np.ndarray]:
    parts = _NAME.fullmatch(name)
    *modules, leaf = [part for part in parts.groups() if part] if parts else [name]
    if leaf in _STATISTICS:
        return ("batch_stats", *modules, _STATISTICS[leaf]), array
    if leaf == "lambda1":
        return ("params", *modules), array
    if leaf == "weight" and array.ndim == 1:
        leaf = "scale"
    elif leaf == "weight" and array.ndim > 1:  # [out, in, ...] becomes [..., in, out].
        leaf, array = "kernel", array.transpose(*range(2, array.ndim), 1, 0)
    return ("params", *modules, leaf), array
