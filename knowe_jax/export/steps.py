"""A JAX function of a batch, as a flat list of primitives with all that is constant worked out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal, Primitive
from jax.typing import DTypeLike

# The batch size while tracing. The networks call `len`, which a symbolic size does not allow. No
# other axis has so large a prime factor, so an axis grows with the batch if this divides it.
BATCH = 1_000_003

# The primitives that only call another jaxpr, and the parameter that holds it.
_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}


@dataclass(eq=False)
class Value:
    """An array of the computation. `constant` is its content, unless that depends on the input."""

    shape: tuple[int, ...]
    dtype: np.dtype
    constant: np.ndarray | None = None


@dataclass(frozen=True)
class TracedStep:
    primitive: Primitive
    params: dict[str, Any]
    inputs: list[Value]
    outputs: list[Value]


@dataclass(frozen=True)
class Program:
    inputs: list[Value]
    steps: list[TracedStep]
    outputs: list[Value]


def grows(size: int) -> bool:
    """Return whether an axis of this traced size is a multiple of the batch size."""
    return size > 0 and size % BATCH == 0


def trace(function: Callable[[jax.Array], Any], row: Sequence[int], dtype: DTypeLike) -> Program:
    """Trace a function of [n, *row]. The arrays that it closes over become constants."""
    return trace_whole(function, [Value((BATCH, *row), np.dtype(dtype))])


def trace_whole(function: Callable[..., Any], inputs: list[Value]) -> Program:
    """Trace a function of arrays of these very shapes."""
    closed = jax.make_jaxpr(function)(*(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in inputs))
    outputs = _flatten(closed, inputs, steps := list[TracedStep]())
    return _folded(Program(inputs, _needed(steps, outputs), outputs))


def _flatten(closed: Any, arguments: list[Value], steps: list[TracedStep]) -> list[Value]:
    """Add the equations of a closed jaxpr to `steps`, with those of its calls in their place."""
    jaxpr = closed.jaxpr
    values = dict(zip(jaxpr.invars, arguments, strict=True))
    values.update(zip(jaxpr.constvars, map(_value, jaxpr.constvars, closed.consts), strict=True))

    def read(atom: Any) -> Value:
        return _value(atom, atom.val) if isinstance(atom, Literal) else values[atom]

    for equation in jaxpr.eqns:
        inputs = [read(atom) for atom in equation.invars]
        if parameter := _CALLS.get(equation.primitive.name):
            outputs = _flatten(equation.params[parameter], inputs, steps)
        else:
            outputs = [_value(atom) for atom in equation.outvars]
            steps.append(TracedStep(equation.primitive, equation.params, inputs, outputs))
        values.update(zip(equation.outvars, outputs, strict=True))
    return [read(atom) for atom in jaxpr.outvars]


def _value(atom: Any, content: Any = None) -> Value:
    shape, dtype = atom.aval.shape, atom.aval.dtype
    return Value(shape, dtype, None if content is None else np.asarray(content, dtype))


def _needed(steps: list[TracedStep], outputs: list[Value]) -> list[TracedStep]:
    wanted, kept = set(outputs), []
    for step in reversed(steps):
        if not wanted.isdisjoint(step.outputs):
            wanted.update(step.inputs)
            kept.append(step)
    return kept[::-1]


def _folded(program: Program) -> Program:
    """Let JAX work out the steps that do not depend on the input, in one compilation."""
    varying, fixed, left = {*program.inputs}, [], []
    for step in program.steps:
        is_batch = any(grows(size) for value in step.outputs for size in value.shape)
        if is_batch or not varying.isdisjoint(step.inputs):
            varying.update(step.outputs)
            left.append(step)
        else:
            fixed.append(step)
    given = list(dict.fromkeys(x for step in fixed for x in step.inputs if x.constant is not None))
    used = dict.fromkeys(x for step in left for x in step.inputs)
    wanted = [x for x in used if x not in varying and x.constant is None]

    def work_out(arrays: list[jax.Array]) -> list[jax.Array]:
        known = dict(zip(given, arrays, strict=True))
        for step in fixed:
            results = step.primitive.bind(*(known[x] for x in step.inputs), **step.params)
            results = results if step.primitive.multiple_results else [results]
            known.update(zip(step.outputs, results, strict=True))
        return [known[x] for x in wanted]

    for value, array in zip(wanted, jax.jit(work_out)([x.constant for x in given]), strict=True):
        value.constant = np.asarray(array)
    return replace(program, steps=left)
