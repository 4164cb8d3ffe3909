"""Quantile forecasts get the checks of a regression, on their middle level."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.pool import Pool, PredictionSource
from corestack_cli.core.targets import Quantiles, Values
from corestack_cli.methods.forward.quantiles import median_of_present, middle_of


@dataclass(frozen=True)
class _MiddleLevel:
    source: PredictionSource
    n_models: int
    level: int

    def read(self, models: Sequence[int], rows: slice) -> Floats:
        values = self.source.read(range(self.n_models), rows)[..., self.level : self.level + 1]
        return np.where(np.isnan(values), median_of_present(values), values)[list(models)]


def middle_level(pool: Pool) -> Pool:
    """As a regression pool, in which the models' median fills any gap."""
    source = _MiddleLevel(pool.predictions, len(pool.models), middle_of(Quantiles(pool.classes).levels))
    # Rounds are no model's folds.
    folds = pool.folds if pool.known_from is None else None
    return replace(pool, task="regression", classes=Values().names, predictions=source, folds=folds)
