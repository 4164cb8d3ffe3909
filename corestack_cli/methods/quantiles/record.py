"""Weighting models by their record: their loss over the median forecast's, on the rows that each forecast."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.methods.forward.quantiles import QuantileLearners, is_present, median_of_present, width_of
from corestack_cli.methods.quantiles.scores import pinball

_HALF_LIFE_ROUNDS = 26
_SHARPNESS = 10
_NEWCOMER_HANDICAP = 0.2
_PRIOR_ROUNDS = 0.5
_ROWS_FOR_A_ROUND = 20
"""Where there are no rounds."""
_LEAST_WIDTH = 0.01


@dataclass(frozen=True)
class Forecasts:
    """Labelled rows in memory."""

    values: Floats
    """`(K, n, Q)`."""
    levels: Floats
    labels: Floats
    weights: Floats
    rounds: Ints | None = None

    def take(self, rows: Bools | Ints) -> "Forecasts":
        rounds = None if self.rounds is None else self.rounds[rows]
        return Forecasts(self.values[:, rows], self.levels, self.labels[rows], self.weights[rows], rounds)

    @cached_property
    def median(self) -> Floats:
        return median_of_present(self.values)

    def loss(self, forecast: Floats) -> float:
        """Of `(n, Q)`."""
        return float(np.average(pinball(forecast, self.labels, self.levels), weights=self.weights))


class Record:
    """What the weights need of each row, worked out once for all the rounds."""

    def __init__(self, rows: Forecasts) -> None:
        self._rows, self._widths = rows, width_of(rows.median)
        self._of_median = pinball(rows.median, rows.labels, rows.levels)
        self._own = np.nan_to_num(pinball(rows.values, rows.labels, rows.levels))
        self._beside = is_present(rows.values) * self._of_median

    def learners(self, known: Bools) -> QuantileLearners:
        """From the `known` rows alone.

        A model's record is `log[(Σ u L_k + P e^0.2) / (Σ u L_median + P)]`. P is half a round's loss, so that
        a model with few forecasts counts as somewhat worse than the median.
        """
        if not known.any():
            return QuantileLearners(np.zeros(len(self._own)), 0.0)
        rows, counts = self._rows, known * self._rows.weights
        unit = float(np.median(self._widths[known]) or np.mean(self._widths[known] + self._of_median[known]))
        a_round = _ROWS_FOR_A_ROUND * counts[known].mean()
        if rows.rounds is not None:
            a_round = counts.sum() / len(np.unique(rows.rounds[known]))
            counts = counts * 0.5 ** ((rows.rounds[known].max() - rows.rounds) / _HALF_LIFE_ROUNDS)
        # Halfway from the plain loss, which the largest series would decide, to the loss over the width.
        emphasis = counts / np.sqrt(self._widths + (_LEAST_WIDTH * unit or 1))
        prior = _PRIOR_ROUNDS * a_round * (emphasis @ self._of_median) / counts.sum() or 1e-100
        own = self._own @ emphasis + prior * np.exp(_NEWCOMER_HANDICAP)
        beside = self._beside @ emphasis + prior
        return QuantileLearners(-_SHARPNESS * np.log(own / beside), unit)
