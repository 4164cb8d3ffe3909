from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as oracle

from corestack_cli.methods.blending.losses import loss_of, loss_of_decisions
from corestack_cli.methods.blending.steering import steer
from corestack_cli.methods.table import Sample
from tests.methods.samples import table_of


def sample_of(values, labels, class_ids=None, n_classes=None, groups=None):
    table = table_of(values[None], n_classes, class_ids)
    return Sample(table, labels, np.ones(len(labels)), np.arange(len(labels)) if groups is None else groups)


def two_columns(logits):
    return np.stack([1 / (1 + np.exp(logits)), 1 / (1 + np.exp(-logits))], axis=-1)


def test_losses_are_zero_for_perfect_predictions():
    labels = np.arange(30) % 3
    p = np.eye(3)[labels]
    names = ["log_loss", "brier", "accuracy", "balanced_accuracy", "f1", "mcc", "quadratic_kappa"]
    for name in [*names, "roc_auc", "average_precision"]:
        assert loss_of(name, p, sample_of(p, labels)) == pytest.approx(0, abs=1e-12), name


def test_a_shortlist_is_scored_by_class_and_not_by_position():
    rng = np.random.default_rng(0)
    p = rng.dirichlet(np.ones(4), 200)
    labels = (np.log(p) + rng.gumbel(size=p.shape)).argmax(axis=1)
    order = np.argsort(-p, axis=1)
    listed, ids = np.c_[np.take_along_axis(p, order, axis=1), np.zeros(200)], np.c_[order, np.full(200, 4)]
    short = sample_of(listed, (ids == labels[:, None]).argmax(axis=1), ids, n_classes=4)
    assert 1 - loss_of("roc_auc", listed, short) == pytest.approx(
        oracle.roc_auc_score(labels, p, multi_class="ovr")
    )
    for name in ("f1", "mcc", "quadratic_kappa", "balanced_accuracy"):
        assert loss_of(name, listed, short) == pytest.approx(loss_of(name, p, sample_of(p, labels)))


def test_a_true_class_left_off_the_shortlist_still_counts_against_that_class():
    rng = np.random.default_rng(0)
    p = rng.dirichlet(np.ones(8), 300)
    labels = (np.log(p) + rng.gumbel(size=p.shape)).argmax(axis=1)
    top = np.argsort(-p, axis=1)[:, :3]
    listed = np.take_along_axis(p, top, axis=1)
    values, ids = np.c_[listed, 1 - listed.sum(axis=1)], np.c_[top, np.full(300, 8)]
    positions = np.c_[top == labels[:, None], np.ones(300)].argmax(axis=1)
    short = replace(sample_of(values, positions, ids, n_classes=8), classes=labels)
    truncated = np.where(p >= listed[:, -1:], p, 0)
    assert 1 - loss_of("roc_auc", values, short) == pytest.approx(
        oracle.roc_auc_score(np.eye(8)[labels], truncated)
    )
    assert 1 - loss_of("accuracy", values, short) == pytest.approx(np.mean(top[:, 0] == labels))
    assert 1 - loss_of_decisions("f1", np.zeros(300, int), short) == pytest.approx(
        oracle.f1_score(labels, top[:, 0], average="macro")
    )


def test_cells_are_ranked_label_by_label():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(100, 3)) + np.array([0, -2, -30])
    labels = (logits + rng.logistic(size=logits.shape) > 0).astype(int)
    cells = two_columns(logits.ravel())
    sample = sample_of(cells, labels.ravel(), np.tile(np.arange(6).reshape(3, 2), (100, 1)), n_classes=6)
    expected = oracle.average_precision_score(labels[:, :2], logits[:, :2])
    assert 1 - loss_of("average_precision", cells, sample) == pytest.approx(expected)


def test_an_undefined_metric_is_the_worst_loss_and_steers_nothing():
    learners = two_columns(np.random.default_rng(0).normal(size=(2, 20)))
    sample = sample_of(learners[0], np.zeros(20, int))
    assert loss_of("roc_auc", learners[0], sample) == 1
    assert steer(np.array([0.7, 0.3]), learners, sample, "roc_auc", 0).tolist() == [0.7, 0.3]


@pytest.mark.parametrize("name", ["roc_auc", "average_precision", "accuracy", "brier"])
def test_weight_moves_to_a_learner_that_is_clearly_better(name):
    rng = np.random.default_rng(0)
    signal = 2 * rng.normal(size=1000)
    labels = (signal + rng.logistic(size=1000) > 0).astype(int)
    learners = two_columns(np.array([signal + 3 * rng.normal(size=1000), signal]))
    weights = steer(np.array([0.9, 0.1]), learners, sample_of(learners[0], labels), name, 0)
    assert weights[1] > 0.6
    assert weights.sum() == pytest.approx(1)


def test_chance_differences_between_equal_learners_seldom_move_the_weights():
    moved = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        signal = rng.normal(size=150)
        labels = (signal + rng.logistic(size=150) > 0).astype(int)
        learners = two_columns(signal + 0.3 * rng.normal(size=(2, 150)))
        moved += steer(np.full(2, 0.5), learners, sample_of(learners[0], labels), "roc_auc", 0)[0] != 0.5
    assert moved <= 4


def test_copies_of_a_row_in_one_group_are_no_more_evidence():
    rng = np.random.default_rng(3)
    learners, labels = rng.normal(size=(2, 12, 1)), rng.normal(size=12)
    rows, start = np.repeat(np.arange(12), 200), np.full(2, 0.5)
    copied = learners[:, rows]
    assert steer(start, copied, sample_of(copied[0], labels[rows]), "mae", 0)[0] != 0.5
    assert steer(start, copied, sample_of(copied[0], labels[rows], groups=rows), "mae", 0)[0] == 0.5
