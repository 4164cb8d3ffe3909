from itertools import product

import numpy as np
import pytest

from corestack_cli.methods.gauge.simulation import noisy_edges
from corestack_cli.methods.gauge.sync import Edges, synchronise
from corestack_cli.methods.gauge.trust import assess


def edges_of(*claims, sources=None):
    first, second, weights = map(np.array, zip(*claims, strict=True))
    return Edges(sources or max(first.max(), second.max()) + 1, first, second, weights.astype(float))


def share_right(found, signs):
    return (1 + abs(np.mean(found * signs))) / 2


def satisfied(edges, signs):
    return (edges.weights * signs[..., edges.first] * signs[..., edges.second]).sum(axis=-1)


def grid(side):
    cells = np.arange(side * side).reshape(side, side)
    return np.r_[cells[:-1].ravel(), cells[:, :-1].ravel()], np.r_[cells[1:].ravel(), cells[:, 1:].ravel()]


def test_a_noisy_random_graph_is_synchronised():
    rng = np.random.default_rng(0)
    signs = rng.choice((-1, 1), 5000)
    edges = noisy_edges(signs, 25_000, 0.1, rng)
    found = synchronise(edges)
    trust = assess(edges, found)
    assert share_right(found.signs, signs) > 0.99
    assert trust.verdict == "informative"
    assert trust.violated == pytest.approx(0.1, abs=0.01)
    wrong = np.flatnonzero(found.signs * signs * np.sign(found.signs @ signs) < 0)
    assert np.isin(wrong, trust.doubtful).mean() > 0.6
    assert len(trust.doubtful) < 150


SHAPES = {
    "chain": (np.arange(2499), np.arange(1, 2500)),
    "ring": (np.arange(2500), np.roll(np.arange(2500), 1)),
    "star": (np.zeros(2499, int), np.arange(1, 2500)),
    "grid": grid(50),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_consistent_edges_are_solved_exactly_however_slowly_the_graph_mixes(shape):
    rng = np.random.default_rng(0)
    signs, (first, second) = rng.choice((-1, 1), 2500), SHAPES[shape]
    edges = Edges(2500, first, second, signs[first] * signs[second] * rng.uniform(0.1, 2, len(first)))
    assert share_right(synchronise(edges).signs, signs) == 1


def test_a_noisy_grid_keeps_no_region_upside_down():
    rng = np.random.default_rng(0)
    signs, (first, second) = rng.choice((-1, 1), 2500), grid(50)
    errors = np.where(rng.random(len(first)) < 0.03, -1.0, 1.0)
    assert (
        share_right(
            synchronise(Edges(2500, first, second, signs[first] * signs[second] * errors)).signs, signs
        )
        > 0.97
    )


def test_small_graphs_reach_the_optimum_of_exhaustive_search():
    every = np.array(list(product((-1, 1), repeat=10)))
    reached = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        edges = noisy_edges(rng.choice((-1, 1), 10), 30, 0.15, rng)
        reached += satisfied(edges, synchronise(edges).signs) == satisfied(edges, every).max()
    assert reached >= 29


def test_repeated_edges_add_up_and_those_that_cancel_link_nothing():
    edges = edges_of((0, 1, 1), (1, 0, 1), (0, 1, -3), (1, 2, 0.3), (2, 1, -0.1), (2, 1, -0.2), (3, 3, 1))
    found = synchronise(edges)
    assert found.signs.tolist() == [1, -1, 1, 1]
    assert len(set(found.components)) == 3
    assert {2, 3} <= set(assess(edges, found).doubtful)


def test_an_anchor_turns_only_its_own_component():
    found = synchronise(edges_of((0, 1, 1), (1, 2, -1), (3, 4, 1)), {0: -1})
    assert found.signs.tolist() == [-1, -1, 1, 1, 1]
    assert not found.contested


def test_anchors_that_contradict_the_edges_are_kept_and_the_weakest_edge_gives():
    found = synchronise(edges_of((0, 1, 5), (1, 2, 1), (2, 3, 5), (4, 5, -1)), {0: 1, 3: -1})
    assert found.signs.tolist() == [1, 1, -1, -1, 1, -1]
    assert len(found.contested) == 1


@pytest.mark.parametrize(
    ("sources", "count", "wrong", "verdict"),
    [
        (30, 200, 0.5, "random"),
        (3000, 15_000, 0.5, "random"),
        (3000, 4500, 0.5, "random"),
        (3000, 4500, 0.03, "informative"),
        (30, 200, 0.15, "informative"),
        (300, 100, 0, "unverifiable"),
    ],
)
def test_the_verdict(sources, count, wrong, verdict):
    rng = np.random.default_rng(1)
    edges = noisy_edges(rng.choice((-1, 1), sources), count, wrong, rng)
    assert assess(edges, synchronise(edges)).verdict == verdict


def test_listing_random_edges_from_both_ends_does_not_make_them_informative():
    rng = np.random.default_rng(0)
    once = noisy_edges(np.ones(2000), 10_000, 0.5, rng)
    twice = Edges(
        2000, np.r_[once.first, once.second], np.r_[once.second, once.first], np.tile(once.weights, 2)
    )
    assert assess(twice, synchronise(twice)).verdict == "random"
