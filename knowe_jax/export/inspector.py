"""The network that looks for flaws, as a graph from tiles to their patches."""

import functools

import numpy as np

from knowe_jax.encoders.patches import PatchEncoder
from knowe_jax.export.assembly import batch_of, serialised
from knowe_jax.export.graph import Graph
from knowe_jax.export.primitives import translate
from knowe_jax.export.steps import trace

TILES, PATCHES = "tiles", "patches"


def inspector_graph(patches: PatchEncoder, kind: type[Graph]) -> bytes:
    tile = patches.side, patches.side, 3
    program = trace(functools.partial(patches.network, patches.variables), tile, np.uint8)
    translate(program, graph := kind(TILES, "i"), [PATCHES])
    output = batch_of(PATCHES, program.outputs[0].shape[1:])
    return serialised([graph], batch_of(TILES, tile, np.uint8), [output], {})
