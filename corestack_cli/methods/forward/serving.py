"""A blend as it is served: from each model's own output, as its out-of-fold file held it, to the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats
from corestack_cli.core.caching import cached
from corestack_cli.core.conversion import FLOAT32_SLACK, MOST_SLACK, Scale, tidied, unscaled
from corestack_cli.core.limits import MAGNITUDE
from corestack_cli.core.targets import Classes, Multilabel, Quantiles
from corestack_cli.methods.alignment.gauges import Gauge, scale_of
from corestack_cli.methods.forward.equation import Forward
from corestack_cli.methods.forward.output import Output
from corestack_cli.methods.numerics.operations import checked, stacked


@dataclass(frozen=True)
class ModelInput:
    name: str
    scale: Scale
    columns: tuple[tuple[int, ...], ...]
    """The class of each column, for each width that is taken. The first is the out-of-fold file's."""
    labels: Array | None = None
    """Of a model that gives hard labels: the number that stands for each class."""
    repair: Gauge | None = None

    def read(self, given: Array, output: Output) -> Floats:
        """`(n, C)` in the order of the classes, as probabilities but for rounding."""
        values, target = given[:, None] if given.ndim == 1 else given, output.target
        widths, are_numbers = [len(columns) for columns in self.columns], values.dtype.kind in "fiu"
        if values.ndim != 2 or values.shape[1] not in widths or not (are_numbers or self.labels is not None):
            shape = "(rows,)" if widths[0] == 1 else f"(rows, {widths[0]})"
            raise ValueError(
                f"{self.name!r} must be {self.scale} of shape {shape}, not {given.dtype} {given.shape}."
            )
        if self.labels is not None:
            is_chosen: Bools = (
                values == self.labels if are_numbers else values.astype(str) == output.spellings
            )
            return is_chosen.astype(np.float32)
        columns, n_classes = self.columns[widths.index(values.shape[1])], len(target.names)
        if isinstance(target, Classes | Multilabel):
            values = self._probabilities(values, exclusive=isinstance(target, Classes) and len(columns) > 1)
        if columns == tuple(range(n_classes)):
            return values
        # A class with no column has what the others leave: of two the complement, and of more nothing.
        rest = 1 - values if len(columns) == 1 else np.zeros_like(values[:, :1])
        places = np.full(n_classes, len(columns))
        places[list(columns)] = range(len(columns))
        return np.concatenate([values, rest], axis=1)[:, places]

    def _probabilities(self, values: Array, exclusive: bool) -> Floats:
        numbers = unscaled(values, self.scale, exclusive)
        if self.scale != "logits" or not exclusive:
            return numbers
        # Any numbers pass for logits, so probabilities must be looked for. A row may sum to 1 by accident.
        sums = values.astype(numbers.dtype, copy=False).sum(axis=1)
        errors = np.minimum(np.abs(sums - 1), np.abs(sums / 100 - 1))
        are_unlike = (errors > MOST_SLACK) | (values.min(axis=1) < 0)
        is_accident = np.log(errors).sum() > np.log(FLOAT32_SLACK)
        fault = f"{self.name!r} must be logits, as it was out of fold, and not probabilities."
        return checked(numbers, ((are_unlike.sum() > 0) | is_accident)[None], [fault])


@dataclass(frozen=True)
class ServedBlend:
    inputs: tuple[ModelInput, ...]
    equation: Forward
    output: Output

    @cached
    def names(self) -> list[str]:
        return [model.name for model in self.inputs]

    def predict(self, predictions: Mapping[str, Any], write: str = "probabilities") -> Array:
        if write not in ("probabilities", "labels"):
            raise ValueError(f"write must be 'probabilities' or 'labels', not {write!r}.")
        if lacking := [name for name in self.names if name not in predictions]:
            raise ValueError(f"The blend also needs {lacking}.")
        values = self.equation.values(self.read([_plain(name, predictions[name]) for name in self.names]))
        if write == "probabilities":
            return self.output.of_values(values)
        if (labels := self.equation.labels(values)) is None:
            raise ValueError("This blend has no hard labels.")
        return self.output.of_labels(labels)

    def read(self, arrays: Sequence[Array]) -> Floats:
        """`(K, n, C)` from an array for each input. Any that is not as it should be is a `ValueError`."""
        target = self.output.target
        with np.errstate(all="ignore"):
            models = [
                model.read(given, self.output) for model, given in zip(self.inputs, arrays, strict=True)
            ]
            if len({model.shape[0] for model in models}) > 1:
                raise ValueError(f"{self.names} have {list(map(len, models))} rows, and must have as many.")
            predictions = self._tidied(stacked(models)).astype(target.dtype, copy=False)
        if not any(model.repair for model in self.inputs):
            return predictions
        return stacked(
            [
                model.repair.apply(predictions[at], scale_of(target)) if model.repair else predictions[at]
                for at, model in enumerate(self.inputs)
            ]
        )

    def _tidied(self, predictions: Floats) -> Floats:
        target = self.output.target
        if isinstance(target, Classes | Multilabel):
            predictions, are_sound = tidied(predictions, exclusive=isinstance(target, Classes))
        else:
            predictions = predictions.astype(np.float64, copy=False)
            are_sound = np.abs(predictions) <= MAGNITUDE
        if isinstance(target, Quantiles):
            # A forecast is whole or all NaN, and every row has one.
            are_missing = are_sound.sum(axis=2, keepdims=True) == 0
            are_forecast = (~are_missing).sum(axis=0, keepdims=True) > 0
            predictions = checked(predictions, are_forecast, ["A row has no forecast from any model."])
            are_sound |= are_missing & np.isnan(predictions)
            predictions = np.sort(predictions, axis=2)
        return checked(predictions, are_sound, self._faults)

    @cached
    def _faults(self) -> list[str]:
        return [f"{own.name!r} has NaN, infinity or a row that is not {own.scale}." for own in self.inputs]


def _plain(name: str, given: Any) -> Array:
    """NumPy would drop a table's column names and an array's mask, and so what they say."""
    if hasattr(given, "columns") or np.ma.is_masked(given):
        raise ValueError(f"{name!r} must be a plain array in its out-of-fold order, with no header or mask.")
    return np.asarray(given)
