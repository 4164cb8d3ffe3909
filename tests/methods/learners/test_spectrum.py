import numpy as np
import pytest
from scipy.linalg import hadamard

from corestack_cli.methods.learners.spectrum import LAMBDA_FLOOR, spectrum_of


def with_eigenvalues(eigenvalues, length=400):
    """Four models whose correlation matrix has exactly these eigenvalues, which sum to 4."""
    noise = np.random.default_rng(0).normal(size=(length, 4))
    orthonormal = np.linalg.qr(noise - noise.mean(axis=0)).Q
    return (orthonormal * np.sqrt(eigenvalues) @ hadamard(4)).T.reshape(4, -1, 2)


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1e9, 1e3), (0, 1e-9)])
def test_lambda_star_is_equation_6(origin, unit):
    spectrum = spectrum_of(origin + unit * with_eigenvalues([3, 0.6, 0.22, 0.18]))
    assert spectrum.eigenvalues == pytest.approx([3, 0.6, 0.22, 0.18])
    assert spectrum.edge == pytest.approx(0.2 * 1.1**2)
    assert spectrum.lambda_star == pytest.approx(3 / (3.6 / 0.4))
    assert not spectrum.floored


def test_degrees_of_freedom_are_the_trace_of_the_hat_matrix():
    predictions = with_eigenvalues([3.9, 0.06, 0.022, 0.018], length=10)
    spectrum = spectrum_of(predictions)
    x = predictions.reshape(4, -1).T / predictions.std(axis=(1, 2))
    hat = x @ np.linalg.solve(x.T @ x + spectrum.lambda_star * np.eye(4), x.T)
    assert spectrum.degrees_of_freedom == pytest.approx(np.trace(hat))


def test_a_constant_model_is_left_out():
    predictions = with_eigenvalues([3, 0.6, 0.22, 0.18])
    with_constant = np.concatenate([predictions, np.full_like(predictions[:1], 0.1)])
    assert spectrum_of(with_constant).lambda_star == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    "predictions",
    [with_eigenvalues([1, 1, 1, 1]), with_eigenvalues([4, 0, 0, 0]), np.eye(3)[None], np.ones((2, 5, 1))],
    ids=["no signal", "copies", "one model", "constant"],
)
def test_an_empty_side_gives_the_floor(predictions):
    spectrum = spectrum_of(predictions)
    assert (spectrum.lambda_star, spectrum.floored) == (LAMBDA_FLOOR, True)
