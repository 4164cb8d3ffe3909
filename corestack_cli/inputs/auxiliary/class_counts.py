"""A count or a share for each class: by name, or as bare numbers in the order of the classes."""

from collections.abc import Sequence

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.inputs.auxiliary.named_numbers import NamedNumbers, read_named_numbers
from corestack_cli.inputs.class_names import positions_in
from corestack_cli.inputs.classes import ClassIndex

_FORMS = "Give a table of `class,count`, a YAML or JSON mapping, or one count for each class in order."


def read_class_counts(path: str) -> NamedNumbers:
    return read_named_numbers(path, "class", "count")


def by_class(names: Sequence[str] | None, counts: Floats, classes: ClassIndex, where: str) -> Floats:
    """`(C,)`. A class goes by its name, or as the labels spell it."""
    if np.isnan(counts).any():
        raise InputError(f"{where} holds something other than counts. {_FORMS}")
    if not (np.isfinite(counts) & (counts >= 0)).all():
        raise InputError(f"{where}: every count must be a number, 0 or more.")
    if names is None:
        if len(counts) != len(classes.names):
            raise InputError(
                f"{where} has {len(counts):,} counts for {len(classes.names):,} classes. {_FORMS}"
            )
        return counts
    if len(set(names)) < len(names):
        raise InputError(f"{where} names a class twice.")
    rows = min(
        (positions_in(own, names) for own in (classes.names, classes.label_values)),
        key=lambda own: own.count(-1),
    )
    if missing := [name for name, row in zip(classes.names, rows, strict=True) if row < 0]:
        raise InputError(f"{where} has no count for {listing(missing, 10)}. {_FORMS}")
    return counts[rows]
