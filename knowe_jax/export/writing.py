"""The export from start to end: convert, check, and only then write."""

import functools
import os
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.encoders import patches
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.errors import InputError, KnoweError
from knowe_jax.export.assembly import (
    EMBEDDINGS,
    OUTPUTS,
    PIXELS,
    Scoring,
    batch_of,
    encoder_graph,
    head_graph,
    picture_shape,
    serialised,
)
from knowe_jax.export.checking import (
    Inexact,
    check_finder,
    check_head,
    check_inspector,
    check_whole,
)
from knowe_jax.export.finder import FinderParts, finder_graph
from knowe_jax.export.graph import Graph
from knowe_jax.export.inspector import inspector_graph
from knowe_jax.export.int8 import Int8Graph, IntegerGraph
from knowe_jax.export.metadata import Product, finder_metadata, inspector_metadata, metadata
from knowe_jax.runtime.progress import log
from knowe_jax.storage.files import atomic_file
from knowe_jax.storage.folders import remove

_SCRATCH = ".knowe-export-{}.partial"
_TRIES = 100


def write_onnx(
    path: Path,
    encoder: Encoder | None,
    scoring: Scoring,
    classes: Sequence[Sequence[str]],
    probes: np.ndarray,
    scale: Scale | None,
    finder: FinderParts | None,
    products: Sequence[Product],
    warning: str | None,
    *,
    int8: bool,
) -> None:
    """Write a graph of pixels or, without an encoder, of embeddings.

    Args:
        classes: the lineage of each column of the probabilities.
        probes: two or more features [n, dim] like those of real photos, to check the head on.
        scale: the model's, for deep pictures.
        warning: what `find` is to say beside its answers.
    """
    _require_writable(path)
    dim, about = probes.shape[1], metadata(classes, encoder, scale)
    outputs = [batch_of(OUTPUTS[0], [len(classes)]), batch_of(OUTPUTS[1], [])]
    head = head_graph(scoring, dim, int8)
    model = head_alone = serialised([head], batch_of(EMBEDDINGS, [dim]), outputs, about)
    check_head(head_alone, scoring, probes, int8)

    def of_finder(parts: FinderParts, kind: type[Graph]) -> bytes:
        log.info("Converting the finder")
        check_finder(graph := finder_graph(parts, kind, len(classes)), parts, int8)
        return graph

    more = {"warning": warning} if warning and (finder or products) else {}
    if finder:
        graph = _fastest(functools.partial(of_finder, finder), int8, "finder")
        more |= finder_metadata(graph, finder.detector.threshold, finder.usual)
    if products:
        log.info("Converting the network that looks for flaws")
        # It is never rounded: rounding would itself be a departure from the normal photos.
        graph = inspector_graph(patches.for_flaws(), Graph)
        check_inspector(graph, patches.for_flaws())
        more |= inspector_metadata(graph, products)

    def whole(encoder: Encoder, kind: type[Graph]) -> bytes:
        log.info("Converting the encoder")
        source = batch_of(PIXELS, picture_shape(encoder), np.uint8)
        model = serialised([encoder_graph(encoder, kind), head], source, outputs, about | more)
        log.info("Checking the graph in ONNX Runtime")
        check_whole(model, head_alone, encoder, scoring, dim, int8)
        return model

    if encoder is not None:
        model = _fastest(functools.partial(whole, encoder), int8, "encoder")
    _replace(path, model)


def _fastest(converted: Callable[[type[Graph]], bytes], int8: bool, part: str) -> bytes:
    try:
        return converted(IntegerGraph if int8 else Graph)
    except Inexact:
        if not int8:
            raise
        log.warning("This %s cannot compute in 8 bits, so its file will be no faster.", part)
        return converted(Int8Graph)


def _require_writable(path: Path) -> None:
    """Find out before the long part."""
    if os.path.isdir(path):  # noqa: PTH112 - `Path.is_dir` raises on a name that is too long.
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'model.onnx'}.")
    if os.path.lexists(path) and path.suffix.lower() != ".onnx":
        raise InputError(f"{path} exists, and only a .onnx file is replaced. Choose another name.")
    nearest = next(folder for folder in path.absolute().parents if os.path.lexists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(
            f"Cannot write {path}: {nearest} is not a writable folder. Choose another place."
        )


def _replace(path: Path, content: bytes) -> None:
    """Clear away the scratch files of killed exports, and write.

    No lock guards the user's folder, so one may be that of a running export, which writes again.
    """
    try:
        for scratch in path.parent.glob(_SCRATCH.format("*")):
            remove(scratch)
        for tries_left in reversed(range(_TRIES)):
            try:
                with atomic_file(path, scratch_name=_SCRATCH.format(uuid.uuid4().hex)) as file:
                    file.write(content)
                return
            except FileNotFoundError:
                if not tries_left:
                    raise
    except OSError as error:
        raise KnoweError(f"Cannot write {path}: {error.strerror}. It is as it was.") from error
