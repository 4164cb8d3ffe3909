"""S4: how much of each learner goes into the blend."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.ensemble import BlendMethod
from corestack_cli.methods.blending.laplace import inverse_loss_weights, laplace_weights
from corestack_cli.methods.blending.stacking import mean_share, stacking_weights
from corestack_cli.methods.blending.steering import steer
from corestack_cli.methods.blending.thresholds import Thresholds
from corestack_cli.methods.table import Sample, Table

_NEGLIGIBLE_WEIGHT = 1e-9


@dataclass(frozen=True)
class Mix:
    weights: dict[str, float]
    """Of each learner. They sum to 1."""
    mean_share: float
    """The share of the result that is the models' plain mean instead."""

    @property
    def active(self) -> list[str]:
        """The learners worth computing."""
        return [name for name, weight in self.weights.items() if weight > _NEGLIGIBLE_WEIGHT]

    def apply(self, outputs: Mapping[str, Floats], table: Table) -> Floats:
        """`(n, m)` from the active learners' outputs on `table`."""
        scale = (1 - self.mean_share) / (sum(self.weights[name] for name in self.active) or 1.0)
        mixed: Floats = self.mean_share * table.predictions.mean(axis=0, dtype=np.float64)
        for name in self.active:
            mixed += scale * self.weights[name] * outputs[name].astype(np.float64, copy=False)
        return mixed


PLAIN_MEAN = Mix({}, mean_share=1.0)


@dataclass(frozen=True)
class Rule:
    """From the learners' outputs to the blend's, and on to hard labels."""

    mix: Mix
    thresholds: Thresholds | None = None
    non_negative: bool = False

    def bounded(self, values: Floats) -> Floats:
        return np.maximum(values, 0) if self.non_negative else values


def mix_learners(
    method: BlendMethod,
    evidence: Mapping[str, float | None],
    held_out: Floats,
    sample: Sample,
    metric: str,
    seed: int,
) -> Mix:
    """Weight the learners that `evidence` names, given their `(L, n, m)` cross-fitted predictions."""
    if method == "stacking":
        weights = steer(stacking_weights(held_out, sample), held_out, sample, metric, seed)
    elif method == "laplace":
        if all(value is None for value in evidence.values()):
            raise InputError("None of these learners has a Laplace evidence. Use --method stacking.")
        weights = laplace_weights([-np.inf if value is None else value for value in evidence.values()])
    elif method == "inverse-rmse":
        weights = inverse_loss_weights([_rmse(values, sample) for values in held_out])
    else:
        weights = np.full(len(evidence), 1 / len(evidence))
    lean = mean_share(sample) if method == "stacking" else 0.0
    return Mix(dict(zip(evidence, weights.tolist(), strict=True)), lean)


def _rmse(values: Floats, sample: Sample) -> float:
    return float(np.sqrt(np.average(np.square(values - sample.targets).mean(axis=1), weights=sample.weights)))
