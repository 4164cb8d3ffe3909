"""S4: how much of each learner goes into the blend."""

from collections.abc import Mapping

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.ensemble import BlendMethod
from corestack_cli.methods.blending.laplace import inverse_loss_weights, laplace_weights
from corestack_cli.methods.blending.stacking import mean_share, stacking_weights
from corestack_cli.methods.blending.steering import aimed_at, steer
from corestack_cli.methods.forward.equation import Mix
from corestack_cli.methods.standardising import TargetScales
from corestack_cli.methods.table import Sample


def mix_learners(
    method: BlendMethod,
    evidence: Mapping[str, float | None],
    held_out: Floats,
    sample: Sample,
    metric: str,
    seed: int,
) -> Mix:
    """Weight the learners that `evidence` names, given their `(L, n, m)` cross-fitted predictions."""
    aimed = aimed_at(metric, sample)
    scales = TargetScales.of(aimed)
    outputs, rows = scales.of_rows(held_out, sample.table), scales.of_sample(aimed)
    if method == "stacking":
        weights = steer(stacking_weights(outputs, rows), held_out, sample, metric, seed)
    elif method == "laplace":
        if all(value is None for value in evidence.values()):
            raise InputError("None of these learners has a Laplace evidence. Use --method stacking.")
        weights = laplace_weights([-np.inf if value is None else value for value in evidence.values()])
    elif method == "inverse-rmse":
        weights = inverse_loss_weights([_rmse(values, rows) for values in outputs])
    else:
        weights = np.full(len(evidence), 1 / len(evidence))
    lean = mean_share(np.tensordot(weights, outputs, 1), rows) if method == "stacking" else 0.0
    return Mix(dict(zip(evidence, weights.tolist(), strict=True)), lean)


def _rmse(values: Floats, sample: Sample) -> float:
    return float(np.sqrt(np.average(np.square(values - sample.targets).mean(axis=1), weights=sample.weights)))
