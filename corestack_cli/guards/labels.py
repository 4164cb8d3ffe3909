"""Refusing labels that nothing can be learnt from."""

from collections.abc import Collection

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import UNLABELLED, Pool
from corestack_cli.core.settings.shared import EVERY_MODEL
from corestack_cli.core.targets import Classes, Detections
from corestack_cli.core.wording import rows_text
from corestack_cli.methods.checks.sentinels import find_sentinel


def refuse_one_label(pool: Pool) -> None:
    """Such a pool can be predicted and scored, so only a fit refuses it."""
    if pool.labels is None or isinstance(pool.target, Detections):
        return
    counted, first = pool.counted, None
    for rows in pool.spans():
        labels = pool.labels[rows][counted[pool.items_of(rows)]]
        labels = labels[labels != UNLABELLED] if pool.offsets is not None else labels
        first = labels[0] if first is None and len(labels) else first
        if (labels != first).any():
            return
    if first is not None:
        is_class = isinstance(pool.target, Classes)
        raise InputError(
            f"Every label is {f'the class {pool.classes[first]!r}' if is_class else first}, so there is "
            "nothing to fit. Were the labels read from a placeholder, or from the wrong column?"
        )


def refuse_sentinel(pool: Pool, sampled: Floats, predictions: Floats, given: Collection[str]) -> None:
    """`predictions` are the models' `(K, n, T)` for the `(n, T)` `sampled` targets."""
    assert pool.labels is not None
    every = pool.labels[0 : pool.n_rows][pool.counted].reshape(-1, len(pool.classes))
    for name, targets, own, predicted in zip(
        pool.classes, every.T, sampled.T, np.median(predictions, axis=0).T, strict=True
    ):
        if (value := find_sentinel(targets, own, predicted)) is None:
            continue
        others, label = targets[targets != value], "label" if len(pool.classes) == 1 else f"target {name!r}"
        # The option takes one whole number.
        can_ignore = value.is_integer() and "ignore_label" not in given
        remedy = f"with --ignore-label={value:.15g}" if can_ignore else "of the files"
        raise InputError(
            f"The {label} is {value:.15g} in {rows_text(len(targets) - len(others))}, and otherwise from "
            f"{others.min():.4g} to {others.max():.4g}, so that looks like a code for a missing value. Leave "
            f"those rows out {remedy}. If it is a real value, give --trust '{EVERY_MODEL}'."
        )
