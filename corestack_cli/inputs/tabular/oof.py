"""From a plan for out-of-fold files to a checked pool."""

from collections.abc import Mapping
from dataclasses import replace

from corestack_cli.core.records import to_plain
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.option import options_given
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.trust import is_trusted
from corestack_cli.guards import guard_oof
from corestack_cli.inputs.auxiliary.costs import read_costs
from corestack_cli.inputs.guess.structure import with_dependence, with_rows_to_drop
from corestack_cli.inputs.load.joining import join
from corestack_cli.inputs.load.pool import pool_of, with_row_structure
from corestack_cli.inputs.open_files import OpenFiles
from corestack_cli.inputs.plan import Plan
from corestack_cli.inputs.reader import Reading, in_sample_folds, without_dropped
from corestack_cli.inputs.tabular.described import described, no_labels_warning, said_once


def read_pool(
    plan: Plan, files: OpenFiles, shown: Mapping[str, str], settings: OofSettings, runtime: Runtime
) -> Reading:
    """`shown` has the name of each file for the manifest."""
    without_dropped(plan.models, settings)
    joined = join(
        replace(plan, models={n: m for n, m in plan.models.items() if n not in settings.drop}), files
    )
    plan = with_rows_to_drop(plan, joined)
    loaded = pool_of(plan, joined)
    for model in loaded.models:
        if model.is_fold_mean and not is_trusted(model.name, settings.trust):
            raise in_sample_folds(model.file, model.name)
    plan = with_dependence(plan, loaded)
    pool = with_row_structure(loaded, plan).pool
    if settings.costs is not None:
        pool = replace(pool, costs=read_costs(settings.costs, pool.models))

    is_one_table = (
        len(plan.paths) == 1
        and not any(s.where for s in plan.sources)
        and not files.table(plan.paths[0]).of_arrays
    )
    # Spans of time are no model's folds.
    guarded = guard_oof(
        replace(pool, folds=loaded.pool.folds),
        align=settings.align,
        files={model.name: model.file for model in loaded.models},
        joined_by_id=joined.by_id or is_one_table,
        trusted=[name for name in settings.trust if name not in settings.drop],
        model_folds=loaded.odd_folds,
        runtime=runtime,
        given=options_given(settings),
    )
    understood = described(plan, joined, loaded, files, shown, settings) | {"gauge": guarded.summary}
    unlabelled = [no_labels_warning(plan, files, shown)] if pool.labels is None else []
    warnings = (*loaded.warnings, *unlabelled, *guarded.warnings)
    return Reading(
        replace(guarded.pool, folds=pool.folds), to_plain(understood), warnings, plan=said_once(plan, files)
    )
