"""What the exporter needs of a model: its encoder and classes, and its head and finder."""

import importlib.util
from pathlib import Path
from typing import cast

import jax
import numpy as np

from knowe_jax.classifier.lessons.words import finder_warning
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.encoders import patches
from knowe_jax.encoders.owlvit import detector
from knowe_jax.errors import KnoweError
from knowe_jax.heads.tree.head import Tree
from knowe_jax.heads.tree.sums import Sums
from knowe_jax.numerics import Array, host_unit
from knowe_jax.runtime.progress import log

_PACKAGES = ("onnx", "onnxruntime")
_PROBES = 64


def export_model(contents: Contents, path: Path, *, int8: bool) -> None:
    """Write the model as one ONNX file, which answers as `predict` and `find` do by default."""
    contents.choice.require_tree("be exported")
    if missing := [name for name in _PACKAGES if importlib.util.find_spec(name) is None]:
        raise KnoweError(
            f"Exporting needs {' and '.join(missing)}. In the folder of knowe_jax's source, run: "
            'pip install ".[export]"'
        )

    from knowe_jax.export.assembly import Scoring
    from knowe_jax.export.finder import FinderParts
    from knowe_jax.export.metadata import Product
    from knowe_jax.export.writing import write_onnx

    head, state = cast(Tree, contents.choice.head), contents.state
    classes = sorted(state.column_of)
    columns = np.array([state.column_of[label] for label in classes])

    @jax.jit
    def among_classes(logits: jax.Array) -> jax.Array:
        return jax.nn.softmax(logits[:, columns])

    def scoring_by(own: Sums) -> Scoring:
        # The head keeps what it derives at its first call, which must not be a trace.
        head.scores(own, _probes(own))

        def scoring(features: Array) -> tuple[jax.Array, jax.Array]:
            logits, familiarity = head.scores(own, features)
            return among_classes(logits), familiarity

        return scoring

    finder, warning = None, finder_warning(state)
    if taught := contents.finder:
        naming = scoring_by(taught.patch_head) if taught.patch_head else None
        networks = patches.published(), detector.published()
        finder = FinderParts(taught.detector, *networks, naming, taught.usual)
    elif state.scenes.labels:
        log.warning("The file will name photos, but not find objects. %s", warning)
    products = [
        Product(label, state.normals.counts[label], label in state.scenes.labels, normal)
        for label, normal in state.normals.products.items()
    ]
    parts = contents.encoder, scoring_by(state.sums), classes, _probes(state.sums), state.scale
    write_onnx(path, *parts, finder, products, warning, int8=int8)


def _probes(sums: Sums) -> np.ndarray:
    """Return features [n, dim] at, between and around the classes, where answers are in doubt."""
    known = np.concatenate([sums.means, *([sums.texts.vectors[:, :-1]] if sums.texts else [])])
    known, random = host_unit(known[known.any(1)]), np.random.default_rng(0)
    first, second = known[random.integers(len(known), size=(2, _PROBES))]
    share, spread = random.random((2, _PROBES, 1))
    noise = host_unit(random.standard_normal(first.shape))
    return (first + share * (second - first) + spread / 2 * noise).astype(np.float32)
