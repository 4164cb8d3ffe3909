import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression

from corestack_cli.core.errors import ConvergenceWarning
from corestack_cli.methods.learners.classes.pooling import mixture_objective
from corestack_cli.methods.numerics.likelihood import Truth
from corestack_cli.methods.numerics.newton import Evaluation, Prior, minimise


def least_squares(design, targets):
    def objective(point):
        errors = design @ point - targets
        return Evaluation(errors @ errors / 2, lambda: (design.T @ errors, design.T @ design))

    return objective


def slopes(function, point, step=1e-5):
    moves = step * np.eye(len(point))
    return np.array([(function(point + move) - function(point - move)) / (2 * step) for move in moves])


def random_truth(rng, width, rows=600):
    return Truth(rng.integers(width, size=rows), rng.uniform(0.5, 2, rows))


@pytest.mark.parametrize("width", [2, 5])
def test_the_logits_derivatives_match_finite_differences(width):
    rng = np.random.default_rng(0)
    objective = random_truth(rng, width).linear(rng.normal(size=(3, width, 600)))
    point = rng.normal(size=3)
    gradient, curvature = objective(point).derivatives()
    assert gradient == pytest.approx(slopes(lambda at: objective(at).loss, point), rel=1e-5)
    assert curvature == pytest.approx(slopes(lambda at: objective(at).derivatives()[0], point), rel=1e-4)


@pytest.mark.parametrize("width", [2, 5])
def test_the_mixtures_gradient_matches_finite_differences(width):
    rng = np.random.default_rng(1)
    probabilities = softmax(3 * rng.normal(size=(3, width, 600)), axis=1)
    objective = mixture_objective(probabilities, rng.normal(size=(1, width, 600)), random_truth(rng, width))
    point = np.array([0.2, 0.7, 0.4, 1.3, -0.2])
    expected = slopes(lambda at: objective(at).loss, point)
    assert objective(point).derivatives()[0] == pytest.approx(expected, rel=1e-5)


def test_two_candidates_give_scikit_learns_logistic_regression():
    rng = np.random.default_rng(2)
    design, weights = rng.normal(size=(500, 4)), rng.uniform(0.5, 2, 500)
    labels = (design @ [1, -2, 0, 0.5] + rng.logistic(size=500) > 0).astype(int)
    features = np.stack([0 * design.T, design.T], axis=1).astype(np.float32)
    ours = minimise(Truth(labels, weights).linear(features), Prior.gaussian([4.0] * 4)).mode
    theirs = LogisticRegression(C=1 / 4, fit_intercept=False, tol=1e-9).fit(design, labels, weights)
    assert ours == pytest.approx(theirs.coef_[0], abs=2e-3)


def test_the_evidence_of_a_linear_model_is_its_marginal_likelihood():
    rng = np.random.default_rng(3)
    design, targets = rng.normal(size=(30, 4)), rng.normal(size=30)
    posterior = minimise(least_squares(design, targets), Prior.gaussian([2.0] * 4))
    marginal = multivariate_normal(cov=np.eye(30) + design @ design.T / 2).logpdf(targets)
    assert posterior.evidence.log - 15 * np.log(2 * np.pi) == pytest.approx(marginal)


def test_a_groups_precision_maximises_the_evidence_and_a_useless_group_is_switched_off():
    rng = np.random.default_rng(4)
    useful, useless = rng.normal(size=(2, 300, 40))
    targets = useful @ rng.normal(0, 0.5, 40) + rng.normal(size=300)
    objective = least_squares(np.hstack([useful, useless]), targets)
    precision = minimise(objective, Prior.gaussian([10.0] * 80), groups=np.repeat([0, 1], 40)).prior.precision

    def surprise(alpha):
        return -multivariate_normal(cov=np.eye(300) + useful @ useful.T / alpha).logpdf(targets)

    assert precision[0] == pytest.approx(minimize_scalar(surprise, bounds=(1, 20)).x, rel=0.05)
    assert precision[-1] > 30 * precision[0]


def test_a_fit_that_does_not_settle_says_so():
    def endless_slope(point):
        return Evaluation(-point[0], lambda: (-np.ones(1), np.ones((1, 1))))

    with pytest.warns(ConvergenceWarning, match="not converged"):
        minimise(endless_slope, Prior.gaussian([1e-9]))
