"""The blend's output as users get it in an array."""

from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.caching import cached
from corestack_cli.core.targets import Multilabel, Target, Values
from corestack_cli.methods.numerics.operations import look_up


@dataclass(frozen=True)
class Output:
    target: Target
    spellings: tuple[str, ...]
    """Each class as the out-of-fold labels spelt it."""

    @cached
    def classes(self) -> Array:
        """Truth values and whole numbers as such: as text, 'False' would be true."""
        if set(self.spellings) == {"False", "True"}:
            return np.array([text == "True" for text in self.spellings])
        are_whole = all(
            text.removeprefix("-").isdecimal() and len(text) < 19 and text == str(int(text))
            for text in self.spellings
        )
        return np.array([int(text) for text in self.spellings] if are_whole else self.spellings)

    def of_values(self, values: Floats) -> Floats:
        """`(n,)` for a scalar target, else `(n, C)`."""
        return values[:, -1] if self.target.is_scalar else values

    def of_labels(self, decisions: Array) -> Array:
        """`(n,)` classes, or the flags of multilabel, or grades shaped as the values are."""
        if isinstance(self.target, Multilabel):
            return decisions.astype(np.uint8)
        if isinstance(self.target, Values):
            return self.of_values(decisions)
        return look_up(decisions, self.classes)
