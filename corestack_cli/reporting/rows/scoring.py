"""What differs between the row tasks when their methods are scored."""

from collections.abc import Mapping

import numpy as np

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.report import FurtherTable
from corestack_cli.core.targets import Classes, Values
from corestack_cli.methods.metrics import rows
from corestack_cli.methods.metrics.accumulators import LabelledOutput, Sums
from corestack_cli.methods.metrics.ranking import one_against_rest
from corestack_cli.reporting.evaluator import BaselineData

Totals = Mapping[Sums, Mapping[str, Floats]]
"""The `(width,)` totals of all the rows, by accumulator and then by method."""


class Scoring:
    """One class out of C for each row. A task overrides what differs."""

    target: type = Classes
    """It is scored on the metrics that declare this."""
    item_name = "rows"
    error_metric = "accuracy"

    def accumulated(self, output: LabelledOutput) -> LabelledOutput:
        """As the metrics' accumulators take it."""
        return output

    def ranked(self, values: Floats, labels: Array) -> tuple[Floats, Array]:
        """The `(n, c)` columns to rank the rows by, and their truth: for classes, where they are positive."""
        return one_against_rest(values, labels)

    def loss(self, values: Floats, labels: Array) -> Floats:
        """`(n,)`, for the report's store."""
        return rows.log_loss(values, labels)

    def table_sums(self, data: BaselineData) -> list[Sums]:
        """What `tables` needs beyond the metrics' own sums."""
        return []

    def tables(self, data: BaselineData, totals: Totals) -> Mapping[str, FurtherTable]:
        return {}


class ValueScoring(Scoring):
    """One real value for each row and target."""

    target = Values
    error_metric = "rmse"

    def ranked(self, values: Floats, labels: Array) -> tuple[Floats, Array]:
        return values, labels

    def loss(self, values: Floats, labels: Array) -> Floats:
        return np.asarray(rows.squared_error(values, labels).mean(axis=1))
