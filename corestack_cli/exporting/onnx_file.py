"""A blend as an ONNX model, made by tracing the product's own forward pass."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.core.version import VERSION
from corestack_cli.exporting.interface import described_inputs, trial_inputs
from corestack_cli.exporting.nodes import INPUT, Node, serialised
from corestack_cli.exporting.traced import Traced
from corestack_cli.exporting.translations import OPSET
from corestack_cli.methods.forward.serving import ServedBlend

_OUTPUTS = ("predictions", "labels")
_LARGEST_EXACT = 2**24
"""Of the whole numbers in float32."""


def write(blend: ServedBlend, path: Path) -> None:
    _refuse_unless_it_fits(blend)
    inputs: dict[str, Any] = {
        name: Traced(Node(INPUT, name=name), (values[:2], values))
        for name, values in _as_float32(trial_inputs(blend, n_rows=3)).items()
    }
    values = blend.equation.values(blend.read(list(inputs.values())))
    outputs: dict[str, Any] = {"predictions": blend.output.of_values(values)}
    if (labels := blend.equation.labels(values)) is not None:
        outputs["labels"] = blend.output.of_labels(labels)
    nodes, constants = serialised({name: own.node for name, own in outputs.items()}, taken=inputs)
    opsets = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(
        helper.make_graph(nodes, "blend", _declared(inputs), _declared(outputs), constants),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name="corestack",
        producer_version=VERSION,
    )
    described = {"classes": blend.output.target.names, "models": described_inputs(blend)}
    helper.set_model_props(model, {key: json.dumps(value) for key, value in described.items()})
    onnx.checker.check_model(model, full_check=True)
    path.write_bytes(model.SerializeToString())


def run(path: Path, blend: ServedBlend, inputs: Mapping[str, Array]) -> list[Array]:
    """The file's predictions, and any hard labels."""
    session = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    return list(session.run(None, _as_float32(inputs)))


def _as_float32(inputs: Mapping[str, Array]) -> dict[str, Array]:
    return {name: values.astype(np.float32) for name, values in inputs.items()}


def _declared(values: Mapping[str, Traced]) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(own.dtype), ["rows", *own.shape[1:]]
        )
        for name, own in values.items()
    ]


def _refuse_unless_it_fits(blend: ServedBlend) -> None:
    for model in blend.inputs:
        if model.name in _OUTPUTS:
            fault = "has the name of an output"
        elif not model.name.isprintable():
            fault = "has a name that is not plain text"
        elif model.labels is not None and abs(model.labels).max() > _LARGEST_EXACT:
            fault = "gives labels that are too large for float32"
        else:
            continue
        raise InputError(f"ONNX cannot hold this blend, as the model {model.name!r} {fault}. Export to .py.")
