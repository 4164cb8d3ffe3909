import numpy as np
import pytest

from corestack_cli.methods.sampling import class_boosts, unboosted
from corestack_cli.methods.shortlist import expand, positions, shortlist, tail_shares
from tests.methods.samples import table_of

PREDICTIONS = np.random.default_rng(0).dirichlet(np.full(30, 0.2), (3, 40))


def test_a_shortlist_names_the_likeliest_classes_and_loses_no_mass():
    table = shortlist(table_of(PREDICTIONS), 5)
    assert table.is_shortlist
    assert (table.listed == np.sort(np.argsort(-PREDICTIONS.mean(axis=0))[:, :4])).all()
    assert table.predictions.sum(axis=2) == pytest.approx(1)


def test_a_label_is_at_its_class_or_else_at_the_last_candidate():
    table, order = shortlist(table_of(PREDICTIONS), 5), np.argsort(-PREDICTIONS.mean(axis=0))
    assert (table.class_ids[np.arange(40), positions(table, order[:, 3])] == order[:, 3]).all()
    assert (positions(table, order[:, 4]) == 4).all()


def test_the_mean_of_a_shortlist_expands_to_the_mean():
    table = shortlist(table_of(PREDICTIONS), 5)
    assert expand(table.predictions.mean(axis=0), table, PREDICTIONS) == pytest.approx(
        PREDICTIONS.mean(axis=0)
    )


def test_a_model_expands_to_itself_by_its_own_tail():
    table = shortlist(table_of(PREDICTIONS), 5)
    guide = tail_shares(np.log(PREDICTIONS[1]) + 7, table.listed)[None]
    assert expand(table.predictions[1], table, guide) == pytest.approx(PREDICTIONS[1])


def test_a_sample_takes_all_of_a_rare_class_and_its_weights_restore_the_balance():
    counts = np.array([999_000.0, 1000.0])
    boosts = class_boosts(counts, 0.1)
    assert boosts == pytest.approx([1, 10])
    labels = np.repeat([0, 1], [99_900, 1000])
    weights = unboosted(np.ones(len(labels)), labels, boosts)
    assert np.average(labels, weights=weights) == pytest.approx(0.001)
    assert weights[-1] == pytest.approx(1, abs=0.1)
    assert class_boosts(np.array([7e5, 3e5]), 0.1) == pytest.approx([1, 1])
