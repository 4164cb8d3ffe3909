"""The few candidates that contend for each row, so that a correction costs the same for any number of classes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.methods.logit import Truth, by_row, floored_log
from corestack_cli.methods.table import Sample

WIDTH = 6


@dataclass(frozen=True)
class Contenders:
    """A row's likeliest candidates by the consensus, then one that sums the others: M in all."""

    consensus: Floats
    """`(M, n)` log-probabilities."""
    probabilities: Floats
    """`(K, M, n)`."""
    calibrated: Floats
    """`(K, M, n)`."""
    class_ids: Ints
    """`(M, n)`, with `n_classes` for the sum."""
    n_classes: int
    places: Ints
    """`(m, n)` contender that each candidate is, or is summed in."""
    log_shares: Floats
    """`(m, n)` candidate's share of its contender."""

    @classmethod
    def of(
        cls, consensus: Floats, probabilities: Floats, calibrated: Floats, class_ids: Ints, n_classes: int
    ) -> Self:
        width, n_rows = consensus.shape
        if width <= WIDTH:
            places = np.broadcast_to(np.arange(width)[:, None], consensus.shape)
            shares = np.zeros_like(consensus)
            return cls(consensus, probabilities, calibrated, class_ids, n_classes, places, shares)
        order = np.argsort(np.where(class_ids == n_classes, np.inf, -consensus), axis=0, kind="stable")
        leaders = order[: WIDTH - 1] * n_rows + np.arange(n_rows)
        places = np.full(consensus.shape, WIDTH - 1)
        places.reshape(-1)[leaders] = np.arange(WIDTH - 1)[:, None]
        others = places == WIDTH - 1
        narrowed = np.log(_narrow(np.exp(consensus)[None], leaders, others)[0])
        return cls(
            narrowed,
            _narrow(probabilities, leaders, others),
            _narrow(calibrated, leaders, others),
            np.vstack([class_ids.take(leaders), np.full(n_rows, n_classes)]),
            n_classes,
            places,
            np.where(others, consensus - narrowed[-1], 0),
        )

    @cached_property
    def logs(self) -> Floats:
        return floored_log(self.probabilities)

    def truth(self, sample: Sample) -> Truth:
        return Truth(self.places[sample.labels, np.arange(len(sample))], sample.weights.astype(np.float64))

    def widen(self, logits: Floats) -> Floats:
        """`(M, n)` logits of the contenders to `(n, m)` probabilities of the candidates."""
        return by_row(np.take_along_axis(logits, self.places, axis=0) + self.log_shares)


def _narrow(values: Floats, leaders: Ints, others: Bools) -> Floats:
    rest = np.einsum("kmn,mn->kn", values, others.astype(values.dtype))
    return np.concatenate([values.reshape(len(values), -1).take(leaders, axis=1), rest[:, None]], axis=1)
