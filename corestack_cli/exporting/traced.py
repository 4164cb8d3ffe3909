"""An array that records what NumPy is asked to do with it, as ONNX nodes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partialmethod
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike
from onnx import helper

from corestack_cli.core.arrays import Array
from corestack_cli.exporting.nodes import Node, node

Translation = Callable[..., "Node | Traced"]
"""From an array of the result's dtype and shape, and then the arguments of a NumPy function."""

TRANSLATIONS: dict[Callable[..., Any], Translation] = {}


@dataclass(eq=False)
class Traced(NDArrayOperatorsMixin):
    """NumPy computes the `examples` alongside, and so settles every dtype and shape."""

    node: Node
    examples: tuple[Array, Array]
    """For two batches of different sizes."""

    @property
    def shape(self) -> tuple[int, ...]:
        """With -1 on an axis that grows with the batch."""
        first, second = (example.shape for example in self.examples)
        return tuple(size if size == other else -1 for size, other in zip(first, second, strict=True))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.examples[0].dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def T(self) -> Any:  # noqa: N802
        return self.swapaxes(0, self.ndim - 1)

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        raise TypeError("a trace cannot branch on a prediction")

    def __array__(self, *_arguments: object, **_keywords: object) -> Array:
        raise TypeError("a trace has no values")

    def __array_function__(
        self,
        function: Callable[..., Any],
        _types: object,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
    ) -> Any:
        return call(function, *arguments, **keywords)

    def __array_ufunc__(self, ufunc: np.ufunc, _method: str, *arguments: Any, out: Any = None) -> "Traced":
        result = call(ufunc, *arguments)
        return result if out is None else out[0].become(result)

    def __getitem__(self, index: Any) -> "Traced":
        """An axis at a time, the last first, so that the others keep their places."""
        parts = list(index) if isinstance(index, tuple) else [index]
        spanned = self.ndim - sum(part is not None and part is not ... for part in parts)
        parts = [own for part in parts for own in ([slice(None)] * spanned if part is ... else [part])]
        result = self
        for at, part in reversed(list(enumerate(parts))):
            axis = sum(earlier is not None for earlier in parts[:at])
            if part is None:
                result = call(np.expand_dims, result, axis)
            elif not isinstance(part, slice):
                result = call(np.take, result, part, axis)
            elif part != slice(None):
                result = call(sliced, result, part.start, part.stop, axis)
        return result

    def become(self, other: "Traced") -> "Traced":
        """What writing in place does."""
        other = other.astype(self.dtype)
        self.node, self.examples = other.node, other.examples
        return self

    def astype(self, dtype: DTypeLike, **_layout: object) -> "Traced":
        first, second = (example.astype(dtype) for example in self.examples)
        return Traced(operand(self, dtype), (first, second))  # type: ignore[arg-type]

    def reshape(self, *shape: Any) -> "Traced":
        return call(np.reshape, self, shape[0] if isinstance(shape[0], tuple) else shape)

    def _method(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> "Traced":
        return call(function, self, *arguments, **keywords)

    argmax = partialmethod(_method, np.argmax)
    clip = partialmethod(_method, np.clip)
    cumsum = partialmethod(_method, np.cumsum)
    max = partialmethod(_method, np.max)
    min = partialmethod(_method, np.min)
    sum = partialmethod(_method, np.sum)
    swapaxes = partialmethod(_method, np.swapaxes)


def call(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Traced:
    with np.errstate(all="ignore"):
        first, second = (np.asarray(function(*_example(arguments, at), **keywords)) for at in (0, 1))
        result = Traced(Node(""), (first, second))
        translated = TRANSLATIONS[function](result, *arguments, **keywords)
    result.node = translated if isinstance(translated, Node) else translated.astype(first.dtype).node
    return result


def operand(value: Any, dtype: DTypeLike | None = None) -> Node | Array:
    """An input of a node."""
    if not isinstance(value, Traced):
        return np.asarray(value, dtype)
    if dtype is None or value.dtype == dtype:
        return value.node
    return node("Cast", value.node, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def sliced(values: Array, start: int | None, stop: int | None, axis: int) -> Array:
    return values[(slice(None),) * axis + (slice(start, stop),)]


def _example(value: Any, at: int) -> Any:
    if isinstance(value, Traced):
        return value.examples[at]
    return type(value)(_example(own, at) for own in value) if isinstance(value, list | tuple) else value
