import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.linear_model import BayesianRidge

import corestack_cli
from corestack_cli.methods.learners.regression import ABSOLUTE, LOGARITHMIC, REGRESSION
from corestack_cli.methods.learners.regression.solvers import GroupRidge, fit_noise, simplex_least_squares
from corestack_cli.methods.table import Sample
from tests.methods.samples import table_of

FAMILIES = {"rmse": REGRESSION, "mae": ABSOLUTE, "rmsle": LOGARITHMIC}


def sample_of(values, targets):
    return Sample(table_of(values[..., None]), targets, np.ones(len(targets)), np.arange(len(targets)))


def noisy_views(n=300, models=4, seed=0):
    rng = np.random.default_rng(seed)
    signal = 10 + rng.normal(size=n)
    noise = np.linspace(0.3, 0.8, models)[:, None] * rng.normal(size=(models, n))
    return signal + noise, signal + 0.2 * rng.normal(size=n)


def outputs(family, values, targets, fresh=None):
    """`(L, n)`, from a fit that has been stored and read back."""
    fitted = family.unpack(family.pack(family.fit(sample_of(values, targets), 0)))
    table = table_of((values if fresh is None else fresh)[..., None])
    return np.array(list(fitted.predict(table).values()))[..., 0]


def rmse(values, targets):
    return np.sqrt(np.mean((values - targets) ** 2, axis=-1))


def test_simplex_shares_agree_with_scipy():
    values, targets = noisy_views(n=20_000)
    values[3] = targets + 2 * (values[0] - targets)
    heavy = np.full(4, 1e4)
    expected, _ = optimize.nnls(np.vstack([values.T, heavy]), np.append(targets, 1e4))
    assert simplex_least_squares(values - targets, np.ones(20_000)).coefficients == pytest.approx(
        expected, abs=0.01
    )


def test_one_group_agrees_with_bayesian_ridge_and_a_useless_one_switches_off():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(40, 1000))
    targets = 0.04 * rng.normal(size=20) @ design[:20] + rng.normal(size=1000)
    coefficients = GroupRidge.of(design, np.repeat([0, 1], 20), np.ones(1000)).solve(targets).coefficients
    expected = BayesianRidge(fit_intercept=False).fit(design[:20].T, targets).coef_
    assert coefficients[:20] == pytest.approx(expected, abs=0.004)
    assert np.linalg.norm(coefficients[20:]) < 0.25 * np.linalg.norm(coefficients[:20])


def test_the_evidence_of_a_lone_model_is_its_gaussian_likelihood():
    values, targets = noisy_views(models=1)
    errors = values[0] - targets
    evidence = REGRESSION.fit(sample_of(values, targets), 0).learners["simplex"].log_evidence
    assert evidence == pytest.approx(stats.norm.logpdf(errors, scale=rmse(errors, 0)).sum())


def test_a_ridges_evidence_is_the_best_marginal_likelihood():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(10, 200))
    targets = 0.2 * rng.normal(size=10) @ design + rng.normal(size=200)
    noise, solution = rmse(targets, 0), GroupRidge.of(design, np.zeros(10, int), np.ones(200)).solve(targets)

    def surprise(spread):
        covariance = noise**2 * np.eye(200) + spread**2 * design.T @ design
        return -stats.multivariate_normal.logpdf(targets, cov=covariance)

    at_mode = stats.norm.logpdf(targets - solution.coefficients @ design, scale=noise).sum()
    assert at_mode - solution.occam == pytest.approx(-optimize.minimize_scalar(surprise, bounds=(0, 1)).fun)


def test_the_noise_model_finds_how_the_errors_grow():
    rng = np.random.default_rng(0)
    design = np.vstack([np.ones(5000), rng.normal(size=5000)])
    residuals = np.exp(0.7 * design[1]) * rng.laplace(size=5000)
    assert fit_noise(design, residuals, np.ones(5000))[1] == pytest.approx(0.7, abs=0.05)


def test_the_gate_learns_which_model_to_trust_where():
    rng = np.random.default_rng(0)
    targets = rng.uniform(-3, 3, 3000)
    values = targets + np.where([targets > 0, targets < 0], 0.6, 0.05) * rng.normal(size=(2, 3000))
    simplex, *_, gated = outputs(REGRESSION, values[:, :1500], targets[:1500], values[:, 1500:])
    assert rmse(gated, targets[1500:]) < 0.6 * rmse(simplex, targets[1500:])


def test_each_family_is_best_at_its_own_metric_on_skewed_targets():
    rng = np.random.default_rng(0)
    mean = np.exp(3 + rng.normal(size=4000) / 2)
    targets = mean * rng.lognormal(-0.5, 1, 4000)
    values = mean * rng.lognormal(0, 0.1, (3, 4000))
    gated = np.array(
        [outputs(each, values[:, :2000], targets[:2000], values[:, 2000:])[-1] for each in FAMILIES.values()]
    )
    truth, median = targets[2000:], mean[2000:] * np.exp(-0.5)
    assert rmse(gated, truth).argmin() == 0
    assert np.abs(gated[1] - truth).mean() < 1.01 * np.abs(median - truth).mean()
    assert rmse(np.log1p(gated[2]), np.log1p(truth)) < 1.01 * rmse(np.log1p(median), np.log1p(truth))


def test_rmsle_outputs_are_never_negative():
    values, targets = noisy_views()
    assert outputs(LOGARITHMIC, values - 10, np.maximum(targets - 10, 0), values - 20).min() == 0


@pytest.mark.parametrize("family", [REGRESSION, ABSOLUTE])
@pytest.mark.parametrize(("scale", "shift"), [(1e9, 0), (1e-9, 0), (1, 1e9), (1e-30, 0)])
def test_the_units_of_the_target_change_nothing(family, scale, shift):
    values, targets = noisy_views()
    moved = outputs(family, values * scale + shift, targets * scale + shift)
    assert (moved - shift) / scale == pytest.approx(outputs(family, values, targets), abs=1e-4)


def test_the_order_of_the_models_changes_nothing():
    values, targets = noisy_views()
    assert outputs(REGRESSION, values[::-1], targets) == pytest.approx(outputs(REGRESSION, values, targets))


def test_a_row_does_not_depend_on_its_batch():
    values, targets = noisy_views()
    alone = outputs(REGRESSION, values, targets, values[:, 7:8])
    assert alone == pytest.approx(outputs(REGRESSION, values, targets)[:, 7:8])


def test_rows_far_outside_the_fitted_range_stay_near_the_models():
    values, targets = noisy_views()
    far = values + 1000
    assert np.abs(outputs(REGRESSION, values, 2 * targets - 10, far) - far.mean(axis=0)).max() < 5


def test_one_models_freak_value_does_bounded_harm():
    values, targets = noisy_views()
    freak = values[:, :4] + 1e12 * np.eye(4)
    assert np.abs(outputs(REGRESSION, values, targets, freak) - targets[:4]).max() < 3 * np.ptp(targets)


HARD_CASES = {
    "one model": lambda values, targets: (values[:1], targets),
    "copies": lambda values, targets: (values[[0, 0, 0]], targets),
    "a constant model": lambda values, targets: (np.vstack([values, np.full_like(targets, 10)]), targets),
    "only constants": lambda values, targets: (np.full_like(values, 10), targets),
    "a constant target": lambda values, targets: (values, np.full_like(targets, 10)),
    "all zeros": lambda values, targets: (0 * values, 0 * targets),
    "a perfect model": lambda values, targets: (np.vstack([values, targets]), targets),
    "a wild model": lambda values, targets: (np.vstack([values, 1e6 * values[0] ** 2]), targets),
    "two rows": lambda values, targets: (values[:, :2], targets[:2]),
    "more models than rows": lambda *_: noisy_views(n=15, models=60),
}


@pytest.mark.parametrize("case", HARD_CASES)
@pytest.mark.parametrize("metric", FAMILIES)
def test_hard_cases_are_about_as_good_as_the_best_model(metric, case):
    values, targets = HARD_CASES[case](*noisy_views(n=100))
    losses = rmse(outputs(FAMILIES[metric], values, targets), targets)
    assert losses.max() <= 1.1 * rmse(values, targets).min() + 0.2


def later_prediction(values, labels, later, time_ordered):
    models = {f"m{k}": own for k, own in enumerate(values)}
    blend = corestack_cli.ensemble(models, labels, time_ordered=time_ordered, keep=list(models), trust="*")
    return blend.predict({name: np.array([own]) for name, own in zip(models, later, strict=True)})[0]


def test_in_time_order_a_model_strays_no_further_than_any_has():
    rng = np.random.default_rng(0)
    labels = 10 * rng.normal(size=300)
    values = labels + rng.normal(size=(3, 300))
    assert later_prediction(values, labels, [60.0, 0.0, 0.0], time_ordered=False) > 10
    assert later_prediction(values, labels, [60.0, 0.0, 0.0], time_ordered=True) < 3


def test_in_time_order_a_model_whose_strays_were_right_may_stray_further():
    rng = np.random.default_rng(0)
    usual, events = 10 * rng.normal(size=300), 15.0 * (np.arange(300) % 10 == 0)
    values = np.array([usual + events, usual, usual]) + rng.normal(size=(3, 300))
    assert later_prediction(values, usual + events, [45.0, 0.0, 0.0], time_ordered=True) > 35
