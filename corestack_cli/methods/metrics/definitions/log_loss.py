"""The mean of `−log p` of the true class."""

from corestack_cli.core.targets import Classes, Multilabel
from corestack_cli.methods.metrics.accumulators import Means
from corestack_cli.methods.metrics.metric import Metric, Pixels, always
from corestack_cli.methods.metrics.rows import log_loss

METRICS = [
    Metric(
        name="log_loss",
        label="log loss",
        targets=(Classes, Multilabel, Pixels),
        accumulator=Means((log_loss,)),
        aliases=("logloss",),
        reported=always,
        position=0,
        steers=False,
    )
]
