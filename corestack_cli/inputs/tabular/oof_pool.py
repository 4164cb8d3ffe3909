"""From opened out-of-fold files to a pool."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool
from corestack_cli.core.records import to_plain
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.trust import is_trusted
from corestack_cli.core.wording import listing
from corestack_cli.formats.lazy import Scratch
from corestack_cli.guards import guard_oof
from corestack_cli.inputs.auxiliary.costs import read_costs
from corestack_cli.inputs.join.assembly import assemble, shared_sheets
from corestack_cli.inputs.join.coverage import OOF_ADVICE, Coverage, cover
from corestack_cli.inputs.join.facts import group_numbers, repeated_rows, row_weights, usual_folds
from corestack_cli.inputs.join.frame import Frame
from corestack_cli.inputs.join.loader import Loader
from corestack_cli.inputs.join.sheets import end_to_end, load_facts
from corestack_cli.inputs.join.values import Member, Members
from corestack_cli.inputs.meaning.agreement import agree_on_oof
from corestack_cli.inputs.meaning.classes import settle_classes
from corestack_cli.inputs.meaning.companions import Job
from corestack_cli.inputs.meaning.oof_job import hints_of
from corestack_cli.inputs.meaning.opened import Opened
from corestack_cli.inputs.meaning.plan import Planned, heads_of, is_alone, plan_files
from corestack_cli.inputs.meaning.raw_labels import RawLabels
from corestack_cli.inputs.meaning.roles import Roles
from corestack_cli.inputs.meaning.target import guess_target
from corestack_cli.inputs.reader import Reading, in_sample_folds, without_dropped
from corestack_cli.inputs.tabular.understood import no_labels_warning, understood_of


def read_pool(job: Job, settings: OofSettings, runtime: Runtime, scratch: Scratch) -> Reading:
    job = agree_on_oof(job, hints_of(settings))
    plans, frame = _join(job, settings, runtime.threads, scratch)
    _require_distinct(frame.members)
    everyone = frame.members
    kept = without_dropped([member.name for member in everyone], settings)
    frame.members = [member for member in everyone if member.name in kept]
    for member in frame.members:
        if member.is_fold_mean and not is_trusted(member.name, settings.trust):
            raise in_sample_folds(member.file, member.name)
    coverage = cover(frame, settings.on_missing)
    pool, odd_folds = _pool_of(frame, coverage, settings)
    if pool.labels is None:
        coverage.warnings.append(no_labels_warning(plans))
    guarded = guard_oof(
        pool,
        align=settings.align,
        files={member.name: member.file for member in coverage.members},
        joined_by_id=frame.by_id,
        trusted=settings.trust,
        model_folds=odd_folds,
        runtime=runtime,
    )
    dropped = [member for member in everyone if member.name not in kept]
    understood = understood_of(job, plans, frame, coverage, dropped) | {"gauge": guarded.summary}
    return Reading(guarded.pool, to_plain(understood), (*coverage.warnings, *guarded.warnings))


def _join(job: Job, settings: OofSettings, threads: int, scratch: Scratch) -> tuple[list[Planned], Frame]:
    ignored = settings.ignore_label
    shared = shared_sheets(job, scratch, ignored)
    truth = next((sheet.truth for sheet in shared if sheet.truth), None)
    truth = truth or _first_truth(job, scratch, ignored)
    target = guess_target(truth, heads_of(job.files), is_alone(job.files), settings.task)
    plans = plan_files(job.files, target)
    shapes = [planned.shape_of(model) for planned in plans for model in planned.models]
    loader = Loader(settle_classes(target, truth, shapes, settings.positive), "oof", scratch, ignored)
    drops = settings.on_missing == "drop-rows"
    return plans, assemble(job, plans, shared, loader, threads, drops_strangers=drops)


def _first_truth(job: Job, scratch: Scratch, ignored: int | None) -> RawLabels | None:
    """The labels that came with the first model to have any."""

    def holder(file: Opened) -> Opened | None:
        return next((one for one in (file, *job.own.get(file.path, ())) if one.roles.labels), None)

    first = next(filter(holder, job.files), None)
    if first is None:
        return None
    holders = filter(None, (holder(file) for file in job.files if file.input.name == first.input.name))
    bare = (replace(one, roles=Roles(labels=one.roles.labels)) for one in holders)
    return end_to_end([load_facts(one, scratch, ignored) for one in bare]).truth


def _require_distinct(members: Sequence[Member]) -> None:
    ((name, count),) = Counter(member.name for member in members).most_common(1)
    if count > 1:
        files = dict.fromkeys(member.file for member in members if member.name == name)
        raise InputError(
            f"{listing(files)}: {count} sets of predictions would all be the model {name!r}, but out of "
            "fold a model has one for each row. Choose the columns with --pred-col, or name the models in "
            "a sources YAML."
        )


def _pool_of(frame: Frame, coverage: Coverage, settings: OofSettings) -> tuple[Pool, dict[str, Ints]]:
    """The pool, and the folds of the models that have their own. Adds to the coverage's warnings."""
    kept = None if coverage.rows.all() else np.flatnonzero(coverage.rows)
    rows = slice(None) if kept is None else kept
    models = tuple(member.name for member in coverage.members)
    folds, odd_folds = usual_folds({n: f for n, f in frame.folds.items() if n in ("", *models)}, rows)
    if odd_folds:
        coverage.warnings.append(
            f"{listing(odd_folds, 12)} {'was' if len(odd_folds) == 1 else 'were'} trained on different "
            "folds from the rest. Stacking across different folds leaks a little, so the cross-fitted "
            "scores may flatter the blend. `corestack folds` writes one set for all to share."
        )
    if folds is not None and folds.min() < 0 <= folds.max():
        coverage.warnings.append(f"The folds are not used, as row {folds.argmin() + 1} has none.")
    weights = frame.facts.get("weight")
    pool = Pool(
        task=frame.classes.task,
        models=models,
        classes=frame.classes.names,
        n_rows=int(coverage.rows.sum()),
        predictions=Members(coverage.members, kept, OOF_ADVICE),
        labels=frame.pool_labels(rows),
        ids=frame.pool_ids(kept),
        folds=folds if folds is not None and 0 <= folds.min() < folds.max() else None,
        time_ordered=coverage.time_ordered if settings.time_ordered is None else settings.time_ordered,
        groups=_groups(frame, rows, coverage.warnings),
        weights=None if weights is None else row_weights(weights, rows),
        costs=None if settings.costs is None else read_costs(settings.costs, models),
    )
    return pool, odd_folds


def _groups(frame: Frame, rows: Ints | slice, warnings: list[str]) -> Ints | None:
    """The user's groups; else groups that keep the copies of a row in one fold."""
    groups = None
    if frame.shared_ids is not None:
        groups = frame.shared_ids[rows]
        warnings.append(
            f"The ids ({listing(frame.id_names)}) stand for several rows each, so rows were joined by "
            "position and those of one id stay in one fold. If a longer key names each row, give its "
            "columns with --id-col."
        )
    elif frame.labels.values is not None and frame.keys is None:
        count, groups = repeated_rows(
            frame.labels.values[rows], frame.facts.get("repeat"), frame.classes.task == "regression"
        )
        copies = (
            "Copies of a row may fall in different folds"
            if groups is None
            else "Likely copies stay in one fold"
        )
        if count > 1:
            warnings.append(
                f"The rows repeat {count} times, as in repeated cross-validation, and have no ids. "
                f"{copies}, and the scores may look surer than they are. Save an id with each row, and its "
                "copies will be averaged."
            )
    return group_numbers(frame.facts["group"])[rows] if "group" in frame.facts else groups
