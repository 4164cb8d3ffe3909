"""Predictions in memory, for pools that tests build by hand. Imports no SciPy, unlike `support`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class InMemory:
    """One `(N, C)` array for each model."""

    arrays: Sequence[np.ndarray]

    def read(self, models, rows):
        return np.stack([self.arrays[model][rows] for model in models])
