"""Choosing the quantile models to retain. Those chosen must between them forecast every row."""

from collections.abc import Callable, Sequence

import numpy as np

from corestack_cli.core.arrays import Bools, Floats
from corestack_cli.methods.forward.quantiles import is_present
from corestack_cli.methods.quantiles.record import Forecasts

_LEAST_WEIGHT = 0.01
"""Of the best model's."""
_MOST_VALUES_A_MODEL = 100_000


def worth_keeping(
    log_weights: Floats, present: Bools, models: Sequence[int], keep: Sequence[int]
) -> list[int]:
    """Those of `models` whose weight is not negligible, and any that a row needs. `present` is `(K, N)`."""
    least = log_weights[list(models)].max() + np.log(_LEAST_WEIGHT)
    covered, kept = present[list(keep)].any(axis=0), []
    for model in sorted(models, key=lambda model: -log_weights[model]):
        if model in keep or log_weights[model] >= least or (present[model] & ~covered).any():
            kept.append(model)
            covered |= present[model]
    return kept


def best_allowed(
    rows: Forecasts,
    log_weights: Floats,
    present: Bools,
    models: Sequence[int],
    keep: Sequence[int],
    allows: Callable[[Sequence[int]], bool],
) -> list[int]:
    """Add to `keep` whichever model leaves the fewest rows unforecast, and then lowers the loss most."""
    rows = rows.take(np.arange(0, len(rows.labels), 1 + rows.values[0].size // _MOST_VALUES_A_MODEL))
    values = np.nan_to_num(rows.values)
    logs = np.where(is_present(rows.values), log_weights[:, None], -np.inf)

    def shortfall(chosen: list[int]) -> tuple[int, float]:
        highest = logs[chosen].max(axis=0, initial=-np.inf)
        has_one = np.isfinite(highest)
        weights = np.exp(logs[chosen] - np.where(has_one, highest, 0))
        mean = np.einsum("kn,knq->nq", weights / np.maximum(weights.sum(axis=0), 1), values[chosen])
        unforecast = int((~present[chosen].any(axis=0)).sum())
        return unforecast, rows.loss(np.where(has_one[:, None], mean, rows.median))

    chosen = list(keep)
    while True:
        wider = ([*chosen, model] for model in models if model not in chosen)
        best = min([chosen, *filter(allows, wider)], key=shortfall)
        if best is chosen:
            return chosen
        chosen = best
