"""What `oof` measures in its one pass over the blocks: each model's loss, and what is odd about it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints
from corestack_cli.core.pool import UNLABELLED, Block, Pool
from corestack_cli.core.targets import Target
from corestack_cli.methods.numerics.probabilities import are_hard

_FIRST_ROWS = 16
"""Compared first, as they settle most questions."""


@dataclass(frozen=True)
class BlockScores:
    """What one block showed of each of the K models."""

    weight: float
    losses: Floats
    """`(K, T)` weighted sums of the rows' losses. T is 1 unless there are several regression targets."""
    first_row: Floats
    """`(K,)` a digest of the block's first row."""
    constant: Bools
    hard: Bools
    copy_of: Ints
    """`(K,)` the first model with the very same predictions, which may be the model itself."""


@dataclass(frozen=True)
class ModelScores:
    metric: str
    scores: Mapping[str, float]
    """By model. Empty for a pool without labels."""
    remarks: Mapping[str, str]
    """By model: that it is constant, a copy, or hard labels."""
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class ModelScorer:
    """For a task whose loss is a mean over rows."""

    metric: str
    row_losses: Callable[[Floats, Array], Floats]
    """From one model's `(n, C)` predictions and the labels to `(n,)` or `(n, T)` losses."""
    probabilities: bool = True
    """If not, the score is the mean over the targets of the root of the mean loss."""

    def score_block(self, block: Block, target: Target, weights: Floats | None) -> BlockScores:
        models = block.predictions
        row_weights = np.ones(models.shape[1]) if weights is None else weights[block.items].astype(np.float64)
        losses = np.zeros((len(models), 1 if self.probabilities else models.shape[2]))
        if block.labels is not None:
            if self.probabilities and block.labels.ndim == 1:
                row_weights = row_weights * (block.labels != UNLABELLED)
            for index, model in enumerate(models):
                losses[index] = (self.row_losses(model, block.labels).T * row_weights).sum(axis=-1)
        return BlockScores(
            weight=float(row_weights.sum()),
            losses=losses,
            first_row=(models[:, 0] * np.sqrt(np.arange(1.0, models.shape[2] + 1))).sum(axis=1),
            constant=np.array([_holds(_is_constant, model) for model in models]),
            hard=np.array([self.probabilities and _holds(are_hard, model) for model in models]),
            copy_of=first_copies(models),
        )

    def score_models(self, pool: Pool, blocks: Sequence[BlockScores]) -> ModelScores:
        remarks = _remarks(pool, blocks)
        warnings = []
        if all(block.hard.all() for block in blocks):
            warnings.append(
                "Every model holds hard labels only, so the blend can do no more than weigh votes. "
                "Save probabilities (predict_proba) for a better one."
            )
        weight = sum(block.weight for block in blocks)
        if pool.labels is None or weight == 0:
            return ModelScores(self.metric, {}, remarks, tuple(warnings))
        means = np.sum([block.losses for block in blocks], axis=0) / weight
        scores = (means if self.probabilities else np.sqrt(means)).mean(axis=1)
        by_model = dict(zip(pool.models, scores.tolist(), strict=True))
        return ModelScores(self.metric, by_model, remarks, tuple(warnings))


def _holds(test: Callable[[Floats], bool], model: Floats) -> bool:
    return test(model[:_FIRST_ROWS]) and test(model)


def _is_constant(rows: Floats) -> bool:
    return bool((rows == rows[0]).all())


def first_copies(models: Floats) -> Ints:
    copy_of = np.arange(len(models))
    by_start: dict[bytes, list[int]] = {}
    for index, model in enumerate(models):
        alike = by_start.setdefault(model[:_FIRST_ROWS].tobytes(), [])
        copy_of[index] = next(
            (other for other in alike if np.array_equal(models[other], model, equal_nan=True)), index
        )
        if copy_of[index] == index:
            alike.append(index)
    return copy_of


def copies_in(pool: Pool, blocks: Sequence[BlockScores]) -> dict[str, str]:
    """A remark for each model that is the same as an earlier one in every block."""
    originals: dict[tuple[int, ...], str] = {}
    found = (
        (name, originals.setdefault(tuple(int(block.copy_of[index]) for block in blocks), name))
        for index, name in enumerate(pool.models)
    )
    return {name: f"a copy of {original}" for name, original in found if original != name}


def _remarks(pool: Pool, blocks: Sequence[BlockScores]) -> dict[str, str]:
    remarks, copies = {}, copies_in(pool, blocks)
    for index, name in enumerate(pool.models):
        first = blocks[0].first_row[index]
        if name in copies:
            remarks[name] = copies[name]
        elif pool.n_rows > 1 and all(b.constant[index] and b.first_row[index] == first for b in blocks):
            remarks[name] = "constant"
        elif all(block.hard[index] for block in blocks):
            remarks[name] = "hard labels"
    return remarks
