"""The columns that an option of `predict` adds to the output.

A new one is a class here, named in `_BY_OPTION`, and a field of `PredictSettings`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.pool import Block
from corestack_cli.core.targets import Classes, Multilabel, Target, Values
from corestack_cli.methods.layout import Layout
from corestack_cli.methods.numerics.probabilities import entropy
from corestack_cli.methods.shift import disagreement
from corestack_cli.methods.table import Sample
from corestack_cli.writers.writer import Predicted


@dataclass(frozen=True)
class ExtraOutput(ABC):
    targets: ClassVar[tuple[type[Target], ...]]
    """For any other, its option is refused."""

    layout: Layout
    fitted: Mapping[str, Array]
    """What `fit` gave. Empty in a blend that is older than the output."""

    @staticmethod
    @abstractmethod
    def fit(cross_fitted: Floats, labels: Sample) -> dict[str, Array]:
        """What `blend` stores for it, from the blend's `(n, m)` held-out predictions for the sample."""

    @property
    @abstractmethod
    def dtypes(self) -> dict[str, type[np.number]]:
        """Its columns' names, in order, and their types in a table."""

    @abstractmethod
    def columns(self, block: Block, predicted: Predicted) -> dict[str, Array]:
        """Each `(n,)`. The block has every model that was read, retained or not."""


class Uncertainty(ExtraOutput):
    """The models' disagreement and, for probabilities, the entropy of the blend."""

    targets = (Classes, Multilabel, Values)

    @staticmethod
    def fit(cross_fitted: Floats, labels: Sample) -> dict[str, Array]:
        return {}

    @property
    def dtypes(self) -> dict[str, type[np.number]]:
        names = ["disagreement"] if isinstance(self.layout.target, Values) else ["entropy", "disagreement"]
        return dict.fromkeys(names, np.float32)

    def columns(self, block: Block, predicted: Predicted) -> dict[str, Array]:
        layout, columns = self.layout, {}
        if "entropy" in self.dtypes:
            columns["entropy"] = entropy(layout.table(predicted.values[None]).predictions[0])
        columns["disagreement"] = disagreement(layout.table(block.predictions))
        return {name: layout.row_means(values) for name, values in columns.items()}


_BY_OPTION: dict[str, type[ExtraOutput]] = {"uncertainty": Uncertainty}


def extra_outputs_for(target: type[Target]) -> dict[str, type[ExtraOutput]]:
    """By the setting that asks for each."""
    return {option: output for option, output in _BY_OPTION.items() if target in output.targets}
