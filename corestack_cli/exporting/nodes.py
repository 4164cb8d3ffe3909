"""An ONNX graph as an expression: each node holds its inputs."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from corestack_cli.core.arrays import Array

INPUT = "input"
"""The `operator` of a node that stands for an input of the graph."""

_numbers = itertools.count()


@dataclass(frozen=True, eq=False)
class Node:
    operator: str
    inputs: tuple["Node | Array", ...] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""
    """What a runtime calls it in an error."""
    n_outputs: int = 1
    """The node stands for the last of them."""
    number: int = field(default_factory=_numbers.__next__)
    """Above those of its inputs."""


def node(operator: str, *inputs: Node | Array, **attributes: Any) -> Node:
    return Node(operator, inputs, attributes)


def integers(*numbers: int) -> Array:
    return np.array(numbers, np.int64)


def serialised(
    outputs: Mapping[str, Node], taken: Iterable[str]
) -> tuple[list[NodeProto], list[TensorProto]]:
    """The nodes and constants that the outputs need. No name that they get is among those `taken`."""
    prefix = "/" * (1 + max(len(name) - len(name.lstrip("/")) for name in taken))
    names: dict[Node, str] = {}
    constants: dict[tuple[Any, ...], TensorProto] = {}

    def name_of(value: Node | Array) -> str:
        if isinstance(value, Node):
            return names[value]
        key = (value.dtype, value.shape, value.tobytes())
        if key not in constants:
            constants[key] = numpy_helper.from_array(value, f"{prefix}constant_{len(constants)}")
        return constants[key].name

    nodes = []
    for own in _needed(outputs.values()):
        names[own] = own.name if own.operator == INPUT else f"{prefix}{own.operator}_{len(names)}"
        if own.operator != INPUT:
            results = [*(f"{names[own]}_{at}" for at in range(own.n_outputs - 1)), names[own]]
            inputs = list(map(name_of, own.inputs))
            nodes.append(helper.make_node(own.operator, inputs, results, own.name, **own.attributes))
    nodes += [helper.make_node("Identity", [names[own]], [name]) for name, own in outputs.items()]
    return nodes, list(constants.values())


def _needed(outputs: Iterable[Node]) -> list[Node]:
    found, waiting = set(), list(outputs)
    while waiting:
        if (own := waiting.pop()) not in found:
            found.add(own)
            waiting += [value for value in own.inputs if isinstance(value, Node)]
    return sorted(found, key=lambda own: own.number)
