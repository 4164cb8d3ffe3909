"""The rows on which the simple stacker is fitted for a metric, and that metric of what it predicts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.blending.floors import fit_floors
from corestack_cli.methods.blending.losses import Scorer, loss_function
from corestack_cli.methods.blending.steering import aimed_at
from corestack_cli.methods.forward.equation import PLAIN_MEAN, Rule
from corestack_cli.methods.metrics import metric_named
from corestack_cli.methods.sampling import random_rows
from corestack_cli.methods.table import Sample

_MOST_ROWS = 25_000
_MOST_CANDIDATES = 120_000


@dataclass(frozen=True)
class MetricSample:
    fitted: Sample
    """With the scale and the row weights under which the metric is nearly a squared error or a log loss."""
    scored: Sample
    metric: str
    rule: Rule
    rows: Ints
    """Of the sample that these were drawn from."""

    @classmethod
    def of(cls, sample: Sample, metric_name: str, seed: int, models: Sequence[int] | None = None) -> Self:
        rows, metric = _thinned(sample, seed), metric_named(metric_name, type(sample.table.target))
        sample = sample.take(rows) if models is None else sample.take(rows).select(models)
        if metric.transform:
            # On the raw scale, the few largest targets would choose the models.
            table = replace(sample.table, predictions=metric.transform(sample.table.predictions))
            sample = replace(sample, table=table, labels=metric.transform(sample.labels))
            return cls(sample, sample, "rmse", Rule(PLAIN_MEAN), rows)
        rule = Rule(PLAIN_MEAN, floors=fit_floors(sample) if metric.positive else None)
        return cls(aimed_at(metric_name, sample), sample, metric_name, rule, rows)

    def scorer(self, values: Floats) -> Scorer:
        return loss_function(self.metric, self.rule.bounded(values), self.scored)

    def loss(self, values: Floats) -> float:
        return self.scorer(values)(self.scored.weights)


def _thinned(sample: Sample, seed: int) -> Ints:
    """Whole items. A few coefficients for each model gain little from more."""
    each, width = sample.table.n_targets, sample.table.predictions.shape[2]
    wanted = min(_MOST_ROWS, _MOST_CANDIDATES // (each * width))
    items = random_rows(len(sample) // each, wanted, seed)
    return np.asarray(items[:, None] * each + np.arange(each)).ravel()
