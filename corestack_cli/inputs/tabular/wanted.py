"""Which of the pool's models to read from new predictions, and what to do about those that are missing."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.feedback import log
from corestack_cli.core.wording import listing, rows_text
from corestack_cli.guards import MisalignedError
from corestack_cli.inputs.reader import MissingModelError, Reading
from corestack_cli.inputs.refusal import RowOrderError

Read = Callable[[Sequence[str], Expected], Reading]
"""A pool of exactly these models."""


def read_wanted(read: Read, expected: Expected) -> Reading:
    """Read the optional models too, if they are all there and sound.

    A missing or unreadable one never stops a blend. Rows or classes out of order do: reading fewer models
    would only leave less evidence of which files are at fault.
    """
    fault = None
    if expected.optional:
        try:
            return read([*expected.required, *expected.optional], replace(expected, may_lack=False))
        except (MisalignedError, RowOrderError):
            raise
        except InputError as error:
            fault = None if isinstance(error, MissingModelError) else error
    if expected.may_lack:
        return _with_gaps(read, expected)
    reading = read(expected.required, expected)
    if fault:
        log.info(f"Only the retained models were read, as there is a fault in one that was dropped: {fault}")
    return reading


def filling_note(filled: dict[str, int], n_rows: int) -> str:
    counts = ", ".join(f"{count:,} of {name!r}" for name, count in filled.items())
    return f"Of {rows_text(n_rows)}, filled in {counts}."


def _those_present(read: Read, models: Sequence[str], expected: Expected) -> Reading:
    try:
        return read(models, expected)
    except MissingModelError as error:
        if not 0 < len(present := [name for name in models if name not in error.models]) < len(models):
            raise
    return _those_present(read, present, expected)


def _with_gaps(read: Read, expected: Expected) -> Reading:
    reading = _those_present(read, expected.required, expected)
    pool = reading.pool.with_absent(sorted(expected.required))
    counts = np.zeros(len(pool.models), int)
    for rows in pool.spans():
        gaps = np.isnan(pool.predictions.read(range(len(pool.models)), rows)[..., 0])
        if (empty := gaps.all(axis=0)).any():
            raise InputError(
                f"None of {listing(pool.models, 20)} predicts row {rows.start + empty.argmax() + 1}, so "
                "there is nothing to fill it in from."
            )
        counts += gaps.sum(axis=1)
    if not (filled := {name: int(count) for name, count in zip(pool.models, counts, strict=True) if count}):
        return reading
    warnings = (*reading.warnings, filling_note(filled, pool.n_rows))
    return replace(reading, pool=pool, understood={**reading.understood, "filled": filled}, warnings=warnings)
