"""The one learner of the `weights` recipe."""

from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.numerics.logit import combine
from corestack_cli.methods.table import Table


@dataclass(frozen=True)
class Weights:
    """The basis, so that the classes left off a shortlist get the same mean."""

    weights: Floats

    def features(self, table: Table) -> Floats:
        return combine(self.weights, table.predictions.astype(np.float64))

    def tail_logits(self, predictions: Floats) -> Floats:
        mean = combine(self.weights, predictions)
        return np.log(np.maximum(mean, np.finfo(mean.dtype).tiny))


@dataclass(frozen=True)
class WeightedMean:
    log_evidence: None = None

    def predict(self, features: Floats) -> Floats:
        return features
