"""From JAX functions to graphs, and from graphs to the bytes of an ONNX file."""

import functools
from collections.abc import Callable, Mapping, Sequence

import jax
import numpy as np
from onnx import ValueInfoProto, helper, numpy_helper

from knowe_jax import __version__
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.errors import InputError
from knowe_jax.export.features import features, plain_convolutions
from knowe_jax.export.graph import Graph, onnx_type
from knowe_jax.export.int8 import Int8Graph
from knowe_jax.export.primitives import OPSET, translate
from knowe_jax.export.steps import trace
from knowe_jax.numerics import Array

PIXELS, EMBEDDINGS = "pixels", "embeddings"
OUTPUTS = ("probabilities", "familiarity")

# From features [n, dim] to probabilities [n, classes] and familiarities [n].
Scoring = Callable[[Array], tuple[jax.Array, jax.Array]]

_IR_VERSION = 8  # That of `OPSET`. A runtime refuses a newer one than it knows.
_MOST_BYTES = 2**31 - 2**24  # Protobuf's limit, less room for the operators and the names.


def encoder_graph(encoder: Encoder, kind: type[Graph]) -> Graph:
    """Return the graph from `PIXELS` to `EMBEDDINGS`."""
    forward = functools.partial(features, encoder, encoder.variables)
    with plain_convolutions():
        program = trace(forward, picture_shape(encoder), np.uint8)
    graph = kind(PIXELS, "e")
    translate(program, graph, [EMBEDDINGS])
    return graph


def head_graph(scoring: Scoring, dim: int, int8: bool) -> Graph:
    """Return the graph from `EMBEDDINGS` to `OUTPUTS`."""
    graph = (Int8Graph if int8 else Graph)(EMBEDDINGS, "h")
    translate(trace(scoring, [dim], np.float32), graph, OUTPUTS)
    return graph


def picture_shape(encoder: Encoder) -> tuple[int, int, int]:
    shape = encoder.preprocessing
    return shape.height, shape.width, len(shape.mean)


def batch_of(name: str, row: Sequence[int], dtype: type = np.float32) -> ValueInfoProto:
    """Declare an input or an output [n, *row]."""
    return helper.make_tensor_value_info(name, onnx_type(np.dtype(dtype)), ["n", *row])


def serialised(
    graphs: Sequence[Graph],
    source: ValueInfoProto,
    outputs: Sequence[ValueInfoProto],
    about: Mapping[str, str],
) -> bytes:
    """Join graphs, each of which reads the result of the one before."""
    constants = {name: array for graph in graphs for name, array in graph.constants.items()}
    if (
        size := sum(array.nbytes for array in constants.values()) + sum(map(len, about.values()))
    ) > _MOST_BYTES:
        is_int8 = isinstance(graphs[0], Int8Graph)
        remedy = "Make the model with a smaller encoder" if is_int8 else "Export it with --int8"
        raise InputError(
            f"The model's weights take {size / 1e9:.1f} GB, and an ONNX file holds 2.1. {remedy}."
        )
    nodes = [node for graph in graphs for node in graph.nodes]
    model = helper.make_model(
        helper.make_graph(nodes, "knowe", [source], outputs),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=_IR_VERSION,
        producer_name="knowe_jax",
        producer_version=__version__,
    )
    helper.set_model_props(model, dict(about))
    for name, array in constants.items():  # Last, since each of those calls copies the graph.
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model.SerializeToString()
