"""Telling a model that saw the rows it predicts from one that is merely good."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.alignment.agreement import t_statistic
from corestack_cli.methods.alignment.gauges import ColumnKind
from corestack_cli.methods.numerics.probabilities import FLOOR, inverse_temperature, log_softmax, two_columns

_HONEST_RATIO = 0.66
"""On real pools the best model's loss is at least this share of the next one's."""
_LEAK_RATIO = 0.55
"""A forest that is scored on its training rows has 0.45 or less."""
_LEAK_RATIO_OF_MANY = 0.2
"""A family of models can be honestly far ahead, as can one model of two, or on one target of many."""
_STANDARD_ERRORS = 3.5
_WRONG_CLASSES = 8
_MOST_CELLS = 2**15


@dataclass(frozen=True)
class Leak:
    models: tuple[int, ...]
    best_peer: int
    """The best of the others."""
    ratio: float
    """The highest loss among `models` over that peer's."""


def fair_losses(models: Sequence[Floats], truth: Floats, scale: ColumnKind) -> Floats:
    """`(K, n)` absolute errors over the target's usual one, or log losses at each model's best temperature.

    A forest is underconfident on the rows that it was trained on, which hides its leak from the plain loss.
    """
    if scale != "values":
        return np.array([_tempered_losses(model, truth, scale) for model in models])
    errors = np.abs(np.asarray(models) - truth)
    usual = np.median(errors.mean(axis=1), axis=0)
    return np.asarray((errors / np.where(usual > 0, usual, 1)).mean(axis=2), np.float64)


def _tempered_losses(predictions: Floats, truth: Floats, scale: ColumnKind) -> Floats:
    rows = len(predictions)
    if scale == "labels":
        predictions, truth = two_columns(predictions.ravel()), two_columns(truth.ravel())
    of_truth = np.einsum("nc,nc->n", predictions, truth)[:, None]
    wrong = np.where(truth == 1, -1, predictions)
    kept = min(_WRONG_CLASSES, wrong.shape[1] - 1)
    likeliest = np.partition(wrong, -kept, axis=1)[:, -kept:]
    margins = np.log((np.hstack([of_truth, likeliest]) + FLOOR) / (of_truth + FLOOR), dtype=np.float64)
    margins = np.asfortranarray(margins)  # NumPy is slow to sum many short rows.
    some = margins[:: 1 + len(margins) // _MOST_CELLS]
    losses = -log_softmax(inverse_temperature(some, np.ones(len(some))) * margins, axis=1)[:, 0]
    return np.asarray(losses.reshape(rows, -1).mean(axis=1))


def find_leak(
    losses: Floats,
    units: Ints,
    peers: Collection[int],
    trusted: Collection[int],
    may_specialise: bool = False,
) -> Leak | None:
    """The models, up to half of the pool, that lead the rest by more than honest ones do or chance could.

    `losses` is `(K, n)`, and `units` numbers each row's group or image from 0. Only `peers` show what an
    honest model can reach.
    """
    means = losses.mean(axis=1)
    order = np.argsort(means, kind="stable").tolist()
    # Copies count once, so that they can neither hide a leak nor outvote a model.
    ranked = list({means[model]: model for model in order if model in peers}.values())
    for place, best_peer in reversed(list(enumerate(ranked[: len(ranked) // 2 + 1]))):
        ahead = [model for model in order if means[model] < means[best_peer] and model not in trusted]
        are_few = not may_specialise and len(ranked) - place >= 3 * max(place, 1) - 1
        leak_ratio = _LEAK_RATIO if are_few else _LEAK_RATIO_OF_MANY
        if not ahead or means[ahead[-1]] >= leak_ratio * means[best_peer]:
            continue
        beyond_honest = np.bincount(units, _HONEST_RATIO * losses[best_peer] - losses[ahead[-1]])
        if t_statistic(np.asarray(beyond_honest, np.float64)) > _STANDARD_ERRORS:
            return Leak(tuple(sorted(ahead)), best_peer, float(means[ahead[-1]] / means[best_peer]))
    return None
