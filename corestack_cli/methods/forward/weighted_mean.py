"""The one learner of the `weights` recipe."""

from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.table import Table


@dataclass(frozen=True)
class Weights:
    """The basis, so that the classes left off a shortlist get the same mean."""

    weights: Floats

    def features(self, table: Table) -> Floats:
        return np.tensordot(self.weights, table.predictions, 1)

    def tail_logits(self, predictions: Floats) -> Floats:
        mean = np.tensordot(self.weights.astype(predictions.dtype), predictions, 1)
        return np.asarray(np.log(np.maximum(mean, np.finfo(mean.dtype).tiny)))


@dataclass(frozen=True)
class WeightedMean:
    log_evidence: None = None

    def predict(self, features: Floats) -> Floats:
        return features
