"""What the exporter needs of a model: its encoder, its classes, and its head as a function."""

import importlib.util
from pathlib import Path
from typing import cast

import jax
import numpy as np

from knowe_jax.classifier.store.contents import Contents
from knowe_jax.errors import KnoweError
from knowe_jax.heads.tree.head import Tree
from knowe_jax.heads.tree.sums import Sums
from knowe_jax.numerics import Array, host_unit

_PACKAGES = ("onnx", "onnxruntime")
_PROBES = 64


def export_model(contents: Contents, path: Path, *, int8: bool) -> None:
    """Write the model as one ONNX graph, which answers as `predict` does without options."""
    contents.choice.require_tree("be exported")
    if missing := [name for name in _PACKAGES if importlib.util.find_spec(name) is None]:
        raise KnoweError(
            f"Exporting needs {' and '.join(missing)}, of the extra `export`. Install it: "
            'pip install "knowe_jax[export]", or in the source folder, pip install ".[export]"'
        )

    from knowe_jax.export.writing import write_onnx

    head, sums, column_of = (
        cast(Tree, contents.choice.head),
        contents.state.sums,
        contents.state.column_of,
    )
    classes = sorted(column_of)
    columns = np.array([column_of[label] for label in classes])

    @jax.jit
    def among_classes(logits: jax.Array) -> jax.Array:
        return jax.nn.softmax(logits[:, columns])

    def scoring(features: Array) -> tuple[jax.Array, jax.Array]:
        logits, familiarity = head.scores(sums, features)
        return among_classes(logits), familiarity

    probes = _probes(sums)
    scoring(probes)  # The head keeps what it derives at its first call, which must not be a trace.
    write_onnx(path, contents.encoder, scoring, classes, probes, contents.state.scale, int8=int8)


def _probes(sums: Sums) -> np.ndarray:
    """Return features [n, dim] at, between and around the classes, where answers are in doubt."""
    known = np.concatenate([sums.means, *([sums.texts.vectors[:, :-1]] if sums.texts else [])])
    known, random = host_unit(known[known.any(1)]), np.random.default_rng(0)
    first, second = known[random.integers(len(known), size=(2, _PROBES))]
    share, spread = random.random((2, _PROBES, 1))
    noise = host_unit(random.standard_normal(first.shape))
    return (first + share * (second - first) + spread / 2 * noise).astype(np.float32)
