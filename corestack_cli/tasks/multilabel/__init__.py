"""Multilabel classification: one binary problem for each label, with the fits shared between labels."""

from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints
from corestack_cli.core.pool import UNLABELLED
from corestack_cli.methods.blending.thresholds import Thresholds
from corestack_cli.methods.numerics.probabilities import two_columns
from corestack_cli.methods.table import Table
from corestack_cli.tasks.rows.ensembler import RowEnsembler
from corestack_cli.tasks.rows.layout import Layout
from corestack_cli.tasks.survey import MULTILABEL_SURVEYOR
from corestack_cli.tasks.task import Task, on_demand

_NEAREST_TO_ONE = 1 - float(np.finfo(np.float32).epsneg)


@dataclass(frozen=True)
class CellLayout(Layout):
    """Each cell of the predictions is a table row. Label c is absent as class 2c, and present as 2c + 1."""

    def table(self, predictions: Floats, width: int | None) -> Table:
        n_models, n_rows, n_labels = predictions.shape
        present = predictions.reshape(n_models, n_rows * n_labels)
        class_ids = np.tile(np.arange(2 * n_labels, dtype=np.int32).reshape(-1, 2), (n_rows, 1))
        return Table(two_columns(present), 2 * n_labels, class_ids)

    def restore(self, values: Floats, table: Table, predictions: Floats) -> Floats:
        # Only presence is stored, and rounded up to 1 it would claim that absence is impossible.
        return np.minimum(values[:, 1], _NEAREST_TO_ONE).reshape(predictions.shape[1:])

    def labelled(self, labels: Array) -> Bools:
        return np.asarray((labels != UNLABELLED).all(axis=1))

    def truth(self, table: Table, labels: Array) -> Array:
        return labels.astype(np.intp).ravel()

    def true_probabilities(self, table: Table, predictions: Floats, labels: Array) -> None:
        return None

    def decide(self, values: Floats, thresholds: Thresholds | None) -> Ints:
        cuts = None if thresholds is None else thresholds.cuts
        return np.asarray(values > (0.5 if cuts is None else cuts), dtype=np.int8)


MULTILABEL = Task(
    name="multilabel",
    metrics=("log_loss", "brier", "f1", "roc_auc", "average_precision"),
    surveyor=MULTILABEL_SURVEYOR,
    ensembler=RowEnsembler(CellLayout()),
    reader=on_demand("inputs.tabular.reader:READER"),
    writers=on_demand("writers.tabular:WRITERS"),
    lacks=("class_counts",),
)
