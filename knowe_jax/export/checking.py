"""Running a graph in ONNX Runtime, and comparing it with JAX, before it is written."""

import functools
from collections.abc import Sequence

import jax
import numpy as np
from onnx import GraphProto, ModelProto
from PIL import Image

from knowe_jax.detection.tiles import Proposals, whole_area
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.patches import PatchEncoder
from knowe_jax.errors import KnoweError
from knowe_jax.export.assembly import EMBEDDINGS, OUTPUTS, Scoring, batch_of, picture_shape
from knowe_jax.export.features import features
from knowe_jax.export.finder import CANDIDATES, FinderParts
from knowe_jax.export.sessions import open_session

TOLERANCE = 1e-3
# Rounded weights cannot meet that. These limits are for a graph that they have broken.
INT8_FEATURES = 0.25  # Of a feature's length.
INT8_ANSWERS = 0.1  # On average: of the probability that moves, and of the familiarity.
INT8_SCORES = 0.05  # On average, of the objectness of a box.

_PICTURE_GRIDS = (2, 7, 24)  # Each picture is so many random colours a side, enlarged.


class Inexact(KnoweError):
    """The graph runs, and gives other numbers than the model."""


def check_head(model: bytes, scoring: Scoring, probes: np.ndarray, int8: bool) -> None:
    """Check a graph of embeddings on `probes` [n, dim]."""
    found = _run(model, probes)
    if not int8:
        _compare_answers(found, scoring(probes))
        return
    probabilities, familiarity = map(np.asarray, scoring(probes))
    moved = np.abs(found[0] - probabilities).sum(1) / 2
    _require("probabilities", moved.mean(), INT8_ANSWERS, int8)
    _require("familiarities", np.abs(found[1] - familiarity).mean(), INT8_ANSWERS, int8)


def check_whole(
    model: bytes, head: bytes, encoder: Encoder, scoring: Scoring, dim: int, int8: bool
) -> None:
    """Check a graph of pixels on made-up pictures, since a model keeps no photos.

    Their probabilities may be so near 0 and 1 as to hide a fault, so the features are compared too.
    `head` is the head's own graph, which has passed `check_head`.
    """
    pixels = _pictures(*picture_shape(encoder))
    with jax.default_matmul_precision("highest"):
        wanted = np.asarray(
            jax.jit(functools.partial(features, encoder))(encoder.variables, pixels)
        )
    # Two protobufs in a row are read as one, so this adds an output to the very bytes of the file.
    one_more = ModelProto(graph=GraphProto(output=[batch_of(EMBEDDINGS, [dim])]))
    *answers, found = _run(model + one_more.SerializeToString(), pixels)
    lengths = np.maximum(np.linalg.norm(wanted, axis=1), 1e-12)
    error = np.max(np.linalg.norm(found - wanted, axis=1) / lengths)
    _require("features", error, INT8_FEATURES if int8 else TOLERANCE, int8)
    _compare_answers(answers, _run(head, found) if int8 else scoring(wanted))


def check_finder(model: bytes, finder: FinderParts, int8: bool) -> None:
    """Compare the scores of all candidates in a made-up picture, since none may be an object."""
    zoom, proposes = finder.detector.recipe
    side, proposals = zoom * finder.patches.side, None
    photo = Image.fromarray(pixels := _pictures(side, side, 3)[1])
    if proposes:
        seen = finder.proposer.look(finder.proposer.prepare(photo))
        proposals = Proposals(whole_area((1, 1)), *map(np.asarray, seen))
    wanted = finder.detector.candidates(finder.patches.look(photo, zoom), proposals)[1]
    one_more = ModelProto(graph=GraphProto(output=[batch_of(CANDIDATES, [])]))
    found = _outputs(model + one_more.SerializeToString(), [pixels])[0][-1]
    limit = INT8_SCORES if int8 else 10 * TOLERANCE  # It may round a few pixels unlike Pillow.
    _require("scores of boxes", np.abs(found - wanted).mean(), limit, int8)


def check_inspector(model: bytes, patches: PatchEncoder) -> None:
    tiles = _pictures(patches.side, patches.side, 3)
    wanted = np.stack([patches.look(Image.fromarray(x), 1) for x in tiles])
    _require("patches", np.abs(_run(model, tiles)[0] - wanted).max(), TOLERANCE, int8=False)


def _pictures(height: int, width: int, channels: int) -> np.ndarray:
    random = np.random.default_rng(0)
    grids = [random.integers(0, 256, (side, side, 3), np.uint8) for side in _PICTURE_GRIDS]
    enlarged = [Image.fromarray(grid).resize((width, height)) for grid in grids]
    return np.stack([np.asarray(picture)[..., :channels] for picture in enlarged])


def _run(model: bytes, rows: np.ndarray) -> list[np.ndarray]:
    """Run the first row alone and the others together, which tries two batch sizes."""
    parts = _outputs(model, (rows[:1], rows[1:]))
    return [np.concatenate(outputs) for outputs in zip(*parts, strict=True)]


def _outputs(model: bytes, inputs: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
    try:
        session = open_session(model)
        name = session.get_inputs()[0].name
        return [session.run(None, {name: x}) for x in inputs]
    except Exception as error:  # Its errors have no other common base.
        raise KnoweError(
            "ONNX Runtime cannot run the graph, so nothing was written: "
            f"{str(error).strip()}\nUpgrade onnxruntime and knowe_jax."
        ) from error


def _compare_answers(found: Sequence[np.ndarray], wanted: Sequence[jax.Array | np.ndarray]) -> None:
    for name, ours, theirs in zip(OUTPUTS, found, wanted, strict=True):
        _require(name, np.abs(ours - np.asarray(theirs)).max(), TOLERANCE, int8=False)


def _require(what: str, difference: float, limit: float, int8: bool) -> None:
    if not difference <= limit:  # NaN fails too.
        remedy = "Export without --int8" if int8 else "Upgrade onnxruntime and knowe_jax"
        raise Inexact(
            f"In ONNX Runtime the graph's {what} and the model's differ by {difference:.2g}, where "
            f"{limit:g} is allowed, so nothing was written. {remedy}."
        )
