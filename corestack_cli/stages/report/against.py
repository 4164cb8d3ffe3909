"""Comparing a blend with an earlier one, on rows where both scores are held out."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Bools, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool
from corestack_cli.core.report import Against
from corestack_cli.methods.assessment.bootstrap import Bootstrap, Units
from corestack_cli.stages.inputs import OpenBlend
from corestack_cli.stages.report.case import Case
from corestack_cli.stages.report.opening import Opener
from corestack_cli.stages.report.overlap import overlap
from corestack_cli.stages.report.trials import (
    cross_fitted_trial,
    held_out_trial,
    units_of,
)
from corestack_cli.stages.report.verdict import gain_over, verdict_against
from corestack_cli.storage.pools import load_pool
from corestack_cli.tasks.assessor import Trial

_WAY_OUT = "Give --test POOL, with rows that neither was fitted on."


def compare(case: Case, earlier: OpenBlend, pool: Pool, tests: Mapping[str, Pool], opener: Opener) -> Against:
    """On the first test pool if there is one, else on the out-of-fold rows."""
    _refuse_unlike(case.blend, earlier)
    old_pool = load_pool(case.earlier_pool_store) if case.earlier_pool_store else None
    if tests:
        name = next(iter(tests))
        old_test = opener.test(earlier, case.tests[name], old_pool)
        new, old = _on_a_test_pool(case, earlier, tests[name], old_test, [pool, old_pool])
        rows = f"of the test pool {name}, on which neither was fitted"
    elif old_pool is None:
        raise InputError(
            f"--against {earlier.store.address}: the pool that it was fitted on is gone or has changed, so "
            f"it has no held-out score of its own. {_WAY_OUT} Or keep each run in its own folder."
        )
    else:
        new, old, rows = _out_of_fold(case, earlier, pool, old_pool)

    items, measure = int(new.pool.counted.sum()), case.assessor.measures[case.metric]
    gain = None
    if new.units.count > 1:
        new_score, old_score = (
            case.assessor.score_blend(trial, case.metric, opener.runtime) for trial in (new, old)
        )
        gain = gain_over(old_score, new_score, case.metric, measure, Bootstrap(new.units.count, case.seed))
    if gain is None:
        raise InputError(
            f"--against {earlier.store.address}: {items:,} {case.assessor.item_name} are held out from both "
            f"blends, too few to compare them on. {_WAY_OUT}"
        )
    before, now = earlier.manifest["blend"], case.blend.manifest["blend"]
    return Against(
        verdict=verdict_against(gain, measure),
        rows=f"Compared on {items:,} {case.assessor.item_name} {rows}.",
        items=items,
        new=new_score.value,
        old=old_score.value,
        gain=gain,
        added=[name for name in case.blend.retained if name not in earlier.retained],
        removed=[name for name in earlier.retained if name not in case.blend.retained],
        weights=_side_by_side(before["weights"], now["weights"]),
        shares=_side_by_side(before["shares"], now["shares"]),
    )


def _refuse_unlike(blend: OpenBlend, earlier: OpenBlend) -> None:
    for key in ("task", "classes") if blend.task.name != "regression" else ("task",):
        if blend.manifest["oof"].get(key) != earlier.manifest["oof"].get(key):
            raise InputError(
                f"--against {earlier.store.address}: its pool and this blend's differ in their {key}, so "
                "their scores cannot be compared."
            )


def _on_a_test_pool(
    case: Case, earlier: OpenBlend, test: Pool, old_test: Pool, fitted_on: list[Pool | None]
) -> tuple[Trial, Trial]:
    """Each blend reads the test files in its own way, so even these rows have to be paired."""
    unseen = np.ones(test.n_items, bool)
    for pool in fitted_on:
        if pool is not None and (seen := overlap(test, pool)) is not None:
            unseen &= seen.only_in_first
    shared = overlap(test, old_test)
    if shared is None:
        raise InputError(
            f"--against {earlier.store.address}: the two blends read different rows from --test."
        )
    new, old = held_out_trial(case.blend, test, case.seed), held_out_trial(earlier, old_test, case.seed)
    return _paired(
        new, old, shared.first[unseen[shared.first]], shared.second[unseen[shared.first]], case.seed
    )


def _out_of_fold(case: Case, earlier: OpenBlend, pool: Pool, old_pool: Pool) -> tuple[Trial, Trial, str]:
    """On the rows that both pools have, or on the new rows if they are more and the earlier blend can run."""
    shared = overlap(pool, old_pool)
    if shared is None:
        raise InputError(
            f"--against {earlier.store.address}: the two pools differ, and have no ids that tell which rows "
            f"they share, so one blend might be scored on rows that it was fitted on. {_WAY_OUT}"
        )
    new = cross_fitted_trial(case.blend, pool, case.seed)
    if shared.only_in_first.sum() > len(shared.first) and set(earlier.retained) <= set(pool.models):
        fresh = np.flatnonzero(shared.only_in_first)
        trials = _paired(new, held_out_trial(earlier, pool, case.seed), fresh, fresh, case.seed)
        return *trials, "that the earlier blend never saw, and on which this one is cross-fitted"
    old = cross_fitted_trial(earlier, old_pool, case.seed)
    return *_paired(new, old, shared.first, shared.second, case.seed), "on which both are cross-fitted"


def _paired(new: Trial, old: Trial, ours: Ints, theirs: Ints, seed: int) -> tuple[Trial, Trial]:
    """Narrow both trials to the same items, with the new pool's weights and units."""
    wanted: Bools = np.zeros(new.pool.n_items, bool)
    wanted[ours] = True
    pool = new.pool.fitting_only(wanted)
    units = units_of(pool, seed)
    assert pool.weights is not None
    old_weights, old_units = np.zeros(old.pool.n_items), np.zeros(old.pool.n_items, np.int32)
    old_weights[theirs], old_units[theirs] = pool.weights[ours], units.of_item[ours]
    return (
        replace(new, pool=pool, units=units),
        replace(old, pool=replace(old.pool, weights=old_weights), units=Units(old_units, units.count)),
    )


def _side_by_side(before: Mapping[str, float], now: Mapping[str, float]) -> dict[str, tuple[float, float]]:
    return {name: (before.get(name, 0.0), now.get(name, 0.0)) for name in {**now, **before}}
