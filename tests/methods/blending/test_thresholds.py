import numpy as np
import pytest
from sklearn import metrics as oracle

from corestack_cli.core.records import pack, unpack
from corestack_cli.methods.blending.thresholds import fit_thresholds
from corestack_cli.methods.forward.thresholds import Thresholds
from corestack_cli.methods.table import Sample
from tests.methods.samples import table_of

ORACLES = {
    "f1": lambda y, chosen: oracle.f1_score(y, chosen, average="binary" if y.max() == 1 else "macro"),
    "balanced_accuracy": oracle.balanced_accuracy_score,
    "miou": lambda y, chosen: oracle.jaccard_score(y, chosen, average="macro"),
    "mcc": oracle.matthews_corrcoef,
    "quadratic_kappa": lambda y, chosen: oracle.cohen_kappa_score(y, chosen, weights="quadratic"),
}


def calibrated(n, edges, seed):
    """Ordered, imbalanced classes cut from a noisy latent value, with their true probabilities."""
    rng = np.random.default_rng(seed)
    latent = 1.3 * rng.normal(size=n)
    labels = np.searchsorted(edges, latent + rng.logistic(size=n))
    below = 1 / (1 + np.exp(latent[:, None] - edges))
    return np.diff(below, prepend=0, append=1), labels


def sample_of(probabilities, labels, weights=None, class_ids=None, n_classes=None):
    table = table_of(probabilities[None], n_classes, class_ids)
    return Sample(table, labels, np.ones(len(labels)) if weights is None else weights, np.arange(len(labels)))


@pytest.mark.parametrize("name", ORACLES)
def test_a_binary_cut_from_few_rows_is_nearly_the_best_in_hindsight(name):
    p, y = calibrated(400, [2.5], seed=0)
    fresh, truth = calibrated(20_000, [2.5], seed=1)
    thresholds = fit_thresholds(p, sample_of(p, y), name)
    chosen = thresholds.decide(fresh)
    best = max(ORACLES[name](truth, fresh[:, 1] > cut) for cut in np.arange(0.08, 0.36, 0.03))
    assert ORACLES[name](truth, chosen) > best - 0.01 > ORACLES[name](truth, fresh.argmax(axis=1))
    assert np.array_equal(chosen, fresh[:, 1] > thresholds.cut)


@pytest.mark.parametrize("name", ORACLES)
def test_rules_for_many_classes_beat_the_likeliest_class_on_fresh_rows(name):
    p, y = calibrated(400, [1.0, 2.0, 3.0], seed=0)
    fresh, truth = calibrated(20_000, [1.0, 2.0, 3.0], seed=1)
    chosen = unpack(pack(fit_thresholds(p, sample_of(p, y), name)), Thresholds).decide(fresh)
    assert ORACLES[name](truth, chosen) > ORACLES[name](truth, fresh.argmax(axis=1)) + 0.01


def test_accuracy_keeps_the_likeliest_class():
    p, y = calibrated(100, [0.0, 2.0], seed=0)
    assert np.array_equal(fit_thresholds(p, sample_of(p, y), "accuracy").decide(p), p.argmax(axis=1))


@pytest.mark.parametrize("name", ORACLES)
def test_a_weight_of_two_is_a_repeated_row(name):
    p, y = calibrated(100, [1.0, 2.0], seed=0)
    repeats = 1 + (y == 2)
    weighted = fit_thresholds(p, sample_of(p, y, repeats.astype(float)), name)
    rows = np.repeat(np.arange(100), repeats)
    repeated = fit_thresholds(p[rows], sample_of(p[rows], y[rows]), name)
    assert (*weighted.scale, *weighted.offset) == pytest.approx((*repeated.scale, *repeated.offset))


@pytest.mark.parametrize("name", ORACLES)
def test_a_shortlist_of_every_class_gives_the_rule_of_whole_rows(name):
    p, y = calibrated(200, [1.0, 2.0], seed=0)
    order = np.argsort(-p, axis=1)
    listed, ids = np.c_[np.take_along_axis(p, order, axis=1), np.zeros(200)], np.c_[order, np.full(200, 3)]
    short = sample_of(listed, (ids == y[:, None]).argmax(axis=1), class_ids=ids, n_classes=3)
    expected = fit_thresholds(p, sample_of(p, y), name).decide(p)
    assert np.array_equal(fit_thresholds(listed, short, name).decide(p), expected)


@pytest.mark.parametrize("name", ORACLES)
@pytest.mark.parametrize("row", [[1.0, 0.0], [1.0, 0.0, 0.0], [0.999, 0.001]])
def test_a_class_that_is_neither_seen_nor_expected_is_not_chosen(name, row):
    p = np.tile(row, (20, 1))
    assert not fit_thresholds(p, sample_of(p, np.zeros(20, int)), name).decide(p).any()
