"""What an exported blend takes and gives, and made-up rows to try it on."""

from collections.abc import Callable

import numpy as np

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.conversion import Scale
from corestack_cli.core.targets import Classes, Multilabel, Quantiles, Target
from corestack_cli.methods.forward.serving import ModelInput, ServedBlend
from corestack_cli.methods.numerics.network import sigmoid
from corestack_cli.methods.numerics.probabilities import softmax

_FROM_PROBABILITIES: dict[Scale, Callable[[Floats], Floats]] = {
    "percentages": lambda probabilities: 100 * probabilities,
    "log-probabilities": np.log,
}
_MISSING_SHARE = 0.2


def has_labels(blend: ServedBlend) -> bool:
    return blend.equation.labels(np.zeros((1, len(blend.output.target.names)))) is not None


def described_inputs(blend: ServedBlend) -> dict[str, dict[str, object]]:
    names = blend.output.target.names
    return {
        model.name: {"scale": model.scale}
        | (
            {"columns": [names[column] for column in model.columns[0]]}
            if model.labels is None
            else {"numbers": dict(zip(names, model.labels.tolist(), strict=True))}
        )
        for model in blend.inputs
    }


def trial_inputs(
    blend: ServedBlend, n_rows: int, centres: Floats | float = 0, spreads: Floats | float = 1
) -> dict[str, Array]:
    """Noisy views of one signal, in float32. Real values have these `centres` and `spreads`."""
    rng, target = np.random.default_rng(0), blend.output.target
    signal = rng.normal(size=(n_rows, len(target.names)))
    inputs = {}
    for at, model in enumerate(blend.inputs):
        view = signal + rng.uniform(size=(n_rows, 1)) * rng.normal(size=signal.shape)
        values = _on_scale(2 * view, model, target) if model.scale != "values" else centres + spreads * view
        if isinstance(target, Quantiles) and at:
            values[rng.uniform(size=n_rows) < _MISSING_SHARE] = np.nan
        values = values.astype(np.float32) if model.labels is None else values
        inputs[model.name] = values[:, 0] if values.shape[1] == 1 else values
    return inputs


def _on_scale(logits: Floats, model: ModelInput, target: Target) -> Array:
    assert isinstance(target, Classes | Multilabel)
    if model.labels is not None:
        return np.asarray(model.labels[logits.argmax(axis=1, keepdims=True)])
    logits = logits[:, model.columns[0]]
    if model.scale == "logits":
        return logits
    is_exclusive = isinstance(target, Classes) and logits.shape[1] > 1
    probabilities = softmax(logits, axis=1) if is_exclusive else sigmoid(logits)
    return _FROM_PROBABILITIES.get(model.scale, np.asarray)(probabilities)
