"""Checking quantile forecasts, mostly as a regression's are, on their middle level."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.pool import Pool, PredictionSource
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.targets import Quantiles, Values
from corestack_cli.core.trust import is_trusted
from corestack_cli.guards import NewFile, guard_new
from corestack_cli.guards.messages import TRUST_ADVICE
from corestack_cli.guards.outcome import Guarded
from corestack_cli.methods.alignment.limits import FEWEST_ROWS
from corestack_cli.methods.forward.quantiles import median_of_present, middle_of, width_of

_FAR_FACTOR = 10
_SORTED_FACTOR = 5


@dataclass(frozen=True)
class _MiddleLevel:
    source: PredictionSource
    n_models: int
    level: int

    def read(self, models: Sequence[int], rows: slice) -> Floats:
        values = self.source.read(range(self.n_models), rows)[..., self.level : self.level + 1]
        return np.where(np.isnan(values), median_of_present(values), values)[list(models)]


def middle_level(pool: Pool) -> Pool:
    """As a regression pool, in which the models' median fills any gap."""
    source = _MiddleLevel(pool.predictions, len(pool.models), middle_of(Quantiles(pool.classes).levels))
    # Rounds are no model's folds.
    folds = pool.folds if pool.known_from is None else None
    return replace(pool, task="regression", classes=Values().names, predictions=source, folds=folds)


def guard_forecasts(pool: Pool, expected: Expected, runtime: Runtime) -> Guarded:
    """Of new ones. A later round may lie far from all before it, so there the models check each other."""
    if not expected.oof.rounds:
        return guard_new(
            middle_level(pool), [NewFile(model, model) for model in pool.models], expected, runtime
        )
    scores = expected.oof.scores
    # A model of the worse half is often far off, and has too little weight to matter.
    leaders = [name for name in expected.required if scores[name] <= np.median(list(scores.values()))]
    blocks = (pool.predictions.read(range(len(pool.models)), rows) for rows in pool.spans())
    parts = [(block.mean(axis=2), median_of_present(width_of(block))) for block in blocks]
    centres, widths = (np.concatenate(own, axis=-1) for own in zip(*parts, strict=True))
    median = median_of_present(centres)
    for at, name in enumerate(pool.models):
        if name not in expected.required or len(centres) == 1 or is_trusted(name, expected.trust):
            continue
        others = median_of_present(np.delete(centres, at, axis=0))
        rows = ~np.isnan(centres[at] + others)
        if name in leaders:
            # With its own vote, so that of three models the odd one is blamed.
            _refuse_other_size(name, centres[at, rows], (median if len(centres) > 2 else others)[rows])
        _refuse_other_order(name, centres[at, rows], others[rows], widths[rows])
    return Guarded(pool, {"repairs": []})


def _refuse_other_size(name: str, centres: Floats, others: Floats) -> None:
    own, usual = float(np.abs(centres).sum()), float(np.abs(others).sum())
    if max(own, usual) > _FAR_FACTOR * min(own, usual) > 0:
        raise InputError(
            f"The forecasts of {name!r} are {own / usual:.3g} times the size of the other models'. "
            f"Undo any logarithm or scaling, in it or in them. {TRUST_ADVICE}"
        )


def _refuse_other_order(name: str, centres: Floats, others: Floats, widths: Floats) -> None:
    """It has the others' values, but in rows so far from theirs that their intervals leave it out."""
    as_given, once_sorted = np.abs(centres - others).sum(), np.abs(np.sort(centres) - np.sort(others)).sum()
    if len(centres) >= FEWEST_ROWS and as_given > max(_SORTED_FACTOR * once_sorted, 2 * widths.sum()):
        raise InputError(
            f"The forecasts of {name!r} are like the other models', but for other rows. Were they saved in "
            f"another order than their ids? {TRUST_ADVICE}"
        )
