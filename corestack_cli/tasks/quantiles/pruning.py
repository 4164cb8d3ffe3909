"""Choosing the quantile models to retain.

With rounds, no label drops a model unless a limit asks for it: an early round would then be blended with
hindsight, and a model that is poor now may recover.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.ensemble import PruneSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.wording import rows_text
from corestack_cli.methods.quantiles.record import Record
from corestack_cli.methods.quantiles.selection import best_allowed, worth_keeping
from corestack_cli.tasks.limits import limits_of, within_limits
from corestack_cli.tasks.model_scorer import first_copies
from corestack_cli.tasks.quantiles.sample import Drawn, draw
from corestack_cli.tasks.task import Outcome


def prune(pool: Pool, settings: PruneSettings, runtime: Runtime) -> Outcome:
    limits = limits_of(pool, settings)
    drawn = draw(pool, range(len(pool.models)), settings.seed or 0, runtime)
    why = limits.excluded | _copies(pool, drawn, limits.candidates, limits.keep)
    models = [model for model in limits.candidates if model not in why]
    log_weights = Record(drawn.rows).learners(np.ones(len(drawn.items), bool)).log_weights
    if pool.known_from is None:
        kept = worth_keeping(log_weights, drawn.present, models, limits.keep)
        why |= {model: "far behind the others" for model in models if model not in kept}
        models = kept
    allows = partial(_allows, pool, settings)
    if not allows(models):
        kept = best_allowed(drawn.rows, log_weights, drawn.present, models, limits.keep, allows)
        why |= {model: "adds least, to meet the limits" for model in models if model not in kept}
        models = kept
    if lacking := int((~drawn.present[models].any(axis=0)).sum()):
        raise InputError(
            f"Within --drop, --max-models and --budget, {rows_text(lacking)} would have no forecast. Allow "
            "more models, or give --drop to `oof`, which leaves such rows out."
        )
    to_beat = drawn.baselines(pool.models)
    best_first = pool.indices_of(sorted(pool.models, key=to_beat["scores"].get))
    summary = {
        "similarity": "none",
        "rule": "auto",
        "tau": 1.0,
        "retained": [pool.models[model] for model in best_first if model in models],
        "dropped": {pool.models[model]: {"reason": why[model]} for model in best_first if model in why},
        **to_beat,
        "curve": [],
    }
    return Outcome(summary, b"")


def _allows(pool: Pool, settings: PruneSettings, models: Sequence[int]) -> bool:
    return within_limits(pool, settings, [pool.models[model] for model in models])


def _copies(pool: Pool, drawn: Drawn, models: Sequence[int], keep: Sequence[int]) -> dict[int, str]:
    """A copy would count twice in every mean and median."""
    originals = np.array(models)[first_copies(drawn.rows.values[list(models)])].tolist()
    return {
        model: f"a copy of {pool.models[original]}"
        for model, original in zip(models, originals, strict=True)
        if model not in (original, *keep) and np.array_equal(*drawn.present[[model, original]])
    }
