"""What a report keeps of its blend's scores, so that a later release can be held to them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import xxhash

from corestack_cli.core.arrays import Floats
from corestack_cli.core.pool import Pool, inverse_order
from corestack_cli.core.records import unpack
from corestack_cli.core.report import BLEND, ScoreBasis, Scored
from corestack_cli.methods.assessment.bootstrap import Adjustment, Bootstrap, Statistic
from corestack_cli.pipeline.stores import OpenBlend
from corestack_cli.reporting import evaluator_for
from corestack_cli.reporting.evaluator import EvaluationSet
from corestack_cli.storage.address import default_output
from corestack_cli.storage.record import digest
from corestack_cli.storage.store import is_store, open_store

FINDINGS, SCORE_RECORD = "findings", "standings"
"""Arrays of a report's store."""

KEPT_RESAMPLES = 1000


@dataclass(frozen=True)
class RecordedScores:
    """How a blend scored on one set of rows, from its own models' predictions.

    The same rows and seed give the same resamples, so `draws` can be paired with another blend's on any
    metric, without the rows or the predictions.
    """

    basis: ScoreBasis
    items: int
    scores: Mapping[str, float]
    """By metric, as are the next two. NaN where the rows leave one undefined."""
    draws: Mapping[str, Floats] = field(default_factory=dict)
    allowances: Mapping[str, Adjustment] = field(default_factory=dict)
    rows: str | None = None
    """Their `digest_of_rows`. Where only the scores are known, there is none, and no draws or units."""
    units: int | None = None
    seed: int = 0

    @classmethod
    def of(
        cls,
        evaluation: EvaluationSet,
        statistics: Mapping[str, Statistic],
        bootstrap: Bootstrap,
        adjustments: Mapping[str, Adjustment],
    ) -> Self:
        return cls(
            basis=evaluation.basis,
            items=int(evaluation.pool.counted.sum()),
            scores={metric: one.value for metric, one in statistics.items()},
            draws={metric: bootstrap.draws(one, KEPT_RESAMPLES) for metric, one in statistics.items()},
            allowances=adjustments,
            rows=digest_of_rows(evaluation.pool),
            units=bootstrap.n_units,
            seed=bootstrap.seed,
        )


@dataclass(frozen=True)
class ScoreRecord:
    out_of_fold: RecordedScores
    tests: tuple[RecordedScores, ...] = ()


@dataclass(frozen=True)
class _Findings:
    """The part of a `Report` that every format has."""

    out_of_fold: Scored
    tests: dict[str, Scored]


def score_record_of(blend: OpenBlend) -> ScoreRecord:
    """From the report beside it, if that is its own; or else the one score that the blend itself records."""
    address, own = default_output(blend.store.address, "report"), blend.sections
    store = open_store(address) if is_store(address) else None
    if not store or store.kind != "report" or digest(store.sections.blend) != digest(own.blend):
        items = min(own.fit.rows, own.oof.images or own.oof.rows)
        return ScoreRecord(RecordedScores("cross-fitted", items, {own.fit.metric: own.blend.score}))
    if SCORE_RECORD in store:
        return unpack(store.read_bytes(SCORE_RECORD), ScoreRecord)
    found = unpack(store.read_bytes(FINDINGS), _Findings)
    return ScoreRecord(_scores_alone(found.out_of_fold), tuple(map(_scores_alone, found.tests.values())))


def _scores_alone(scored: Scored) -> RecordedScores:
    scores = {metric: np.nan if score is None else score for metric, score in scored.methods[BLEND].items()}
    return RecordedScores(scored.basis, scored.items, scores)


def digest_of_rows(pool: Pool) -> str:
    """Of the labels and weights of the items that count, in the order of their ids."""
    assert pool.labels is not None
    if pool.offsets is None:
        labels = pool.labels[0 : pool.n_rows]
    else:
        labels = evaluator_for(pool.task).image_digests(pool)
    weights = np.ones(pool.n_items) if pool.weights is None else pool.weights
    order = inverse_order(pool.id_ranks)
    order = order[pool.counted[order]]
    hasher = xxhash.xxh3_128()
    for values in (labels, weights):
        # One type, whichever the files had, and one too coarse for the last digit of a number in text.
        fractions, exponents = np.frexp(values[order].astype(np.float64))
        hasher.update(fractions.astype(np.float32).tobytes() + exponents.tobytes())
    return hasher.hexdigest()
