"""The classes that a shortlist sums in its last candidate, which only whole rows can tell apart."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.forward.equation import tail_guide
from corestack_cli.methods.forward.learners import Basis
from corestack_cli.methods.shortlist import expand
from corestack_cli.methods.table import Table
from corestack_cli.storage.blocks import map_pool
from corestack_cli.tasks.rows.fit_sample import FitSample


def true_shares(
    pool: Pool,
    models: Sequence[int],
    drawn: FitSample,
    folds: Ints,
    bases: Sequence[Basis | None],
    runtime: Runtime,
) -> Floats:
    """`(n,)` share of its candidate that each drawn row's true class gets from its fold's basis."""
    table = drawn.sample.table
    shares = np.ones(len(drawn.sample))
    unlisted = np.flatnonzero(drawn.sample.labels == table.listed.shape[1])
    unlisted = unlisted[np.argsort(drawn.rows[unlisted])]
    rows = drawn.rows[unlisted]
    spans = [span for span in pool.spans() if np.diff(np.searchsorted(rows, [span.start, span.stop]))]
    read = partial(_block_shares, rows, table.take(unlisted), folds[unlisted], bases)
    if spans:
        # The bases are too large to send to a worker with every block.
        runtime = replace(runtime, scheduler=None)
        parts = map_pool(read, pool, runtime, "Scoring the unlisted classes", models=models, spans=spans)
        shares[unlisted] = np.concatenate(list(parts))
    return shares


def _block_shares(
    rows: Ints, table: Table, folds: Ints, bases: Sequence[Basis | None], block: Block
) -> Floats:
    assert block.labels is not None
    here = np.arange(*np.searchsorted(rows, [block.rows.start, block.rows.stop]))
    shares = np.empty(len(here))
    for fold in np.unique(folds[here]).tolist():
        in_fold = folds[here] == fold
        part, within = table.take(here[in_fold]), rows[here[in_fold]] - block.rows.start
        guide = tail_guide(bases[fold], part, block.predictions[:, within])
        spread = expand(np.ones(part.predictions.shape[1:]), part, guide)
        shares[in_fold] = spread[np.arange(len(within)), block.labels[within]]
    return shares
