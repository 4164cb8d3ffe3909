import numpy as np
import pytest

from corestack_cli.methods.blending.stacking import mean_share, stacking_weights, useful_learners
from tests.methods.samples import sample_of, simulated

WEIGHTS = [0.7, 0.3, 0.0]


def test_the_weights_of_a_mixture_that_drew_the_labels_are_found():
    rng = np.random.default_rng(0)
    forecasts = rng.dirichlet(np.full(4, 0.3), (3, 20_000))
    labels = (np.tensordot(WEIGHTS, forecasts, 1).cumsum(axis=1) < rng.random((20_000, 1))).sum(axis=1)
    assert stacking_weights(forecasts, sample_of(forecasts, labels)) == pytest.approx(WEIGHTS, abs=0.02)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_the_weights_that_made_the_targets_are_found(scale):
    rng = np.random.default_rng(1)
    values = rng.normal(size=(3, 20_000))
    sample = sample_of(scale * values, scale * (WEIGHTS @ values + rng.normal(size=20_000)))
    assert stacking_weights(sample.table.predictions, sample) == pytest.approx(WEIGHTS, abs=0.02)


@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_learners_that_agree_share_equally(task):
    sample = simulated(task).select([0, 0, 0])
    assert stacking_weights(sample.table.predictions, sample) == pytest.approx([1 / 3] * 3)


def test_with_two_classes_a_tie_goes_mostly_to_the_simplest_learner():
    sample = sample_of(np.tile([0.3, 0.7], (3, 100, 1)), np.arange(100) % 2)
    assert stacking_weights(sample.table.predictions, sample) == pytest.approx(np.array([9, 1, 1]) / 11)


def test_where_the_rows_cannot_tell_the_fewer_they_are_the_nearer_the_plain_mean():
    samples = [simulated(rows=rows) for rows in (5, 40, 2000)]
    shares = [mean_share(sample.table.predictions.mean(axis=0), sample) for sample in samples]
    assert shares == pytest.approx([1, 0.5, 0], abs=0.02)


def test_the_plain_mean_yields_to_a_model_that_is_far_better():
    sample = simulated(rows=120)
    assert mean_share(0.997 * sample.targets + 0.001, sample) < 0.02


def test_a_diverged_model_does_not_come_back_through_the_plain_mean():
    sample = simulated("regression", rows=30)
    sample.table.predictions[0] *= 1e6
    assert mean_share(sample.table.predictions[1], sample) == 0


@pytest.mark.parametrize(("rows", "used"), [(2000, [0, 1, 2]), (30_000, [0, 1])])
def test_many_rows_do_without_a_learner_that_adds_nothing(rows, used):
    sample = simulated(models=2, rows=rows)
    first, second = sample.table.predictions
    assert useful_learners(np.array([first, second, (first + second) / 2]), sample) == used
