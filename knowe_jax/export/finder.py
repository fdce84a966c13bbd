"""The finder as a graph, from a photo of any size to its objects."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper

from knowe_jax.detection.closer import Usual
from knowe_jax.detection.constants import LEAST_SCORE
from knowe_jax.detection.detector import BoxDetector
from knowe_jax.detection.pooling import descriptions
from knowe_jax.detection.tiles import Proposals, whole_area
from knowe_jax.encoders.owlvit.detector import Detector
from knowe_jax.encoders.patches import PatchEncoder
from knowe_jax.encoders.tiling import joined, split
from knowe_jax.export.assembly import OUTPUTS, Scoring, serialised
from knowe_jax.export.graph import Graph, integers
from knowe_jax.export.primitives import translate
from knowe_jax.export.steps import Value, trace, trace_whole

PHOTO, BOXES, OBJECTNESS, CANDIDATES = "photo", "boxes", "objectness", "candidates"


class FinderParts(NamedTuple):
    """`naming` scores the descriptions of boxes, if they need no crops."""

    detector: BoxDetector
    patches: PatchEncoder
    proposer: Detector
    naming: Scoring | None
    usual: Usual


class _Chain:
    """Graphs that read each other's tensors by name. Each tensor has a fixed shape."""

    def __init__(self) -> None:
        self.graphs, self.values = [Graph(PHOTO, "f")], dict[str, Value]()

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        return self.graphs[-1].op(kind, *inputs, **attributes)

    def declare(self, name: str, *shape: int, dtype: type = np.float32) -> str:
        self.values[name] = Value(shape, np.dtype(dtype))
        return name

    def call(self, function: Callable[..., Any], inputs: list[str], outputs: list[str]) -> None:
        program = trace_whole(function, [self.values[name] for name in inputs])
        translate(program, self.graphs[-1], outputs, inputs)
        for name, value in zip(outputs, program.outputs, strict=True):
            self.values[name] = Value(value.shape, value.dtype)

    def network(
        self, kind: type[Graph], function: Callable[..., Any], source: str, outputs: list[str]
    ) -> None:
        """Only a network's weights may be rounded, so it has a graph of its own."""
        count, *row = self.values[source].shape
        translate(program := trace(function, row, np.uint8), own := kind(source, source), outputs)
        self.graphs += [own, Graph(PHOTO, f"f{len(self.graphs)}-")]
        for name, value in zip(outputs, program.outputs, strict=True):
            self.declare(name, count, *value.shape[1:])


def finder_graph(parts: FinderParts, kind: type[Graph], classes: int) -> bytes:
    """`kind` is that of the networks."""
    chain, detector, most = _Chain(), parts.detector, parts.detector.recipe.most_objects
    seen = _seen(chain, parts, kind)

    def candidates(patches: np.ndarray, *own: np.ndarray) -> Any:
        proposals = Proposals(whole_area((1, 1)), *(x[0] for x in own)) if own else None
        return detector.candidates(patches, proposals)

    chain.call(candidates, seen, ["places", CANDIDATES])
    kept = _suppressed(chain, detector)
    chain.call(lambda *x: detector.voted(x[:2], x[2:]), kept, ["shares", OBJECTNESS])
    sides = chain.op("Gather", chain.op("Shape", PHOTO), integers([1, 0, 1, 0]))
    chain.op("Mul", "shares", chain.op("Cast", sides, to=TensorProto.FLOAT), output=BOXES)
    shapes = {BOXES: [most, 4], OBJECTNESS: [most]}
    if naming := parts.naming:
        chain.call(lambda *x: naming(descriptions(*x)), ["patches", "shares"], [*OUTPUTS])
        shapes |= dict(zip(OUTPUTS, ([most, classes], [most]), strict=True))
    source = helper.make_tensor_value_info(PHOTO, TensorProto.UINT8, ["height", "width", 3])
    outputs = [helper.make_tensor_value_info(x, TensorProto.FLOAT, y) for x, y in shapes.items()]
    return serialised(chain.graphs, source, outputs, {})


def _seen(chain: _Chain, parts: FinderParts, kind: type[Graph]) -> list[str]:
    """Add the networks. Return the patches, and any fields of the proposals."""
    (zoom, proposes), patches = parts.detector.recipe, parts.patches
    chain.call(lambda x: split(x, zoom), [_squashed(chain, zoom * patches.side)], ["tiles"])
    chain.network(kind, functools.partial(patches.network, patches.variables), "tiles", ["tiled"])
    chain.call(lambda x: joined(x, zoom), ["tiled"], ["patches"])
    if not proposes:
        return ["patches"]
    fields = [f"proposed-{name}" for name in Proposals._fields[1:]]
    chain.call(lambda x: x[None], [_squashed(chain, parts.proposer.side)], ["whole"])
    chain.network(kind, parts.proposer.outputs, "whole", fields)
    return ["patches", *fields]


def _squashed(chain: _Chain, side: int) -> str:
    """Return uint8 [side, side, 3]. These are the settings of Pillow's bicubic filter."""
    planes = chain.op("Cast", chain.op("Transpose", PHOTO, perm=[2, 0, 1]), to=TensorProto.FLOAT)
    cubic = {"mode": "cubic", "cubic_coeff_a": -0.5, "antialias": 1, "exclude_outside": 1}
    batch, half = chain.op("Unsqueeze", planes, integers([0])), np.array(0.5, "f")
    wide = chain.op("Concat", chain.op("Shape", batch, end=3), integers([side]), axis=0)
    # Pillow rounds after each axis. In a smooth area, one level moves OWL-ViT's scores far.
    for sizes in (wide, integers([1, 3, side, side])):
        batch = chain.op("Add", chain.op("Resize", batch, "", "", sizes, **cubic), half)
        batch = chain.op("Clip", chain.op("Floor", batch), np.array(0, "f"), np.array(255, "f"))
    levels = chain.op("Squeeze", batch, integers([0]))
    pixels = chain.op("Cast", chain.op("Transpose", levels, perm=[1, 2, 0]), to=TensorProto.UINT8)
    return chain.declare(pixels, side, side, 3, dtype=np.uint8)


def _suppressed(chain: _Chain, detector: BoxDetector) -> list[str]:
    """Return the kept boxes and their scores, padded with zeros, and the best candidates."""
    recipe, graph = detector.recipe, chain.graphs[-1]
    most, (count,) = recipe.most_objects, chain.values[CANDIDATES].shape
    count = min(count, recipe.most_candidates)
    size = chain.op("Identity", integers([count]))
    graph.nodes.append(helper.make_node("TopK", [CANDIDATES, size], ["best", "best-rows"]))
    boxes = chain.declare(chain.op("Gather", "places", "best-rows"), count, 4)
    triples = chain.op(
        "NonMaxSuppression",
        chain.op("Unsqueeze", boxes, integers([0])),
        chain.op("Unsqueeze", chain.declare("best", count), integers([0, 1])),
        integers([most]),
        *np.array([[recipe.nms_iou], [LEAST_SCORE]], "f"),
    )
    rows = chain.op("Gather", triples, np.array(2, np.int64), axis=1)

    def kept(name: str, *shape: int) -> str:
        more = np.zeros((most, *shape), np.float32)
        padded = chain.op("Concat", chain.op("Gather", name, rows), more, axis=0)
        return chain.declare(
            chain.op("Slice", padded, integers([0]), integers([most])), most, *shape
        )

    return [kept(boxes, 4), kept("best"), boxes, "best"]
