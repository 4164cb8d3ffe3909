"""A known balance of classes."""

from collections.abc import Sequence

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.targets import Multilabel
from corestack_cli.core.wording import listing
from corestack_cli.inputs.auxiliary.class_counts import by_class
from corestack_cli.inputs.classes import ClassIndex
from corestack_cli.methods.numerics.probabilities import two_columns


def prior_of(names: Sequence[str] | None, numbers: Floats, classes: ClassIndex, where: str) -> Floats:
    """`(1, C)` shares from the classes' counts or shares, or `(L, 2)` from those of multilabel's labels."""
    given, numbers = numbers, by_class(names, numbers, classes, where)
    if np.count_nonzero(given) > np.count_nonzero(numbers):
        raise InputError(f"{where} has a class that the blend lacks. It has {listing(classes.names, 12)}.")
    if isinstance(classes.target, Multilabel):
        if numbers.max() > 1:
            raise InputError(
                f"{where}: for each label, give the share of the rows that have it, from 0 to 1."
            )
        return two_columns(numbers)
    if not numbers.any():
        raise InputError(f"{where}: every class has 0.")
    return np.asarray(numbers / numbers.sum())[None]
