"""What `--keep`, `--drop`, `--max-models` and `--budget` allow, checked against a pool."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.ensemble import PruneSettings

DROPPED = "named by --drop"


@dataclass(frozen=True)
class Limits:
    """Models are indices into the pool."""

    keep: tuple[int, ...]
    candidates: tuple[int, ...]
    """The models that may be retained, with those to keep."""
    excluded: dict[int, str]
    """The others, and why."""


def limits_of(pool: Pool, settings: PruneSettings) -> Limits:
    """Refuse limits that no set of models can meet."""
    keep, drop = _indices(pool, settings.keep, "--keep"), _indices(pool, settings.drop, "--drop")
    if both := sorted(set(settings.keep) & set(settings.drop)):
        raise InputError(f"{both[0]!r} is named by both --keep and --drop.")
    if settings.max_models is not None and len(keep) > settings.max_models:
        raise InputError(f"--keep names {len(keep)} models, but --max-models is {settings.max_models}.")
    excluded = dict.fromkeys(drop, DROPPED)
    if len(excluded) == len(pool.models):
        raise InputError("--drop names every model in the pool.")
    if settings.budget is not None:
        excluded = _over_budget(pool, keep, drop, settings.budget) | excluded
    return Limits(keep, tuple(model for model in range(len(pool.models)) if model not in excluded), excluded)


def within_limits(pool: Pool, settings: PruneSettings, models: Sequence[str]) -> bool:
    """Whether `--drop`, `--max-models` and `--budget` let these models run."""
    if set(models) & set(settings.drop) or len(models) > (settings.max_models or len(models)):
        return False
    if settings.budget is None or pool.costs is None:
        return True
    return bool(pool.costs[pool.indices_of(models)].sum() <= settings.budget * (1 + 1e-9))


def _over_budget(pool: Pool, keep: Sequence[int], drop: Sequence[int], budget: float) -> dict[int, str]:
    if pool.costs is None:
        raise InputError("--budget needs each model's cost. Give --costs FILE to oof or run.")
    left = budget - float(pool.costs[list(keep)].sum())
    if left < -1e-9 * budget:
        raise InputError(
            f"The models named by --keep cost {budget - left:g}, over the --budget of {budget:g}."
        )
    others = [model for model in range(len(pool.models)) if model not in (*keep, *drop)]
    too_costly = [model for model in others if pool.costs[model] > left + 1e-9 * budget]
    if not keep and too_costly == others:
        raise InputError(
            f"The cheapest model costs {pool.costs[others].min():g}, over the --budget of {budget:g}."
        )
    return dict.fromkeys(too_costly, "costs more than --budget leaves")


def _indices(pool: Pool, names: Sequence[str], option: str) -> tuple[int, ...]:
    for name in names:
        if name not in pool.models:
            nearest = difflib.get_close_matches(name, pool.models, n=5, cutoff=0)
            raise InputError(
                f"{option} {name!r}: the pool has no such model. The nearest names: {', '.join(nearest)}."
            )
    return tuple(sorted(set(pool.indices_of(names))))
