"""The one look at every block that `oof` takes: each model's loss, and what is odd about it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints
from corestack_cli.core.pool import UNLABELLED, Block, Pool
from corestack_cli.methods.metrics.rows import cell_log_loss, log_loss, squared_error
from corestack_cli.methods.numerics.probabilities import are_hard

_GLANCE_ROWS = 16


@dataclass(frozen=True)
class BlockSurvey:
    """What one block showed of each of the K models."""

    weight: float
    losses: Floats
    """`(K,)` weighted sums of the rows' losses."""
    first_row: Floats
    """`(K,)` a digest of the block's first row."""
    constant: Bools
    hard: Bools
    copy_of: Ints
    """`(K,)` the first model with the very same predictions, which may be the model itself."""


@dataclass(frozen=True)
class Findings:
    metric: str
    scores: Mapping[str, float]
    """By model. Empty for a pool without labels."""
    remarks: Mapping[str, str]
    """By model: that it is constant, a copy, or hard labels."""
    warnings: tuple[str, ...]


class Surveyor(Protocol):
    """Picklable, so that workers can survey."""

    def survey(self, block: Block, weights: Floats | None) -> BlockSurvey:
        """`weights` has one value for each item of the pool."""
        ...

    def findings(self, pool: Pool, surveys: Sequence[BlockSurvey]) -> Findings: ...


@dataclass(frozen=True)
class RowSurveyor:
    """Surveys a task whose loss is a mean over rows."""

    metric: str
    row_losses: Callable[[Floats, Array], Floats]
    """From one model's `(n, C)` predictions and the labels to `(n,)` losses."""
    probabilities: bool = True
    """If not, the score is the root of the mean loss."""

    def survey(self, block: Block, weights: Floats | None) -> BlockSurvey:
        models = block.predictions
        row_weights = np.ones(models.shape[1]) if weights is None else weights[block.items].astype(np.float64)
        losses = np.zeros(len(models))
        if block.labels is not None:
            if self.probabilities and block.labels.ndim == 1:
                row_weights = row_weights * (block.labels != UNLABELLED)
            for index, model in enumerate(models):
                losses[index] = (self.row_losses(model, block.labels) * row_weights).sum()
        return BlockSurvey(
            weight=float(row_weights.sum()),
            losses=losses,
            first_row=(models[:, 0] * np.sqrt(np.arange(1.0, models.shape[2] + 1))).sum(axis=1),
            constant=np.array([_holds(_is_constant, model) for model in models]),
            hard=np.array([self.probabilities and _holds(are_hard, model) for model in models]),
            copy_of=_first_copies(models),
        )

    def findings(self, pool: Pool, surveys: Sequence[BlockSurvey]) -> Findings:
        remarks = _remarks(pool, surveys)
        warnings = []
        if all(survey.hard.all() for survey in surveys):
            warnings.append(
                "Every model holds hard labels only, so the blend can do no more than weigh votes. "
                "Save probabilities (predict_proba) for a better one."
            )
        weight = sum(survey.weight for survey in surveys)
        if pool.labels is None or weight == 0:
            return Findings(self.metric, {}, remarks, tuple(warnings))
        means = np.sum([survey.losses for survey in surveys], axis=0) / weight
        scores = means if self.probabilities else np.sqrt(means)
        by_model = dict(zip(pool.models, scores.tolist(), strict=True))
        return Findings(self.metric, by_model, remarks, tuple(warnings))


def _holds(test: Callable[[Floats], bool], model: Floats) -> bool:
    return test(model[:_GLANCE_ROWS]) and test(model)


def _is_constant(rows: Floats) -> bool:
    return bool((rows == rows[0]).all())


def _first_copies(models: Floats) -> Ints:
    copy_of = np.arange(len(models))
    by_glance: dict[bytes, list[int]] = {}
    for index, model in enumerate(models):
        alike = by_glance.setdefault(model[:_GLANCE_ROWS].tobytes(), [])
        copy_of[index] = next((other for other in alike if np.array_equal(models[other], model)), index)
        if copy_of[index] == index:
            alike.append(index)
    return copy_of


def _remarks(pool: Pool, surveys: Sequence[BlockSurvey]) -> dict[str, str]:
    remarks = {}
    originals: dict[tuple[int, ...], str] = {}
    for index, name in enumerate(pool.models):
        original = originals.setdefault(tuple(int(survey.copy_of[index]) for survey in surveys), name)
        first = surveys[0].first_row[index]
        if original != name:
            remarks[name] = f"a copy of {original}"
        elif pool.n_rows > 1 and all(s.constant[index] and s.first_row[index] == first for s in surveys):
            remarks[name] = "constant"
        elif all(survey.hard[index] for survey in surveys):
            remarks[name] = "hard labels"
    return remarks


CLASS_SURVEYOR = RowSurveyor("log_loss", log_loss)
MULTILABEL_SURVEYOR = RowSurveyor("log_loss", cell_log_loss)
REGRESSION_SURVEYOR = RowSurveyor("rmse", squared_error, probabilities=False)
