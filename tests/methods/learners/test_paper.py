from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats
from sklearn import linear_model

from corestack_cli.core.targets import Values
from corestack_cli.methods.assessment.pac_bayes import gaussian_kl, pac_bayes_bound
from corestack_cli.methods.blending.laplace import inverse_loss_weights, laplace_weights
from corestack_cli.methods.forward.paper import MetaFeatures, TargetUnits
from corestack_cli.methods.learners.paper import PAPER, PROTOTYPE, paper_family
from corestack_cli.methods.learners.paper.linear import fit_head
from corestack_cli.methods.learners.spectrum import spectrum_of
from corestack_cli.methods.numerics.least_squares import NormalEquations, cross_validated_penalty
from corestack_cli.methods.table import Sample
from tests.methods.samples import table_of
from tests.support import simulate


def sample_of(predictions, labels, weights=None):
    weights = np.ones(len(labels)) if weights is None else weights
    return Sample(table_of(predictions), labels, weights, np.arange(len(labels)))


def simulated(task, **options):
    by_model, labels = simulate(task, **options)
    stacked = np.stack(list(by_model.values()))
    return sample_of(stacked[..., None] if task == "regression" else stacked.astype(np.float32), labels)


def regression(width=6, rows=80, penalty=40.0, weighted=False):
    """Correlated columns of which two matter, as a design, with its sample."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, width)) + rng.normal(size=(rows, 1))
    y = 0.5 * x[:, 0] - 0.3 * x[:, -1] + 0.5 * rng.normal(size=rows) + 0.2
    columns = x.T[..., None]
    weights = rng.uniform(0.2, 3, rows) if weighted else None
    return x, MetaFeatures(columns, Values(), TargetUnits(), penalty), sample_of(columns, y, weights)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("l1_share", [0.0, 1.0, 0.5])
def test_learners_agree_with_scikit_learn(l1_share, weighted):
    x, design, sample = regression(width=12, weighted=weighted)
    oracle = linear_model.Ridge(design.penalty).fit(x, sample.labels, sample.weights)
    if l1_share:
        variance = np.average((oracle.predict(x) - sample.labels) ** 2, weights=sample.weights)
        l1, l2 = l1_share * np.sqrt(2 * design.penalty * variance), (1 - l1_share) * design.penalty
        oracle = linear_model.ElasticNet((l1 + l2) / sample.weights.sum(), l1_ratio=l1 / (l1 + l2), tol=1e-14)
        oracle.fit(x, sample.labels, sample.weights)
        assert 0 < np.count_nonzero(oracle.coef_) < 12
    learner = fit_head(design, sample, 0, l1_share)
    assert learner.weights == pytest.approx(oracle.coef_, abs=1e-8)
    assert learner.predict(design)[:, 0] == pytest.approx(oracle.predict(x))


@pytest.mark.parametrize("seed", range(20))
def test_the_lasso_is_optimal_on_singular_designs(seed):
    rng = np.random.default_rng(seed)
    rows, l1 = rng.integers(5, 200), 10 ** rng.uniform(-3, 1)
    models = rng.normal(size=rows) + 0.05 * rng.normal(size=(12, rows))
    columns = np.vstack([models, models[0], models.mean(axis=0), np.zeros(rows)])
    targets = models[3] + 0.3 * rng.normal(size=rows)
    equations = NormalEquations.of(columns, targets, np.ones(rows))
    weights = equations.solve(l1, 0)
    pull = columns @ (targets - weights @ columns - equations.intercept(weights)) / l1
    assert np.abs(pull).max() <= 1 + 1e-6
    assert pull[weights != 0] == pytest.approx(np.sign(weights[weights != 0]))


def test_the_ridges_evidence_is_the_closed_form_gaussian_one():
    x, design, sample = regression()
    ridge = fit_head(design, sample, 0, l1_share=0)
    variance = np.mean((ridge.predict(design)[:, 0] - sample.labels) ** 2)
    x, y = x - x.mean(axis=0), sample.labels - sample.labels.mean()
    marginal = stats.multivariate_normal(cov=variance * (np.eye(len(y)) + x @ x.T / design.penalty))
    assert ridge.log_evidence == pytest.approx(marginal.logpdf(y))


@pytest.mark.parametrize("l1_share", [1.0, 0.5])
def test_an_l1_learners_evidence_is_the_integral_when_its_weight_is_far_from_zero(l1_share):
    x, design, sample = regression(width=1, rows=600, penalty=3.0)
    ridge, learner = fit_head(design, sample, 0, l1_share=0), fit_head(design, sample, 0, l1_share)
    ridge_variance, variance = (
        np.mean((f.predict(design)[:, 0] - sample.labels) ** 2) for f in (ridge, learner)
    )
    x, y = x[:, 0] - x.mean(), sample.labels - sample.labels.mean()

    def prior(w):
        l1, l2 = l1_share * np.sqrt(6 * ridge_variance), (1 - l1_share) * 3
        return np.exp(-(l1 * abs(w) + l2 * w**2 / 2) / variance)

    def over_evidence(w):
        return prior(w) * np.exp(stats.norm.logpdf(y, w * x, variance**0.5).sum() - learner.log_evidence)

    normaliser = 2 * integrate.quad(prior, 0, np.inf)[0]
    assert integrate.quad(over_evidence, 0, 0.5)[0] / normaliser == pytest.approx(1, rel=1e-5)


def test_the_searched_penalty_is_scikit_learns():
    x, _, sample = regression(width=20, rows=60)
    groups = np.arange(60) // 12
    folds = [(np.flatnonzero(groups != fold), np.flatnonzero(groups == fold)) for fold in range(5)]
    oracle = linear_model.RidgeCV(np.logspace(-3, 5, 33), cv=folds, scoring="neg_mean_squared_error")
    expected = oracle.fit(x, sample.labels).alpha_
    assert 1e-3 < expected < 1e5
    assert cross_validated_penalty(x.T, sample.labels, sample.weights, groups, 0) == pytest.approx(expected)


def test_the_ungated_ridge_is_least_squares_on_one_hot_targets_at_lambda_star():
    sample = simulated("multiclass")
    p = sample.table.predictions.reshape(4, -1).astype(float)
    mean, std, spread = p.mean(axis=0), p.std(axis=0), np.ptp(p, axis=0)
    x = stats.zscore(np.column_stack([*p, mean, std, np.median(p, axis=0), spread, mean * std, spread * std]))
    oracle = linear_model.Ridge(spectrum_of(sample.table.predictions).lambda_star)
    clipped = np.maximum(oracle.fit(x, np.eye(3)[sample.labels].ravel()).predict(x), 1e-6).reshape(-1, 3)
    found = paper_family(gated=False, spectral=True).fit(sample, 0).predict(sample.table)["ridge"]
    assert found == pytest.approx(clipped / clipped.sum(axis=1, keepdims=True), abs=1e-5)


def test_the_gate_beats_the_ungated_ridge_where_the_best_aggregator_depends_on_the_row():
    rng = np.random.default_rng(0)
    p = rng.normal(size=(5, 4000))
    low, high = np.quantile(p, [0.25, 0.75], axis=0)
    sample = sample_of(p[..., None], np.where(p[0] * p[1] > 0, high, low) + 0.1 * rng.normal(size=4000))
    training, test = sample.take(slice(3000)), sample.take(slice(3000, None))
    gated, ungated = (
        np.std(
            paper_family(gated=gated, spectral=True).fit(training, 0).predict(test.table)["ridge"][:, 0]
            - test.labels
        )
        for gated in (True, False)
    )
    assert gated < 0.7 * ungated


@pytest.mark.parametrize("family", [PAPER, PROTOTYPE], ids=["paper", "prototype"])
class TestFamilies:
    @pytest.mark.parametrize("task", ["multiclass", "regression"])
    def test_a_stored_fit_predicts_each_row_by_itself(self, family, task):
        sample = simulated(task)
        fitted = family.fit(sample, 0)
        some = family.unpack(family.pack(fitted)).predict(sample.table.take(slice(7)))
        for name, predicted in fitted.predict(sample.table).items():
            assert some[name] == pytest.approx(predicted[:7], abs=1e-5)

    @pytest.mark.parametrize(("origin", "unit"), [(1e9, 1), (0, 1e-9), (1e9, 1e9)])
    def test_the_units_of_the_target_do_not_matter(self, family, origin, unit):
        sample = simulated("regression")
        moved = sample_of(origin + unit * sample.table.predictions, origin + unit * sample.labels)
        expected, found = (family.fit(each, 0).predict(each.table)["lasso"] for each in (sample, moved))
        assert (found - origin) / unit == pytest.approx(expected, abs=0.02)

    def test_rows_of_slight_weight_do_not_count(self, family):
        sample = simulated("regression", rows=600)
        spoilt = np.arange(600) % 2 == 0
        misled = replace(sample, labels=sample.labels + 9 * spoilt, weights=np.where(spoilt, 1e-6, 1))
        predicted = family.fit(misled, 0).predict(sample.table)["ridge"][:, 0]
        assert np.sqrt(np.mean((predicted - sample.labels) ** 2)) < 0.85

    @pytest.mark.parametrize("task", ["multiclass", "regression"])
    @pytest.mark.parametrize(
        "case", ["one model", "copies", "constant", "one label", "wide", "one row", "exact"]
    )
    def test_hard_cases_stay_finite(self, family, task, case):
        sample = simulated(task, models=12, rows=40)
        p, y = sample.table.predictions, sample.labels
        truth = y[:, None] if task == "regression" else np.eye(3, dtype=np.float32)[y]
        hard = {
            "one model": sample.select([0]),
            "copies": sample.select([0, 0, 0]),
            "constant": sample_of(np.full_like(p, 1 / 3), y),
            "one label": sample_of(p, np.zeros_like(y)),
            "wide": sample.take(slice(3)),
            "one row": sample.take(slice(1)),
            "exact": sample_of(np.stack([truth, p[0]]), y),
        }[case]
        fitted = family.fit(hard, 0)
        for name, predicted in fitted.predict(hard.table).items():
            assert np.isfinite(predicted).all()
            assert np.isfinite(fitted.learners[name].log_evidence)
            assert task == "regression" or np.allclose(predicted.sum(axis=1), 1)
            assert case != "exact" or np.allclose(predicted, truth, atol=0.1)


def test_blend_weights():
    assert laplace_weights([-1e6, -1e6 + np.log(3)]) == pytest.approx([0.25, 0.75])
    assert inverse_loss_weights([3e-9, 1e-9]) == pytest.approx([0.25, 0.75])
    assert inverse_loss_weights([0, 1, 0]) == pytest.approx([0.5, 0, 0.5])


def test_the_gaussian_kl_matches_monte_carlo():
    posterior = stats.multivariate_normal([1, -2], [[0.5, 0.2], [0.2, 0.3]], seed=0)
    draws = posterior.rvs(100_000)
    expected = np.mean(posterior.logpdf(draws) - stats.multivariate_normal([0, 0], 1 / 0.3).logpdf(draws))
    assert gaussian_kl(posterior.mean, posterior.cov, 0.3) == pytest.approx(expected, abs=0.01)


def test_the_pac_bayes_terms_are_theorem_h2():
    sample = simulated("multiclass", models=2, rows=2500)
    found = pac_bayes_bound(sample, np.array([[1, 0.6], [0.6, 1]]), [0.99, 0.9], seed=0)
    brier = ((sample.table.predictions.mean(axis=0) - np.eye(3)[sample.labels]) ** 2).sum(axis=1).mean()
    assert found.empirical_risk == pytest.approx(brier / 2, abs=0.02)
    gate_parameters = 3 * 32 + 33 * 12
    redundancy = 4 * found.weight_norm * np.sqrt((2 + 12 + gate_parameters) * (1 + 0.6 + 0.1) / 2000)
    complexity = np.sqrt((found.kl + np.log(2 * np.sqrt(2000) / 0.05)) / 3998)
    assert found.bound == pytest.approx(found.empirical_risk + complexity + redundancy)
    assert pac_bayes_bound(sample.take(slice(30)), np.eye(2), [], seed=0).vacuous
    assert pac_bayes_bound(sample.take(slice(5)), np.eye(2), [], seed=0) is None
