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
from corestack_cli.methods.forward.quantiles import median_of_present, middle_of

_FAR_FACTOR = 10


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
    sizes = np.abs(
        np.concatenate(
            [pool.predictions.read(range(len(pool.models)), rows).mean(axis=2) for rows in pool.spans()],
            axis=1,
        )
    )
    for at, name in enumerate(pool.models):
        if name in leaders and len(sizes) > 1 and not is_trusted(name, expected.trust):
            # With its own vote, so that of three models the odd one is blamed.
            others = median_of_present(sizes if len(sizes) > 2 else np.delete(sizes, at, axis=0))
            own, usual = (float(each[~np.isnan(sizes[at] + others)].sum()) for each in (sizes[at], others))
            if max(own, usual) > _FAR_FACTOR * min(own, usual) > 0:
                raise InputError(
                    f"The forecasts of {name!r} are {own / usual:.3g} times the size of the other models'. "
                    f"Undo any logarithm or scaling, in it or in them. {TRUST_ADVICE}"
                )
    return Guarded(pool, {"repairs": []})
