import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.special import softmax

from corestack_cli.methods.pruning import cka
from corestack_cli.methods.pruning.cka import cka_matrix
from corestack_cli.methods.pruning.lsh import candidate_pairs
from corestack_cli.methods.pruning.redundancy import COPY_TAU, drop_redundant, elbow, similarity_matrix

ESTIMATORS = ["exact", "block", "nystrom"]


def pool(rows=200, classes=4, noises=(0.2, 0.5, 1, 3), seed=0):
    rng = np.random.default_rng(seed)
    signal = 2 * rng.normal(size=(rows, classes))
    views = np.stack([signal + noise * rng.normal(size=signal.shape) for noise in noises])
    return views if classes == 1 else softmax(views, axis=2).astype(np.float32)


def dense_kernel(model):
    distances = pdist(model.astype(float), "sqeuclidean")
    median = np.median(distances) or np.median(distances[distances > 0])
    return np.exp(-squareform(distances) / (2 * median))


def biased_hsic(left, right):
    centring = np.eye(len(left)) - 1 / len(left)
    return np.trace(left @ centring @ right @ centring)


def unbiased_hsic(left, right):
    """Song et al. (2012), equation 5."""
    n = len(left)
    left, right = left - np.eye(n), right - np.eye(n)
    product = left @ right
    return np.trace(product) + left.sum() * right.sum() / ((n - 1) * (n - 2)) - 2 * product.sum() / (n - 2)


def dense_cka(predictions, hsic):
    kernels = [dense_kernel(model) for model in predictions]
    products = np.array([[hsic(left, right) for right in kernels] for left in kernels])
    return products / np.sqrt(np.outer(np.diag(products), np.diag(products)))


@pytest.mark.parametrize("classes", [1, 2, 7])
def test_exact_is_equation_2_whatever_the_strips(classes, monkeypatch):
    monkeypatch.setattr(cka, "_WORKING_VALUES", 20_000)
    predictions = pool(classes=classes)
    assert cka_matrix(predictions, "exact") == pytest.approx(dense_cka(predictions, biased_hsic), abs=1e-6)


@pytest.mark.parametrize("classes", [1, 2, 7])
def test_one_block_is_unbiased_hsic(classes):
    predictions = pool(classes=classes)
    assert cka_matrix(predictions, "block") == pytest.approx(dense_cka(predictions, unbiased_hsic), abs=1e-5)


def test_a_hard_classifier_takes_its_bandwidth_from_the_rows_that_differ():
    predictions = pool(classes=6)
    votes = (predictions * [50, 1, 1, 1, 1, 1]).argmax(axis=2)
    predictions[:2] = 0.01 + 0.94 * np.eye(6)[votes[:2] * (np.arange(200) % 2)]
    assert np.median(pdist(predictions[0])) == 0
    assert cka_matrix(predictions, "exact") == pytest.approx(dense_cka(predictions, biased_hsic), abs=1e-6)


@pytest.mark.parametrize("estimator", ["block", "nystrom"])
def test_estimators_are_near_exact_on_rows_sorted_by_class(estimator, monkeypatch):
    monkeypatch.setattr(cka, "_WORKING_VALUES", 100_000)
    predictions = pool(rows=1200)
    predictions = predictions[:, predictions[0].argmax(axis=1).argsort()]
    assert cka_matrix(predictions, estimator) == pytest.approx(cka_matrix(predictions, "exact"), abs=0.015)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(("origin", "unit"), [(1e9, 1), (0, 1e-9), (0, 1e9)])
def test_the_units_of_a_regression_do_not_matter(estimator, origin, unit):
    predictions = pool(classes=1)
    expected = cka_matrix(predictions, estimator)
    assert cka_matrix(origin + unit * predictions, estimator) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("rows", [2, 7, 600])
@pytest.mark.parametrize(
    ("similarity", "estimator"), [*(("cka", e) for e in ESTIMATORS), ("pearson", "block")]
)
def test_copies_go_and_one_constant_model_stays(similarity, estimator, rows):
    first = pool(rows, classes=5)[0]
    predictions = np.stack([first, first, np.full_like(first, 0.2), np.full_like(first, 0.2)])
    matrix = similarity_matrix(predictions, similarity, estimator)
    assert matrix == pytest.approx(np.kron(np.eye(2), np.ones((2, 2))), abs=1e-5)
    assert {model: keeper for model, (keeper, _) in drop_redundant(matrix, range(4), COPY_TAU).items()} == {
        1: 0,
        3: 2,
    }


def test_pearson_is_numpys():
    predictions = pool()
    expected = np.corrcoef(predictions.reshape(4, -1))
    assert similarity_matrix(predictions, "pearson") == pytest.approx(expected)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_cka_drops_a_non_linear_copy_that_pearson_keeps(estimator):
    z = np.random.default_rng(0).normal(size=(1500, 1))
    predictions = np.stack([z, np.exp(z)])
    tau = 0.85
    assert not drop_redundant(similarity_matrix(predictions, "pearson"), [0, 1], tau)
    assert list(drop_redundant(similarity_matrix(predictions, "cka", estimator), [0, 1], tau)) == [1]


def test_only_retained_models_make_others_redundant():
    chain = np.array([[1, 0.9, 0.5], [0.9, 1, 0.95], [0.5, 0.95, 1]])
    assert drop_redundant(chain, [0, 1, 2], 0.85) == {1: (0, 0.9)}
    assert drop_redundant(chain, [1, 0, 2], 0.85) == {0: (1, 0.9), 2: (1, 0.95)}
    assert drop_redundant(chain, [0, 1, 2], 0.85, keep=[1]) == {2: (1, 0.95)}
    assert drop_redundant(chain, [0, 1, 2], 0.95) == {}


def test_the_elbow_is_in_the_largest_gap():
    assert elbow(np.array([[1, 0.9, 0.5], [0.9, 1, 0.95], [0.5, 0.95, 1]])) == pytest.approx(0.7)
    assert elbow(np.ones((1, 1))) == elbow(np.eye(2)) == elbow(np.ones((3, 3))) == COPY_TAU


@pytest.fixture(scope="module")
def families():
    """Eight unrelated families of eight models each, from near copies to distant cousins."""
    noises = np.geomspace(0.002, 1.5, 8)
    predictions = np.concatenate([pool(1000, 3, noises, seed) for seed in range(8)])
    return predictions, cka_matrix(predictions)


@pytest.mark.parametrize("tau", [0.85, COPY_TAU])
def test_hashing_finds_the_pairs_over_tau_and_skips_unrelated_ones(families, tau):
    predictions, matrix = families
    over = matrix > tau
    assert over.sum() > 100
    hashed = similarity_matrix(predictions, lsh=True, tau=tau)
    assert np.array_equal(hashed > tau, over)
    assert hashed[over] == pytest.approx(matrix[over], abs=1e-5)
    assert not candidate_pairs(predictions, tau, seed=0)[matrix < 0.05].any()


@pytest.mark.parametrize("tau", [0, 1])
@pytest.mark.parametrize("rows", [3, 600])
def test_hashing_takes_any_tau_and_constant_models(tau, rows):
    predictions = np.concatenate([pool(rows), np.full((2, rows, 4), 0.25, np.float32)])
    assert similarity_matrix(predictions, lsh=True, tau=tau)[4, 5] == 1
