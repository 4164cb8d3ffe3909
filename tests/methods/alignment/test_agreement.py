import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import spearmanr

from corestack_cli.methods.alignment.agreement import (
    Agreement,
    aligned_mass,
    comparable,
    loadings,
    pairwise,
    with_the_others,
)
from corestack_cli.methods.alignment.gauges import Gauge
from corestack_cli.methods.alignment.orders import CrossMoments
from corestack_cli.methods.gauge.recovery import aligned_amplitude


def views(models, rows=500, columns=3):
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, columns)) + rng.normal(size=(models, rows, columns)) + np.arange(columns)


def test_scores_agree_by_spearmans_correlation_ties_included():
    first, second = views(2, columns=1).round()
    found = Agreement.between(comparable(first, "values"), comparable(second, "values"))
    assert found.value == pytest.approx(spearmanr(first, second).statistic, abs=1e-5)


def test_agreement_with_the_others_is_the_correlation_with_their_sum():
    models = views(5)
    flat = (models - models.mean(axis=1, keepdims=True)).reshape(5, -1)
    flat /= flat.std(axis=1, keepdims=True)
    np.testing.assert_allclose(pairwise(models), np.corrcoef(flat), atol=1e-12)
    expected = [np.corrcoef(model, flat.sum(axis=0) - model)[0, 1] for model in flat]
    np.testing.assert_allclose(with_the_others(pairwise(models)), expected)


@pytest.mark.parametrize(("models", "tolerance"), [(3, 1e-3), (20, 0.06)])
def test_loadings_give_back_the_pairs(models, tolerance):
    pairs = pairwise(views(models))
    factors = loadings(pairs)
    apart = ~np.eye(models, dtype=bool)
    np.testing.assert_allclose((factors @ factors.T)[apart], pairs[apart], atol=tolerance)


def test_a_tenth_of_the_sources_flipped_leaves_064_of_the_mass():
    signs = np.array([-1] + [1] * 9)
    assert aligned_amplitude(np.full(10, 3), signs, np.ones(10)) ** 2 / 30 == pytest.approx(0.64)
    assert aligned_mass(pairwise(signs[:, None, None] * views(1))) == pytest.approx(0.64)


def test_running_moments_give_the_correlations_of_all_the_rows():
    values, reference = views(2)
    moments = CrossMoments(3)
    for rows in (slice(100), slice(100, None)):
        moments.add(values[rows], reference[rows])
    np.testing.assert_allclose(moments.correlations(), np.corrcoef(reference.T, values.T)[:3, 3:], atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_gauges_compose_and_invert_as_their_effects_do(seed):
    rng = np.random.default_rng(seed)
    first, second = (Gauge.of(rng.permutation(6), rng.random(6) < 0.5) for _ in range(2))
    values = rng.random((4, 6))
    in_turn = second.apply(first.apply(values, "labels"), "labels")
    np.testing.assert_allclose(first.then(second).apply(values, "labels"), in_turn)
    assert first.then(first.inverse()).is_identity


def test_negating_class_probabilities_negates_their_logits():
    (logits,) = views(1)
    np.testing.assert_allclose(
        Gauge.negation(3).apply(softmax(-logits, axis=1), "classes"), softmax(logits, axis=1)
    )
