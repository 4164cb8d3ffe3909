"""How many training rows each class had: by name, or as bare numbers in the order of the classes."""

from collections.abc import Sequence

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.inputs.auxiliary.named_numbers import read_named_numbers

_FORMS = "Give a table of `class,count`, a YAML or JSON mapping, or one count for each class in order."


def read_class_counts(path: str, classes: Sequence[str]) -> Floats:
    """The `(C,)` counts of `classes`."""
    where = f"--class-counts {path}"
    names, counts = read_named_numbers(path, "class", "count")
    if np.isnan(counts).any():
        raise InputError(f"{where} holds something other than counts. {_FORMS}")
    if not (np.isfinite(counts) & (counts >= 0)).all():
        raise InputError(f"{where}: every count must be a number, 0 or more.")
    if names is None:
        if len(counts) != len(classes):
            raise InputError(f"{where} has {len(counts):,} counts for {len(classes):,} classes. {_FORMS}")
        return counts
    by_name = dict(zip(names, counts, strict=True))
    if len(by_name) < len(names):
        raise InputError(f"{where} names a class twice.")
    if missing := [name for name in classes if name not in by_name]:
        raise InputError(f"{where} has no count for {listing(missing, 10)}. {_FORMS}")
    return np.array([by_name[name] for name in classes])
