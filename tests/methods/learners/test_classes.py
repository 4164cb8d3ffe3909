from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from corestack_cli.methods.forward.class_wise import Terms
from corestack_cli.methods.learners.classes import CLASSES, RANKED
from corestack_cli.methods.learners.classes.per_class import _Design
from corestack_cli.methods.shortlist import positions, shortlist
from tests.methods.samples import halves, log_loss, sample_of, simulated, table_of


def held_out_losses(sample):
    train, test = halves(sample)
    outputs = CLASSES.fit(train, 0).predict(test.table)
    return {name: log_loss(values, test.labels) for name, values in outputs.items()}


def draw_labels(logits, rng):
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def excess_losses(views, logits, rng):
    """Each learner's held-out loss over that of the true probabilities."""
    labels = draw_labels(logits, rng)
    half = len(labels) // 2
    ideal = log_loss(softmax(logits[half:], axis=1), labels[half:])
    losses = held_out_losses(sample_of(softmax(views, axis=2), labels))
    return {name: loss / ideal - 1 for name, loss in losses.items()}


@pytest.mark.parametrize("classes", [2, 6])
def test_independent_evidence_is_multiplied_and_a_rare_prior_counted_once(classes):
    """Each model has its own evidence. One counts the prior, one ignores it, one is overconfident."""
    rng = np.random.default_rng(0)
    evidence, prior = rng.normal(size=(3, 8000, classes)), np.linspace(0, -5, classes)
    views = [evidence[0] + prior, evidence[1], 2.5 * (evidence[2] + prior / 2)]
    excess = excess_losses(views, evidence.sum(axis=0) + prior, rng)
    assert max(excess["log_linear"], excess["corrected"], excess["class_wise"]) < 0.02


def test_the_class_wise_learner_finds_which_model_knows_which_class():
    rng = np.random.default_rng(1)
    logits, noise = 1.5 * rng.normal(size=(2, 6000, 4))
    knows = np.array([True, True, False, False])
    excess = excess_losses([np.where(knows, logits, noise), np.where(knows, noise, logits)], logits, rng)
    assert excess["class_wise"] < excess["corrected"] / 2


def test_each_label_of_a_multilabel_table_gets_its_own_bias():
    rng = np.random.default_rng(2)
    label = np.arange(8000) % 4
    seen = np.column_stack([np.zeros(8000), rng.normal(size=8000)])
    logits = seen + np.outer(np.array([-3, 1, -1, 0])[label], [0, 1])
    sample = sample_of(softmax(seen, axis=1)[None], draw_labels(logits, rng))
    sample = replace(sample, table=table_of(sample.table.predictions, 8, 2 * label[:, None] + [0, 1]))
    ideal = log_loss(softmax(logits[4000:], axis=1), sample.labels[4000:])
    assert held_out_losses(sample)["class_wise"] < 1.01 * ideal


def test_a_row_of_weight_two_counts_as_two_rows():
    sample = simulated(rows=400)
    weights = np.where(sample.labels == 0, 2.0, 1.0)
    repeated = sample.take(np.repeat(np.arange(400), weights.astype(int)))
    weighted, plain = (
        CLASSES.fit(rows, 0).predict(sample.table) for rows in (replace(sample, weights=weights), repeated)
    )
    for name in plain:
        assert weighted[name] == pytest.approx(plain[name], abs=0.01)


@pytest.mark.parametrize("classes", [2, 5, 40])
def test_a_stored_fit_gives_a_row_the_same_result_in_any_batch(classes):
    sample = simulated(rows=300, classes=classes)
    table = shortlist(sample.table, 10)
    fitted = RANKED.fit(replace(sample, table=table, labels=positions(table, sample.labels)), 0)
    together, alone = (
        fitted.predict(table),
        RANKED.unpack(RANKED.pack(fitted)).predict(table.take(slice(7, 8))),
    )
    assert ("rank_average" in together) == (classes == 2)
    for name, values in together.items():
        assert alone[name][0] == pytest.approx(values[7], abs=1e-5)


def test_the_rank_average_ignores_how_each_model_scales_its_scores():
    sample = simulated(rows=2000, classes=2)
    positive = sample.table.predictions[..., 1] ** np.array([[1], [6], [0.2], [3]])
    warped = sample_of(np.stack([1 - positive, positive], axis=2), sample.labels)
    plain, bent = (RANKED.fit(rows, 0).predict(rows.table)["rank_average"][:, 1] for rows in (sample, warped))
    assert bent == pytest.approx(plain, abs=0.005)
    assert roc_auc_score(sample.labels, bent) > max(roc_auc_score(sample.labels, model) for model in positive)


@pytest.mark.parametrize("whole_rows", [True, False])
def test_the_per_class_products_match_a_dense_design(whole_rows):
    rng = np.random.default_rng(3)
    n_classes = 3 if whole_rows else 5
    class_ids = np.repeat(np.arange(3)[:, None], 50, axis=1) if whole_rows else rng.integers(5, size=(3, 50))
    terms = Terms(rng.normal(size=(2, 3, 50)), rng.normal(size=(50, 4 * whole_rows)), class_ids)
    values = np.concatenate([np.moveaxis(terms.own, 0, -1), np.stack([terms.whole] * 3)], axis=2)
    dense = np.eye(n_classes)[class_ids][..., None] * values[:, :, None]
    coefficients, slopes = rng.normal(size=dense.shape[2:]), rng.uniform(0.1, 1, (3, 50))
    design, logits = _Design.of(terms, n_classes), np.einsum("mncd,cd->mn", dense, coefficients)
    assert terms.logits(coefficients) == pytest.approx(logits)
    assert design.forward(coefficients) == pytest.approx(logits, abs=1e-5)
    assert design.backward(slopes) == pytest.approx(np.einsum("mncd,mn->cd", dense, slopes))
    assert design.curvatures(slopes) == pytest.approx(
        np.einsum("mncd,mnce,mn->cde", dense, dense, slopes), rel=1e-5
    )
