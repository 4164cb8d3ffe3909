"""The `export` stage: a blend in, a file that runs without corestack out."""

import importlib
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.core.manifest import OofSection
from corestack_cli.exporting.interface import described_inputs, trial_inputs
from corestack_cli.guards.record import GuardRecord
from corestack_cli.methods.forward.serving import ServedBlend
from corestack_cli.pipeline.serving import served
from corestack_cli.pipeline.steps import Step
from corestack_cli.pipeline.stores import OpenBlend
from corestack_cli.stages.blend_inputs import refuse_blend_inputs
from corestack_cli.stages.result import Result
from corestack_cli.storage.files import produce_file
from corestack_cli.storage.journal import Journal

_FORMATS = {".py": "python_file", ".onnx": "onnx_file"}
_TRIAL_ROWS = 256
_TRIAL_VALUES = 2**22
_TOLERANCE = 1e-4
"""Ten times what float32 rounds away, and far less than any fault would change."""
_BORDERLINE_SHARE = 0.01


def run(source: str, output: str, force: bool = False) -> Result:
    exporter, blend = _exporter(output), OpenBlend.at(source)
    refuse_blend_inputs(blend, output)
    step = Step.stored_in(blend.store)
    _refuse_unservable(step)

    def build(path: Path, _journal: Journal) -> dict[str, Any]:
        serving = served(step, step.predictor())
        exporter.write(serving, path)
        inputs = _trial(serving, step.sections.oof)
        difference = _difference(serving, inputs, exporter.run(path, serving, inputs))
        return {"models": described_inputs(serving), "largest_difference": difference}

    identity = [blend.store.fingerprint, exporter.__name__]
    summary, up_to_date = produce_file(output, identity, build, force, [blend.store.address], kind="export")
    return Result(output, {**blend.store.manifest, "export": summary}, up_to_date)


def _exporter(output: str) -> ModuleType:
    if (name := _FORMATS.get(PurePath(output).suffix.lower())) is None:
        raise InputError(f"-o {output}: the name must end in {' or '.join(_FORMATS)}.")
    try:
        return importlib.import_module(f"corestack_cli.exporting.{name}")
    except ModuleNotFoundError as error:
        raise InputError(f"ONNX needs {error.name}: pip install 'corestack-cli[onnx]'.") from None


def _refuse_unservable(step: Step) -> None:
    if step.task.array_reader is None:
        raise InputError(f"A blend for {step.task.name} works on whole images, and cannot be exported.")
    sources = step.sections.oof.sources
    for name in step.retained:
        if name in sources and sources[name].confidence_in:
            raise InputError(
                f"{name!r} gave a label and its confidence, and an export takes one array for each model. "
                "Save its probability of the positive class, and fit again."
            )


def _trial(blend: ServedBlend, oof: OofSection) -> dict[str, Array]:
    """Values are of the size that the models predicted out of fold."""
    record = GuardRecord.stored_in(oof)
    centres = np.array(record.centres or record.balance[-1:] or [0])
    spreads = [profile.spread for profile in record.models.values()] or [1]
    n_rows = max(8, min(_TRIAL_ROWS, _TRIAL_VALUES // (len(blend.inputs) * len(oof.classes))))
    return trial_inputs(blend, n_rows, centres, np.median(spreads))


def _difference(blend: ServedBlend, inputs: dict[str, Array], outputs: list[Array]) -> float:
    """The largest, as a share of its column's size if that is above 1."""
    expected, (values, *labels) = blend.predict(inputs), outputs
    difference = float((np.abs(values - expected) / np.maximum(np.abs(expected).max(axis=0), 1)).max())
    are_labels_wrong = any(
        np.mean(own != blend.predict(inputs, "labels")) > _BORDERLINE_SHARE for own in labels
    )
    if values.shape != expected.shape or not difference <= _TOLERANCE or are_labels_wrong:
        raise ArithmeticError(f"the exported file is not the blend, and differs by {difference:.2g}")
    return difference
