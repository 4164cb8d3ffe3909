from dataclasses import replace

import numpy as np
import pytest

from corestack_cli.methods.learners.classes import RANKED
from corestack_cli.methods.learners.crossfit import cross_fitted, fit_fold
from corestack_cli.methods.learners.regression import REGRESSION
from corestack_cli.methods.shortlist import positions, shortlist
from tests.methods.samples import simulated

FOLDS = np.arange(240) % 3


def held_out(family, sample, labels, time_ordered=False):
    table = shortlist(sample.table, 10)
    sample = replace(sample, table=table, labels=positions(table, labels))
    fits = [fit_fold(family, sample, FOLDS, time_ordered, 0, fold) for fold in range(3)]
    return cross_fitted(fits, table, FOLDS, fits[-1].held_out)


@pytest.mark.parametrize(
    ("family", "task", "classes"),
    [
        (RANKED, "multiclass", 2),
        (RANKED, "multiclass", 4),
        (RANKED, "multiclass", 30),
        (REGRESSION, "regression", 1),
    ],
)
def test_a_folds_labels_never_reach_its_own_predictions(family, task, classes):
    sample = simulated(task, rows=240, classes=classes)
    changed = np.where(FOLDS == 1, sample.labels[::-1], sample.labels)
    before, after = held_out(family, sample, sample.labels), held_out(family, sample, changed)
    assert np.array_equal(before[:, FOLDS == 1], after[:, FOLDS == 1])
    assert (before != after)[:, FOLDS == 0].any(axis=(1, 2)).all()


def test_in_time_order_later_labels_reach_nothing_and_the_first_span_gets_the_mean():
    sample = simulated(rows=240)
    changed = np.where(FOLDS == 2, sample.labels[::-1], sample.labels)
    before, after = (
        held_out(RANKED, sample, labels, time_ordered=True) for labels in (sample.labels, changed)
    )
    assert np.array_equal(before, after)
    assert before[0, FOLDS == 0] == pytest.approx(sample.table.predictions.mean(axis=0)[FOLDS == 0])
