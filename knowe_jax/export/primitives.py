"""JAX's primitives in ONNX's operators: those that the encoders, `tree` and the finder use."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from knowe_jax.errors import KnoweError
from knowe_jax.export.graph import Graph, Operand, integers
from knowe_jax.export.steps import Program, TracedStep, Value, grows

OPSET = 18  # The first whose scatter takes a maximum.

Rule = Callable[..., Operand]  # From the graph, the step, and an operand for each of its inputs.

_ONE, _HALF = np.array(1, np.float32), np.array(0.5, np.float32)
_SAME = {
    "abs": "Abs",
    "add": "Add",
    "div": "Div",
    "eq": "Equal",
    "erf": "Erf",
    "exp": "Exp",
    "floor": "Floor",
    "ge": "GreaterOrEqual",
    "gt": "Greater",
    "le": "LessOrEqual",
    "log": "Log",
    "logistic": "Sigmoid",
    "lt": "Less",
    "max": "Max",
    "min": "Min",
    "mul": "Mul",
    "neg": "Neg",
    "not": "Not",
    "pow": "Pow",
    "sign": "Sign",
    "sqrt": "Sqrt",
    "sub": "Sub",
    "tanh": "Tanh",
}


def translate(
    program: Program, graph: Graph, outputs: Sequence[str], sources: Sequence[str] = ()
) -> None:
    """Add a program to the graph, and give its results these names. It reads the graph's source,
    or else the tensors `sources`."""
    known: dict[Value, Operand] = dict(zip(program.inputs, sources or [graph.source], strict=True))
    for step in program.steps:
        inputs = [known[x] if x.constant is None else x.constant for x in step.inputs]
        if step.primitive.name in _SAME or step.primitive.name in _ELEMENTWISE:
            known[step.outputs[0]] = _elementwise(graph, step, inputs)
        else:
            _require(step.primitive.name in _RULES, step)
            known[step.outputs[0]] = _RULES[step.primitive.name](graph, step, *inputs)
    for value, name in zip(program.outputs, outputs, strict=True):
        graph.op(
            "Identity", known[value] if value.constant is None else value.constant, output=name
        )


def _require(is_supported: bool, step: TracedStep) -> None:
    if not is_supported:
        raise KnoweError(
            f"The exporter cannot translate this use of JAX's `{step.primitive.name}` to ONNX. "
            "Upgrade knowe_jax, or install jax 0.10.2, which it is tested with."
        )


def _elementwise(graph: Graph, step: TracedStep, inputs: list[Operand]) -> Operand:
    """OpenCV 4 silently gives all rows of a vector the first one's result, so it is a column."""
    name, shape = step.primitive.name, step.outputs[0].shape
    if is_vector := len(shape) == 1 and grows(shape[0]):
        pairs = zip(inputs, (value.shape for value in step.inputs), strict=True)
        inputs = [graph.reshape(x, old, (*old, 1)) if old else x for x, old in pairs]
    if name in _SAME:
        result: Operand = graph.op(_SAME[name], *inputs)
    else:
        result = _ELEMENTWISE[name](graph, step, *inputs)
    return graph.reshape(result, (*shape, 1), shape) if is_vector else result


def _unchanged(graph: Graph, step: TracedStep, x: Operand) -> Operand:
    return x


def _is_finite(graph: Graph, step: TracedStep, x: Operand) -> str:
    return graph.op("Less", graph.op("Abs", x), np.array(np.inf, np.float32))


def _not_equal(graph: Graph, step: TracedStep, x: Operand, y: Operand) -> str:
    return graph.op("Not", graph.op("Equal", x, y))


def _logical(kind: str) -> Rule:
    """OpenCV 4 has no `And` and no `Or`."""

    def rule(graph: Graph, step: TracedStep, *both: Operand) -> str:
        _require(step.outputs[0].dtype == bool, step)
        return graph.cast(graph.op(kind, *map(graph.floats, both)), np.dtype(bool))

    return rule


def _rsqrt(graph: Graph, step: TracedStep, x: Operand) -> str:
    return graph.op("Reciprocal", graph.op("Sqrt", x))


def _square(graph: Graph, step: TracedStep, x: Operand) -> str:
    return graph.op("Mul", x, x)


def _log1p(graph: Graph, step: TracedStep, x: Operand) -> str:
    """ONNX has none. Dividing by what was really added to 1 keeps a small result's digits."""
    total = graph.op("Add", x, _ONE)
    correction = graph.op("Div", x, graph.op("Sub", total, _ONE))
    result = graph.op("Mul", graph.op("Log", total), correction)
    return graph.op("Where", graph.op("Equal", total, _ONE), x, result)


def _expm1(graph: Graph, step: TracedStep, x: Operand) -> str:
    """ONNX has none. tanh(x / 2) · (eˣ + 1) is the same, and subtracts nothing."""
    slope = graph.op("Tanh", graph.op("Mul", x, _HALF))
    return graph.op("Mul", slope, graph.op("Add", graph.op("Exp", x), _ONE))


def _integer_pow(graph: Graph, step: TracedStep, x: Operand) -> str:
    """With products in its place, OpenCV crashes as it tries to fuse the GELU of a SigLIP."""
    _require(step.outputs[0].dtype == np.float32, step)
    if step.params["y"] == 2:
        return _square(graph, step, x)
    return graph.op("Pow", x, np.array(step.params["y"], np.float32))


def _select(graph: Graph, step: TracedStep, which: Operand, *cases: Operand) -> str:
    _require(step.inputs[0].dtype == bool, step)
    return graph.op("Where", which, cases[1], cases[0])


def _convert(graph: Graph, step: TracedStep, x: Operand) -> Operand:
    dtype = step.outputs[0].dtype
    return x if dtype == step.inputs[0].dtype else graph.cast(x, dtype)


def _reshape(graph: Graph, step: TracedStep, x: Operand) -> Operand:
    _require(step.primitive.name == "squeeze" or step.params["dimensions"] is None, step)
    return graph.reshape(x, step.inputs[0].shape, step.outputs[0].shape)


def _broadcast(graph: Graph, step: TracedStep, x: Operand) -> Operand:
    old, new = step.inputs[0].shape, step.outputs[0].shape
    sizes = dict(zip(step.params["broadcast_dimensions"], old, strict=True))
    aligned = [sizes.get(axis, 1) for axis in range(len(new))]
    return graph.expand(graph.reshape(x, old, aligned), aligned, new, step.outputs[0].dtype)


def _transpose(graph: Graph, step: TracedStep, x: Operand) -> Operand:
    return graph.transpose(x, step.params["permutation"])


def _concatenate(graph: Graph, step: TracedStep, *parts: Operand) -> str:
    return graph.op("Concat", *parts, axis=step.params["dimension"])


def _stack(graph: Graph, step: TracedStep, *parts: Operand) -> str:
    axis = step.params["axis"]
    return graph.op(
        "Concat", *(graph.op("Unsqueeze", x, integers([axis])) for x in parts), axis=axis
    )


def _slice(graph: Graph, step: TracedStep, x: Operand) -> Operand:
    old, new = step.inputs[0].shape, step.outputs[0].shape
    axes = [axis for axis in range(len(old)) if old[axis] != new[axis]]
    _require(not any(grows(old[axis]) for axis in axes), step)
    if not axes:
        return x
    starts, limits = (integers(step.params[x])[axes] for x in ("start_indices", "limit_indices"))
    strides = integers(step.params["strides"] or [1] * len(old))[axes]
    return graph.op("Slice", x, starts, limits, integers(axes), strides)


def _reverse(graph: Graph, step: TracedStep, x: Operand) -> Operand:
    """OpenCV 4 cannot slice backwards."""
    shape = step.inputs[0].shape
    for axis in step.params["dimensions"]:
        _require(not grows(shape[axis]), step)
        x = graph.op("Gather", x, integers(range(shape[axis])[::-1]), axis=axis)
    return x


def _reduce(kind: str) -> Rule:
    def rule(graph: Graph, step: TracedStep, x: Operand) -> str:
        axes = integers(step.params["axes"])
        return graph.op(kind, x, axes, keepdims=0, noop_with_empty_axes=1)

    return rule


def _cumulative_sum(graph: Graph, step: TracedStep, x: Operand) -> str:
    axis = np.array(step.params["axis"], np.int64)
    return graph.op("CumSum", x, axis, reverse=int(step.params["reverse"]))


def _product(graph: Graph, step: TracedStep, left: Operand, right: Operand) -> Operand:
    """Bring both to [*batch, rows, columns], which is what `MatMul` takes."""
    summed, batch = step.params["dimension_numbers"]

    def matrices(x: Operand, side: int) -> tuple[Operand, list[int]]:
        shape = step.inputs[side].shape
        free = [axis for axis in range(len(shape)) if axis not in (*summed[side], *batch[side])]
        rows, columns = (summed[side], free) if side else (free, summed[side])
        order = [*batch[side], *rows, *columns]
        groups = [*([axis] for axis in batch[side]), rows, columns]
        new = [math.prod(shape[axis] for axis in group) for group in groups]
        return graph.reshape(graph.transpose(x, order), [shape[axis] for axis in order], new), new

    (left, left_shape), (right, right_shape) = matrices(left, 0), matrices(right, 1)
    shape = [*left_shape[:-1], right_shape[-1]]
    return graph.reshape(graph.product(left, right, left_shape), shape, step.outputs[0].shape)


def _convolve(graph: Graph, step: TracedStep, x: Operand, kernel: Operand) -> Operand:
    params = step.params
    _require({params["batch_group_count"], *params["lhs_dilation"]} == {1}, step)
    # Each lists the axes in ONNX's order: batch or output channel, channel, and then space.
    of_input, of_kernel, of_output = params["dimension_numbers"]
    result = graph.op(
        "Conv",
        graph.transpose(x, of_input),
        graph.weights(graph.transpose(kernel, of_kernel), 0),
        strides=params["window_strides"],
        pads=np.ravel(params["padding"], "F").tolist(),
        dilations=params["rhs_dilation"],
        group=params["feature_group_count"],
    )
    return graph.transpose(result, np.argsort(of_output).tolist())


def _max_pool(graph: Graph, step: TracedStep, x: Operand) -> Operand:
    """Pool maps [n, h, w, c]."""
    params = step.params
    window, strides = params["window_dimensions"], params["window_strides"]
    others = {*window[::3], *strides[::3], *params["base_dilation"], *params["window_dilation"]}
    _require(len(window) == 4 and others == {1}, step)
    pads, maps = np.ravel(params["padding"][1:3], "F").tolist(), graph.transpose(x, (0, 3, 1, 2))
    result = graph.op("MaxPool", maps, kernel_shape=window[1:3], strides=strides[1:3], pads=pads)
    return graph.transpose(result, (0, 2, 3, 1))


def _places(step: TracedStep, axes: Sequence[int], window: Sequence[int]) -> tuple[int, np.ndarray]:
    """Return the one axis that a gather or a scatter indexes, and its constant indices [k]."""
    shape, indices = step.inputs[0].shape, step.inputs[1].constant
    _require(len(axes) == 1 and indices is not None and indices.shape[1:] == (1,), step)
    _require(list(window) == [axis for axis in range(len(shape)) if axis != axes[0]], step)
    places = integers(np.asarray(indices)[:, 0])
    _require(bool(np.all((places >= 0) & (places < shape[axes[0]]))), step)
    return axes[0], places


def _gather(graph: Graph, step: TracedStep, x: Operand, indices: Operand) -> Operand:
    numbers, shape = step.params["dimension_numbers"], step.inputs[0].shape
    if isinstance(indices, str):  # Rows of a table, which the caller keeps within it.
        _require(step.params["slice_sizes"] == (1, *shape[1:]) and len(shape) == 2, step)
        _require(numbers.start_index_map == (0,) and numbers.offset_dims == (1,), step)
        return graph.op("GatherND", x, graph.cast(indices, np.dtype(np.int64)))
    axis, places = _places(step, numbers.start_index_map, numbers.offset_dims)
    _require(step.outputs[0].shape == (*shape[:axis], len(places), *shape[axis + 1 :]), step)
    # OpenCV 4 can fail to gather the columns of a single row.
    order = [axis, *numbers.offset_dims]
    rows = graph.op("Gather", graph.transpose(x, order), places, axis=0)
    return graph.transpose(rows, np.argsort(order).tolist())


def _scatter(reduction: str) -> Rule:
    def rule(graph: Graph, step: TracedStep, x: Operand, _: Operand, updates: Operand) -> str:
        numbers, shape = step.params["dimension_numbers"], step.inputs[2].shape
        axis, places = _places(
            step, numbers.scatter_dims_to_operand_dims, numbers.update_window_dims
        )
        # Not `ScatterND`: a runtime may share its rows among threads, and indices repeat here.
        aligned = [len(places) if other == axis else 1 for other in range(len(shape))]
        indices = graph.expand(places.reshape(aligned), aligned, shape, places.dtype)
        return graph.op("ScatterElements", x, indices, updates, axis=axis, reduction=reduction)

    return rule


_ELEMENTWISE: dict[str, Rule] = {
    "and": _logical("Min"),
    "expm1": _expm1,
    "integer_pow": _integer_pow,
    "is_finite": _is_finite,
    "log1p": _log1p,
    "ne": _not_equal,
    "or": _logical("Max"),
    "rsqrt": _rsqrt,
    "select_n": _select,
    "square": _square,
}
_RULES: dict[str, Rule] = {
    "broadcast_in_dim": _broadcast,
    "concatenate": _concatenate,
    "conv_general_dilated": _convolve,
    "convert_element_type": _convert,
    "copy": _unchanged,
    "cumsum": _cumulative_sum,
    "dot_general": _product,
    "gather": _gather,
    "reduce_max": _reduce("ReduceMax"),
    "reduce_min": _reduce("ReduceMin"),
    "reduce_sum": _reduce("ReduceSum"),
    "reduce_window_max": _max_pool,
    "reshape": _reshape,
    "rev": _reverse,
    "scatter-add": _scatter("add"),
    "scatter-max": _scatter("max"),
    "slice": _slice,
    "squeeze": _reshape,
    "stack": _stack,
    "stop_gradient": _unchanged,
    "transpose": _transpose,
}
