"""The share of rows, pixels or cells that are labelled rightly."""

from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.targets import Classes, Multilabel
from corestack_cli.methods.metrics.accumulators import Counts, LabelCounts, LabelledOutput
from corestack_cli.methods.metrics.confusion import accuracy, ratio
from corestack_cli.methods.metrics.metric import Metric, Pixels, always


class _Hits(Counts):
    """Two sums serve, however many the classes are."""

    is_wide = False

    def width(self, n_columns: int) -> int:
        return 2

    def sums(self, output: LabelledOutput) -> Floats:
        return np.hstack([output.total(output.decisions == output.labels), output.total()])

    def finish(self, totals: Floats) -> Floats:
        return ratio(totals[..., 0], totals[..., 1], np.nan)


_ACCURACY = Metric(
    name="accuracy",
    label="accuracy",
    targets=(Classes,),
    accumulator=_Hits(accuracy),
    higher_is_better=True,
    reported=always,
    position=50,
)
METRICS = [
    _ACCURACY,
    replace(_ACCURACY, label="pixel accuracy", targets=(Pixels,), accumulator=Counts(accuracy)),
    replace(
        _ACCURACY,
        label="label accuracy",
        targets=(Multilabel,),
        accumulator=LabelCounts(accuracy),
        fittable=False,
    ),
]
