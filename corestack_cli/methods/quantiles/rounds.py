"""Rounds of forecasts, and what was known by each."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints
from corestack_cli.methods.assessment.bootstrap import FEWEST_UNITS
from corestack_cli.methods.folds import consecutive, time_folds

_MOST_ROUNDS = 260
_MOST_BLOCKS = 20


@dataclass(frozen=True)
class Rounds:
    """Each array has a number for each row."""

    of_row: Ints
    known_from: Ints
    """The first round that may use the row's label."""

    @classmethod
    def of(cls, origins: Array, due: Array | None, horizons: Floats | None) -> Self:
        """From when each forecast was made, and the time that it is for or else how many steps ahead.

        A time is known once a round neither lies before it nor forecasts it or anything earlier.
        """
        rounds = time_folds(origins, _MOST_ROUNDS)
        if due is None:
            steps = 0 if horizons is None else np.nan_to_num(horizons).clip(0, _MOST_ROUNDS)
            return cls(rounds, rounds + 1 + np.ceil(steps).astype(np.int32))
        earliest, made = _least_from_each(rounds, due), _least_from_each(rounds, origins)
        known_from = np.maximum(np.searchsorted(earliest, due, side="right"), rounds + 1)
        if due.min() - np.ptp(due) <= origins.max() <= due.max():  # Otherwise they are not on one scale.
            known_from = np.maximum(known_from, np.searchsorted(made, due))
        return cls(rounds, known_from.astype(np.int32))

    def blocks(self, labelled: Bools) -> Ints:
        """Runs of rounds to resample whole.

        Rounds that forecast the same times err alike, so a run is as long as a label takes to be known, if
        that leaves enough runs.
        """
        labelled = labelled if labelled.any() else ~labelled
        scored = np.unique(self.of_row[labelled])
        wait = int((self.known_from - self.of_row)[labelled].max())
        count = min(int(np.clip(len(scored) // wait, FEWEST_UNITS, _MOST_BLOCKS)), len(scored))
        places = np.searchsorted(scored, self.of_row).clip(max=len(scored) - 1)
        return consecutive(places * count // len(scored))


def horizons_of(origins: Array, due: Array) -> Floats:
    """The place of each forecast's time among those of its origin, from 1."""
    pairs, pair_of_row = np.unique(np.column_stack([origins, due]), axis=0, return_inverse=True)
    places = np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0]) + 1.0
    return np.asarray(places[pair_of_row.ravel()])


def _least_from_each(rounds: Ints, times: Array) -> Floats:
    """For each round, the earliest of the times of its rows and of later rounds' rows."""
    least = np.full(rounds.max() + 1, np.inf)
    np.minimum.at(least, rounds, times)
    return np.minimum.accumulate(least[::-1])[::-1]
