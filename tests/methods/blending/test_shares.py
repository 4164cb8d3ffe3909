import numpy as np
import pytest

from corestack_cli.methods.blending.shares import model_shares
from tests.methods.samples import table_of

WEIGHTS = np.array([0.6, 0.3, 0.1, 0.0])


def weighted_mean(table):
    return np.tensordot(WEIGHTS, table.predictions, 1)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_a_weighted_mean_of_values_has_its_weights_for_shares(scale):
    values = scale * np.random.default_rng(0).normal(size=(4, 100, 1))
    assert model_shares(weighted_mean, table_of(values), 0) == pytest.approx(WEIGHTS)


def test_a_weighted_mean_of_probabilities_too_with_hard_labels_among_them():
    probabilities = np.random.default_rng(0).dirichlet(np.ones(3), (4, 100))
    probabilities[1] = np.eye(3)[probabilities[1].argmax(axis=1)]
    assert model_shares(weighted_mean, table_of(probabilities), 0) == pytest.approx(WEIGHTS)


def test_a_subtracted_model_counts_by_its_size():
    table = table_of(np.random.default_rng(0).normal(size=(2, 50, 1)))
    shares = model_shares(lambda rows: 1.5 * rows.predictions[0] - 0.5 * rows.predictions[1], table, 0)
    assert shares == pytest.approx([0.75, 0.25])
