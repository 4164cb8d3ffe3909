"""What each NumPy function of the forward pass is in ONNX, at opset 18.

A translation gets the `result`, which has its dtype and shape already, and then the function's own arguments.
It gives a node, or works the result out by simpler functions.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.exporting.nodes import Node, integers, node
from corestack_cli.exporting.traced import TRANSLATIONS, Traced, Translation, call, operand, sliced
from corestack_cli.methods.numerics import operations
from corestack_cli.methods.numerics.operations import look_up

OPSET = 18

_OPERATORS = {
    np.absolute: "Abs",
    np.add: "Add",
    np.bitwise_and: "And",
    np.bitwise_or: "Or",
    np.divide: "Div",
    np.equal: "Equal",
    np.exp: "Exp",
    np.floor_divide: "Div",  # Of whole numbers that are not negative.
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
    np.invert: "Not",
    np.isnan: "IsNaN",
    np.less: "Less",
    np.less_equal: "LessOrEqual",
    np.log: "Log",
    np.matmul: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.multiply: "Mul",
    np.negative: "Neg",
    np.power: "Pow",
    np.remainder: "Mod",
    np.sin: "Sin",
    np.sqrt: "Sqrt",
    np.subtract: "Sub",
    np.tanh: "Tanh",
}
_REDUCTIONS: dict[Callable[..., Any], str] = {np.max: "ReduceMax", np.min: "ReduceMin", np.sum: "ReduceSum"}
_IN_SIMPLER_TERMS: dict[Callable[..., Any], Callable[..., Any]] = {
    np.clip: lambda values, low, high: np.minimum(np.maximum(values, low), high),
    np.cos: lambda values: np.sin(values + np.pi / 2),  # Not every runtime has it for float64.
    np.expm1: lambda values: np.exp(values) - 1,
    np.isfinite: lambda values: np.abs(values) < np.inf,
    np.log1p: lambda values: np.log(values + 1),
    np.ones_like: lambda like, dtype=None: np.full_like(like, 1, dtype),
    np.sort: lambda values, axis=-1: np.take_along_axis(values, np.argsort(values, axis=axis), axis),
    np.zeros_like: lambda like, dtype=None: np.full_like(like, 0, dtype),
}


def _translates(function: Callable[..., Any]) -> Callable[[Translation], Translation]:
    return partial(TRANSLATIONS.setdefault, function)


def _elementwise(operator: str, result: Traced, *values: Any) -> Node:
    kinds = (value.dtype if isinstance(value, Traced) else value for value in values)
    dtype = np.result_type(*kinds) if result.dtype == bool else result.dtype
    return node(operator, *(operand(value, dtype) for value in values))


def _reduction(
    operator: str, result: Traced, values: Traced, axis: Any = None, keepdims: bool = False
) -> Node:
    axes = integers(*(range(values.ndim) if axis is None else np.atleast_1d(axis) % values.ndim))
    return node(operator, operand(values, result.dtype), axes, keepdims=int(keepdims))


def _simpler(function: Callable[..., Any], _result: Traced, *arguments: Any, **keywords: Any) -> Any:
    return function(*arguments, **keywords)


TRANSLATIONS.update({ufunc: partial(_elementwise, name) for ufunc, name in _OPERATORS.items()})
TRANSLATIONS.update({function: partial(_reduction, name) for function, name in _REDUCTIONS.items()})
TRANSLATIONS.update({function: partial(_simpler, terms) for function, terms in _IN_SIMPLER_TERMS.items()})


@_translates(np.where)
def _where(result: Traced, condition: Any, *choices: Any) -> Node:
    return node("Where", operand(condition), *(operand(choice, result.dtype) for choice in choices))


@_translates(np.einsum)
def _einsum(result: Traced, equation: str, *values: Any) -> Node:
    return node("Einsum", *(operand(value, result.dtype) for value in values), equation=equation)


@_translates(np.cumsum)
def _cumsum(_result: Traced, values: Traced, axis: int) -> Node:
    return node("CumSum", values.node, np.array(axis))


@_translates(np.argmax)
def _argmax(_result: Traced, values: Traced, axis: int) -> Node:
    return node("ArgMax", values.node, axis=axis, keepdims=0)


@_translates(np.argsort)
def _argsort(_result: Traced, values: Any, axis: int = -1, kind: str = "stable") -> Node:
    axis %= values.ndim
    keys: Any = np.where(np.isnan(values), np.inf, values) if values.dtype.kind == "f" else values
    count = node("Shape", keys.node, start=axis, end=axis + 1)
    return Node("TopK", (keys.node, count), {"axis": axis, "largest": 0}, n_outputs=2)


@_translates(np.interp)
def _interp(_result: Traced, values: Any, knots: Floats, heights: Floats) -> Any:
    values = values.astype(np.float64).clip(knots[0], knots[-1])
    below = (values[..., None] >= knots).sum(axis=-1) - 1
    slopes = np.append(np.diff(heights) / np.diff(knots), 0)
    return look_up(below, heights) + look_up(below, slopes) * (values - look_up(below, knots))


@_translates(np.reshape)
def _reshape(result: Traced, values: Traced, _shape: object) -> Node:
    return node("Reshape", values.node, integers(*result.shape))


@_translates(np.expand_dims)
def _expand_dims(_result: Traced, values: Traced, axis: int) -> Node:
    return node("Unsqueeze", values.node, integers(axis))


@_translates(np.swapaxes)
def _swapaxes(_result: Traced, values: Traced, first: int, second: int) -> Node:
    order = list(range(values.ndim))
    order[first], order[second] = order[second], order[first]
    return node("Transpose", values.node, perm=order)


@_translates(np.concatenate)
def _concatenate(result: Traced, parts: Sequence[Any], axis: int = 0) -> Node:
    return node("Concat", *(operand(part, result.dtype) for part in parts), axis=axis)


@_translates(np.full_like)
def _full_like(result: Traced, like: Traced, value: float, _dtype: object = None) -> Node:
    return node("Expand", np.array(value, result.dtype), node("Shape", like.node))


@_translates(sliced)
def _sliced(_result: Traced, values: Traced, start: int | None, stop: int | None, axis: int) -> Node:
    ends = start or 0, values.shape[axis] if stop is None else stop
    return node("Slice", values.node, *map(integers, (*ends, axis)))


@_translates(np.take)
def _take(_result: Traced, values: Any, positions: Any, axis: int) -> Node:
    return node("Gather", operand(values), operand(positions, np.int64), axis=axis)


@_translates(np.take_along_axis)
def _take_along_axis(result: Traced, values: Traced, positions: Traced, axis: int) -> Node:
    # NumPy broadcasts the other axes, and ONNX does not.
    sizes = [1 if at == axis % result.ndim else max(size, 1) for at, size in enumerate(result.shape)]
    expanded = (node("Expand", own.node, integers(*sizes)) for own in (values, positions))
    return node("GatherElements", *expanded, axis=axis)


@_translates(operations.replaced)
def _replaced(result: Traced, values: Traced, positions: Any, new: Any) -> Node:
    updates = node("Expand", operand(new, result.dtype), node("Shape", positions.node))
    return node("ScatterElements", values.node, positions.node, updates, axis=1)


def _traced_replaced(values: Any, positions: Traced, new: Any) -> Any:
    return call(operations.replaced, values, positions, new)


def _traced_look_up(positions: Any, table: Array) -> Any:
    return call(np.take, table, positions, -1)


@_translates(np.flatnonzero)
def _flatnonzero(_result: Traced, flags: Traced) -> Node:
    return node("Squeeze", node("NonZero", flags.node), integers(0))


def _traced_positions(numbers: Any, count: int) -> Any:
    return [call(np.flatnonzero, numbers == number) for number in range(count)]


def _traced_checked(values: Any, are_sound: Traced, faults: Sequence[str]) -> Any:
    """ONNX cannot raise. But an index out of range fails, and the runtime then quotes the node's name."""
    counts = (~are_sound)[..., None].sum(axis=tuple(range(1, are_sound.ndim + 1)))
    zero = np.zeros(1, values.dtype)
    zeros = (Node("Gather", (zero, counts[at].node), name=fault) for at, fault in enumerate(faults))
    return Traced(node("Add", values.node, node("Sum", *zeros)), values.examples)


operations.replaced.register(Traced, _traced_replaced)
look_up.register(Traced, _traced_look_up)
operations.highest.register(Traced, operations.first_highest)
operations.positions_of_each.register(Traced, _traced_positions)
operations.checked.register(Traced, _traced_checked)
