"""Synchronisation: the signs q that best satisfy a graph of noisy relative signs, max Σ w_ab q_a q_b."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from corestack_cli.core.arrays import Floats, Ints

_MOST_POWER_STEPS = 200
_SETTLED = 1e-3
_MOST_SWEEPS = 8
_WORTHWHILE = 2e-4

Adjacency: TypeAlias = "csr_array[np.float64]"


@dataclass(frozen=True)
class Edges:
    """Claims that the sources `first[i]` and `second[i]` have the same sign (weight > 0) or not (< 0)."""

    sources: int
    first: Ints
    second: Ints
    weights: Floats

    def adjacency(self) -> Adjacency:
        """Symmetric, with repeated edges added up. Loops and edges that cancel are left out."""
        weights = np.where(self.first == self.second, 0.0, self.weights)
        ends = self.first.astype(np.int32), self.second.astype(np.int32)
        half = coo_array((weights, ends), shape=(self.sources, self.sources)).tocsr()
        summed = csr_array(half + half.T)
        summed.data[np.abs(summed.data) < 1e-12 * np.abs(weights).max(initial=0)] = 0
        summed.eliminate_zeros()
        return summed


@dataclass(frozen=True)
class Synchronised:
    signs: Ints
    """Without an anchor, most of a component is +1; in a tie, its first source is."""
    components: Ints
    """Each source's connected component."""
    adjacency: Adjacency
    contested: tuple[int, ...] = ()
    """The anchors that the edges and the other anchors would have had the other way up."""


def synchronise(edges: Edges, anchors: Mapping[int, int] | None = None, seed: int = 0) -> Synchronised:
    """The signs of the leading eigenvector, improved by flipping single sources and whole clusters."""
    rng = np.random.default_rng(seed)
    adjacency = edges.adjacency()
    components = _components(adjacency)
    signs = _improved(adjacency, _spectral_signs(adjacency, components, rng), rng)
    signs = _orient(signs, components, votes=signs)
    if not anchors:
        return Synchronised(signs.astype(np.int8), components, adjacency)

    known = np.zeros(edges.sources)
    known[list(anchors)] = list(anchors.values())
    signs = _orient(signs, components, votes=signs * known + signs / (2 * edges.sources))
    contested = np.flatnonzero(signs * known < 0)
    if len(contested):
        signs = _keeping_anchors(adjacency, signs, known, components, rng)
    return Synchronised(signs.astype(np.int8), components, adjacency, tuple(contested.tolist()))


def _components(links: Adjacency, symmetric: bool = True) -> Ints:
    # A symmetric graph's strong components are its components, and finding them needs no transpose.
    return connected_components(links, connection="strong" if symmetric else "weak")[1]


def _orient(signs: Floats, components: Ints, votes: Floats) -> Floats:
    """Turn each component so that its votes are positive, or in a tie so that its first source is."""
    totals = np.bincount(components, votes)
    firsts = np.unique(components, return_index=True)[1]
    turns = np.where(totals == 0, signs[firsts], np.sign(totals))
    oriented: Floats = signs * turns[components]
    return oriented


def _spectral_signs(adjacency: Adjacency, components: Ints, rng: np.random.Generator) -> Floats:
    """Power iteration on every component at once.

    Rows are divided by their degree plus the mean degree, or the eigenvector would gather on a hub.
    """
    degrees: Floats = abs(adjacency).sum(axis=1)
    scales = 1 / (degrees + (degrees.mean() or 1))
    scaled = adjacency.data * np.repeat(scales, np.diff(adjacency.indptr))
    walk = csr_array((scaled.astype(np.float32), adjacency.indices, adjacency.indptr), shape=adjacency.shape)
    # A shift keeps the most negative eigenvalue from tying with the leading one, as in a bipartite graph.
    shift = np.float32(0.1)
    vector = rng.standard_normal(len(degrees), dtype=np.float32)
    for _ in range(_MOST_POWER_STEPS // 5):
        before = vector < 0
        for _ in range(5):
            vector = walk @ vector + shift * vector
        vector /= np.sqrt(np.bincount(components, vector**2) + 1e-30).astype(np.float32)[components]
        if np.mean(before != (vector < 0)) < _SETTLED:
            break
    return np.where(vector < 0, -1.0, 1.0)


def _improved(adjacency: Adjacency, signs: Floats, rng: np.random.Generator) -> Floats:
    """Sweep until it stops paying. No sweep lowers the objective."""
    total = np.abs(adjacency.data).sum()
    signs = _flip_sources(adjacency, signs, rng)
    score = signs @ (adjacency @ signs)
    for _ in range(_MOST_SWEEPS):
        if score >= total * (1 - 1e-12):
            break
        signs = _flip_clusters(adjacency, signs, rng)
        before, score = score, signs @ (adjacency @ signs)
        if score - before <= _WORTHWHILE * total:
            break
    return signs


def _flip_sources(adjacency: Adjacency, signs: Floats, rng: np.random.Generator) -> Floats:
    """Flip sources that their neighbours outvote until none is left, never two neighbours at once."""
    signs = signs.copy()
    votes = adjacency @ signs
    tolerance = 1e-9 * np.abs(adjacency.data).max(initial=0)
    while len(outvoted := np.flatnonzero(signs * votes < -tolerance)):
        rows = adjacency[outvoted]
        priority = np.zeros(len(signs), dtype=np.int64)
        priority[outvoted] = 1 + np.lexsort((rng.random(len(outvoted)), np.abs(votes[outvoted]))).argsort()
        leads = priority[outvoted] > np.maximum.reduceat(priority[rows.indices], rows.indptr[:-1])
        signs[outvoted[leads]] *= -1
        votes += rows.T @ (2 * leads * signs[outvoted])
    return signs


def _flip_clusters(adjacency: Adjacency, signs: Floats, rng: np.random.Generator) -> Floats:
    """Merge each source with its firmest ally, solve that smaller graph in the same way, and come back.

    On chains and grids the eigenvector converges too slowly, and leaves whole regions upside down that no
    single flip can turn. This turns them, and is exact whenever the edges are consistent.
    """
    sources = len(signs)
    first = np.repeat(np.arange(sources, dtype=np.int32), np.diff(adjacency.indptr))
    second = adjacency.indices
    satisfied = adjacency.data * signs[first] * signs[second]
    if not (satisfied < 0).any():
        return signs
    firmness = satisfied * (1 + 1e-6 * rng.random(len(satisfied)))
    firmest = np.zeros(sources)
    np.maximum.at(firmest, first, firmness)
    allied = firmness == firmest[first]
    allies = coo_array((firmness[allied], (first[allied], second[allied])), shape=adjacency.shape)
    clusters = _components(allies.tocsr(), symmetric=False)
    count = int(clusters.max()) + 1
    if count == sources:
        return signs
    once = first < second
    coarse = Edges(count, clusters[first[once]], clusters[second[once]], satisfied[once]).adjacency()
    del first, satisfied, firmness, allied, once
    turns = _flip_clusters(coarse, _flip_sources(coarse, np.ones(count), rng), rng)
    return _flip_sources(adjacency, signs * turns[clusters], rng)


def _keeping_anchors(
    adjacency: Adjacency, signs: Floats, known: Floats, components: Ints, rng: np.random.Generator
) -> Floats:
    """The best signs that keep every anchor: the anchors are merged into one source, which is held at +1."""
    anchored = known != 0
    ground = int(np.flatnonzero(anchored)[0])
    merged_into = np.where(anchored, ground, np.arange(len(signs)))
    relative = np.where(anchored, known, 1)
    pairs = adjacency.tocoo()
    weights = pairs.data * relative[pairs.row] * relative[pairs.col]
    merged = Edges(len(signs), merged_into[pairs.row], merged_into[pairs.col], weights).adjacency()
    solved = _improved(merged, np.where(anchored, 1, signs), rng)
    has_anchor = np.bincount(components, anchored)[components] > 0
    return np.where(has_anchor, solved[merged_into] * solved[ground] * relative, signs)
