"""Weights stored in 8 bits, and a transformer's dense layers computed in them."""

from collections.abc import Sequence

import numpy as np

from knowe_jax.export.graph import Graph, Operand, integers
from knowe_jax.export.steps import BATCH

_FEWEST = 256  # Fewer weights than this would not pay for the operators that restore them.
_LEVELS = 127
_FEWEST_TOKENS = 16  # Of a photo. Layers with fewer cost little, and are often the last ones.
# The patches and two blocks. There, the detail of a flat patch is too fine for 8 bits.
_FIRST_IN_FLOATS = 13


class Int8Graph(Graph):
    """Each output channel has its own scale. A runtime restores the floats as it loads the file."""

    def weights(self, x: Operand, axis: int) -> Operand:
        if isinstance(x, str) or x.size < _FEWEST or x.dtype != np.float32:
            return x
        if not _is_mostly_diagonal(x):
            return self._rounded(x, axis)
        # The diagonal of a whitening matrix would take all the levels, so it is kept apart.
        diagonal = np.diag(x).copy()
        rest = self._rounded(x - np.diag(diagonal), axis)
        places = np.arange(len(x), dtype=np.float32)  # OpenCV 4 has no `EyeLike`.
        is_on_it = self.op("Equal", places[:, None], places[None])
        return self.op("Where", is_on_it, diagonal[None], rest)

    def _rounded(self, x: np.ndarray, axis: int) -> str:
        others = tuple(other for other in range(x.ndim) if other != axis % x.ndim)
        scales = np.maximum(np.abs(x).max(others, keepdims=True) / _LEVELS, np.float32(1e-30))
        return self.op("Mul", self.cast(np.rint(x / scales).astype(np.int8), x.dtype), scales)


class IntegerGraph(Int8Graph):
    """It also multiplies a transformer's tokens in 8 bits."""

    _dense_layers = 0

    def product(self, left: Operand, right: Operand, shape: Sequence[int]) -> str:
        """Each token is rounded by its own scale, so no photo affects another's answer."""
        if isinstance(right, str) or right.ndim > 2 or shape[0] < _FEWEST_TOKENS * BATCH:
            return super().product(left, right, shape)
        self._dense_layers += 1
        if self._dense_layers <= _FIRST_IN_FLOATS:
            return super().product(left, right, shape)
        tiny, zero = np.array(1e-30, np.float32), np.array(128, np.uint8)
        # Without VNNI, x86 adds two neighbouring products in 16 bits, which must not overflow.
        pairs = np.add.reduceat(right, np.arange(0, len(right), 2))
        scales = np.maximum(np.abs(np.r_[right, pairs]).max(0) / _LEVELS, tiny)
        largest = self.op("Max", self.op("ReduceMax", self.op("Abs", left), integers([-1])), tiny)
        step = np.array(1 / _LEVELS, np.float32)
        tokens = self.op("QuantizeLinear", self.op("Div", left, largest), step, zero)
        sums = self.op("MatMulInteger", tokens, np.rint(right / scales).astype(np.int8), zero)
        return self.op("Mul", self.op("Mul", self.cast(sums, right.dtype), step * scales), largest)


def _is_mostly_diagonal(x: np.ndarray) -> bool:
    if x.shape != (len(x), len(x)):
        return False
    return bool(np.mean(np.abs(x).argmax(0) == np.arange(len(x))) > 0.5)
