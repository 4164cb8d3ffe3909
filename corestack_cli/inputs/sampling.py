"""Which rows to look at, where all of them would be too many."""

import numpy as np

from corestack_cli.core.arrays import Ints

_MOST_ROWS, _FEWEST_ROWS = 2000, 128
_MOST_VALUES = 2**18
_RUNS = 16


def spread_rows(rows: int, width: int) -> Ints:
    """Runs of rows from all over a file, as sorted files and time splits start with rows unlike the rest."""
    run = min(_MOST_ROWS, max(_FEWEST_ROWS, _MOST_VALUES // max(1, width))) // _RUNS
    if rows <= 2 * run * _RUNS:
        return np.arange(rows)
    return (np.linspace(0, rows - run, _RUNS, dtype=np.intp)[:, None] + np.arange(run)).ravel()
