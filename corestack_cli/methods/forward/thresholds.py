"""A rule that turns probabilities into hard labels, or values into grades."""

from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.methods.numerics.operations import look_up


@dataclass(frozen=True)
class Thresholds:
    """Choose the class with the largest `scale_c · p_c + offset_c + slope_c · Σ_j j p_j`.

    Each array is `(C,)`; without them the likeliest class is chosen.
    """

    scale: Floats | None = None
    offset: Floats | None = None
    slope: Floats | None = None
    cuts: Floats | None = None
    """For multilabel: the same rule, as the probability above which each label is given.

    For regression it is the whole rule: `(T, G − 1)` values above which each target gets the next grade.
    """
    grades: Array | None = None

    def decide(self, probabilities: Floats, class_ids: Ints | None = None) -> Array:
        """`(n, m)` to the `(n,)` position of each chosen candidate. `class_ids` are as in a `Table`.

        Values give their grades instead, in the same shape.
        """
        if self.grades is not None and self.cuts is not None:
            places = (probabilities.reshape(-1, len(self.cuts), 1) > self.cuts).sum(axis=2)
            return look_up(places, self.grades).reshape(probabilities.shape)
        if self.scale is None or self.offset is None:
            # The last candidate of a shortlist is a sum of classes, and cannot be chosen.
            is_shortlist = class_ids is not None and class_ids.shape[1] > 2
            named = probabilities[:, :-1] if is_shortlist else probabilities
            likeliest: Ints = named.argmax(axis=1)
            return likeliest
        ids = np.arange(len(self.scale)) if class_ids is None else class_ids
        gains = probabilities * self.scale.take(ids, mode="clip") + self.offset.take(ids, mode="clip")
        is_named = ids < len(self.scale)
        if self.slope is not None:
            known = probabilities * is_named
            expected = (known * ids).sum(axis=1) / np.maximum(known.sum(axis=1), 1e-12)
            gains += expected[:, None] * self.slope.take(ids, mode="clip")
        chosen: Ints = np.where(is_named, gains, -np.inf).argmax(axis=1)
        return chosen

    @property
    def cut(self) -> float | None:
        """With two classes, the probability above which the second is chosen."""
        if self.scale is None or self.offset is None or len(self.scale) != 2:
            return None
        tilt = 0 if self.slope is None else self.slope[1] - self.slope[0]
        return float((self.scale[0] + self.offset[0] - self.offset[1]) / (self.scale.sum() + tilt))
