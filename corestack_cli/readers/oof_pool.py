"""From opened out-of-fold files to a pool, with a record of all that was understood."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool
from corestack_cli.core.records import to_plain
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.readers.decode.lazy import Scratch
from corestack_cli.readers.guards import guard_oof
from corestack_cli.readers.join.assembly import assemble
from corestack_cli.readers.join.coverage import OOF_ADVICE, Coverage, cover
from corestack_cli.readers.join.facts import group_numbers, repeated_rows, row_weights, usual_folds
from corestack_cli.readers.join.frame import Frame
from corestack_cli.readers.join.sheets import Loader, Sheet, end_to_end, load_facts
from corestack_cli.readers.join.values import Member, Members
from corestack_cli.readers.meaning import plan
from corestack_cli.readers.meaning.costs import read_costs
from corestack_cli.readers.meaning.files import Opened
from corestack_cli.readers.meaning.job import Job, hints_of
from corestack_cli.readers.meaning.roles import NO_IDS, Roles, find_columns
from corestack_cli.readers.meaning.target import Classes, Truth, guess_target, settle_classes
from corestack_cli.readers.reader import Reading
from corestack_cli.readers.wording import listing

_MOST_SKIPPED = 50
_LONGEST_LIST = 200


def read_pool(job: Job, settings: OofSettings, runtime: Runtime, scratch: Scratch) -> Reading:
    job = _agreed(job, settings)
    ignored = None if settings.ignore_label is None else str(settings.ignore_label)
    shared = shared_sheets(job, scratch, ignored)
    truth = next((sheet.truth for sheet in shared if sheet.truth), None) or _first_truth(
        job, scratch, ignored
    )
    alone = plan.is_alone(job.files)
    target = guess_target(truth, plan.heads_of(job.files), alone, settings.task)
    only_file = len({file.input.name for file in job.files}) == 1
    plans = plan.shortened([plan.plan_file(file, target, alone, only_file) for file in job.files])
    shapes = [planned.shape_of(model) for planned in plans for model in planned.models]
    classes = settle_classes(target, truth, shapes, settings.positive)
    del truth
    loader = Loader(classes, scratch, ignored)
    frame = assemble(
        plans, shared, job.own, loader, "oof", runtime.threads, None, settings.on_missing == "drop-rows"
    )
    _require_distinct(frame.members)
    coverage = cover(frame, settings.on_missing)
    pool, odd_folds = _pool_of(frame, coverage, settings)
    if unknown := [name for name in settings.trust if name not in pool.models]:
        raise InputError(
            f"--trust {unknown[0]}: there is no such model. The models are {listing(pool.models, 20)}."
        )
    files = {member.name: member.file for member in coverage.members}
    guarded = guard_oof(
        pool,
        align=settings.align,
        files=files,
        joined_by_id=frame.by_id,
        trusted=settings.trust,
        model_folds=odd_folds,
    )
    understood = _understood(job, plans, frame, coverage, classes) | {"gauge": guarded.summary}
    return Reading(guarded.pool, to_plain(understood), (*coverage.warnings, *guarded.warnings))


def shared_sheets(job: Job, scratch: Scratch, ignored: str | None = None) -> list[Sheet]:
    """The files of labels and folds that serve all the models."""
    sheets = [load_facts(file, scratch, ignored) for file in (job.labels, job.folds) if file is not None]
    if job.ids is not None and not any(file.roles.ids for file in job.files):
        sheets.insert(0, load_facts(job.ids, scratch))
    return sheets


def labels_of(frame: Frame, kept: Ints | slice) -> Array | None:
    if frame.labels is None:
        return None
    kinds = {"regression": np.float64, "multilabel": np.uint8}
    return frame.labels[kept].astype(kinds.get(frame.classes.task, np.int32))


def origins_of(members: Sequence[Member]) -> dict[str, dict[str, Any]]:
    """Each model's entry in the manifest. Classes are left out where the columns' names give them."""
    origins: dict[str, dict[str, Any]] = {}
    for member in members:
        origin = member.origin
        entry = origins.setdefault(member.name, {"files": []})
        entry["files"] = list(dict.fromkeys([*entry["files"], *origin.files]))
        spelt = len(origin.classes) == len(origin.columns) and all(
            map(str.__contains__, origin.columns, origin.classes)
        )
        columns = origin.columns if len(origin.columns) <= _LONGEST_LIST and origin.part is None else ()
        given = {
            "part": origin.part,
            "columns": columns,
            "classes": () if spelt else origin.classes,
            "scale": origin.scale,
        }
        entry |= {key: value for key, value in given.items() if value}
    return origins


def _agreed(job: Job, settings: OofSettings) -> Job:
    """The job once its files agree on which columns are the ids and the labels."""
    hints = hints_of(settings)
    _require_columns(job, settings)
    files = plan.without_shared_columns(plan.agree_on_ids(job.files, hints))
    labels, folds = (file and plan.keyed_like(file, files, hints) for file in (job.labels, job.folds))
    if labels is not None and not labels.roles.labels:
        labels = plan.with_roles(labels, labels=plan.label_columns(labels, files))
    if folds is not None and folds.roles.fold is None:
        raise InputError(
            f"Which column of {folds.path} is the fold? Name it with --fold-col: it has {listing(folds.table.columns)}."
        )
    if labels is not None and folds is not None:
        labels, folds = plan.with_roles(labels, fold=None), plan.with_roles(folds, labels=())
    has_labels = labels or any(
        file.roles.labels
        for file in (*files, *filter(None, [folds]), *(c for own in job.own.values() for c in own))
    )
    return replace(
        job, files=files if has_labels else plan.with_unnamed_label(files), labels=labels, folds=folds
    )


def _require_columns(job: Job, settings: OofSettings) -> None:
    tables = [file.table for file in (job.labels, job.folds, *job.files) if file is not None]
    for option in ("label_col", "id_col", "pred_col", "fold_col", "group_col", "weight_col", "model_col"):
        given = getattr(settings, option)
        for name in given if isinstance(given, tuple) else filter(None, [given]):
            among = [file.table for file in job.files] if option == "pred_col" else tables
            if not any(find_columns(table, [name]) for table in among) and (option, name) != (
                "id_col",
                NO_IDS,
            ):
                has = "; ".join(f"{table.path} has {listing(table.columns, 12)}" for table in among[:2])
                raise InputError(f"--{option.replace('_', '-')} {name}: no file has that column. {has}.")


def _first_truth(job: Job, scratch: Scratch, ignored: str | None) -> Truth | None:
    """The labels that came with the first model to have any."""

    def holder(file: Opened) -> Opened | None:
        return next((one for one in (file, *job.own.get(file.path, ())) if one.roles.labels), None)

    first = next(filter(holder, job.files), None)
    if first is None:
        return None
    holders = filter(None, (holder(file) for file in job.files if file.input.name == first.input.name))
    return end_to_end(
        [load_facts(replace(one, roles=Roles(labels=one.roles.labels)), scratch, ignored) for one in holders]
    ).truth


def _require_distinct(members: Sequence[Member]) -> None:
    name, count = Counter(member.name for member in members).most_common(1)[0]
    if count > 1:
        files = dict.fromkeys(member.file for member in members if member.name == name)
        raise InputError(
            f"{listing(files)}: {count} sets of predictions would all be the model {name!r}. Out of fold, a model has "
            "one prediction for each row. Choose the columns with --pred-col, or name the models in a sources YAML."
        )


def _pool_of(frame: Frame, coverage: Coverage, settings: OofSettings) -> tuple[Pool, dict[str, Ints]]:
    """The pool, and the folds of the models that have their own. Adds to the coverage's warnings."""
    kept = None if coverage.rows.all() else np.flatnonzero(coverage.rows)
    rows = slice(None) if kept is None else kept
    models = tuple(member.name for member in coverage.members)
    labels = labels_of(frame, rows)
    folds, odd_folds, warning = usual_folds(
        {n: f for n, f in frame.folds.items() if n in ("", *models)}, rows
    )
    coverage.warnings.extend(filter(None, [warning]))
    facts = {role: cells if kept is None else cells.take(kept) for role, cells in frame.facts.items()}
    groups = group_numbers(facts["group"]) if "group" in facts else None
    if frame.shared_ids is not None:
        groups = frame.shared_ids[rows] if groups is None else groups
        coverage.warnings.append(
            f"The ids ({listing(frame.ids)}) stand for several rows each, so rows were joined by position and those "
            "of one id stay in one fold. If a longer key names each row, give its columns with --id-col."
        )
    elif labels is not None and not frame.ids:
        count, copies = repeated_rows(labels, facts.get("repeat"), frame.classes.task == "regression")
        groups = copies if groups is None else groups
        coverage.warnings.extend([_repeats_warning(count, copies is not None)] if count > 1 else [])
    if labels is None:
        coverage.warnings.append(
            "No labels were found, so this pool can only be given to `predict`. See --labels and --label-col."
        )
    pool = Pool(
        task=frame.classes.task,
        models=models,
        classes=frame.classes.names,
        n_rows=int(coverage.rows.sum()),
        predictions=Members(coverage.members, kept, OOF_ADVICE),
        labels=labels,
        ids=frame.id_columns(kept),
        folds=folds if folds is not None and 0 <= folds.min() < folds.max() else None,
        time_ordered=settings.time_ordered or coverage.time_ordered,
        groups=groups,
        weights=row_weights(facts["weight"], settings.weight_col) if "weight" in facts else None,
        costs=None if settings.costs is None else read_costs(settings.costs, models),
    )
    return pool, odd_folds


def _repeats_warning(count: int, grouped: bool) -> str:
    kept = "Likely copies are kept in one fold" if grouped else "Copies of a row may fall in different folds"
    return (
        f"The rows repeat {count} times, as in repeated cross-validation, and have no ids. {kept}, but the scores "
        "may look surer than they are. Save an id with each row, and its copies will be averaged."
    )


def _understood(
    job: Job, plans: Sequence[plan.Planned], frame: Frame, coverage: Coverage, classes: Classes
) -> dict[str, Any]:
    opened = [*filter(None, (job.labels, job.folds)), *job.files]

    def first(role: str) -> Any:
        return next(
            (
                getattr(file.roles, role)
                for file in opened
                if getattr(file.roles, role) and len(file.table.columns) > 1
            ),
            None,
        )

    lone_label = job.labels.roles.labels if job.labels and job.labels.table.named else None
    ids = None if job.files[0].roles.row_number else list(frame.ids)
    columns = {"ids": ids, "labels": lone_label or first("labels")} | {
        role: first(role) for role in ("fold", "group", "weight", "model")
    }
    unused = dict.fromkeys(name for planned in plans for name in plan.unused_columns(planned))
    notes = [*plan.naming_notes(plans, classes), *_joining_notes(frame), *coverage.notes]
    understood = {
        "positive": classes.names[1] if classes.task == "binary" else None,
        "label_values": classes.label_values if classes.label_values != classes.names else None,
        "unnamed_columns": classes.unnamed if classes.unnamed[0] else None,
        "labels_file": job.labels and job.labels.input.file.shown,
        "folds_file": job.folds and job.folds.input.file.shown,
        "columns": {role: names for role, names in columns.items() if names},
        "joined_by": "id" if frame.by_id else "position",
        "shared_ids": frame.shared_ids is not None or None,
        "sources": origins_of(coverage.members),
        "unused_columns": list(unused)[:_MOST_SKIPPED] or None,
        "skipped": dict(list(job.skipped.items())[:_MOST_SKIPPED]) or None,
        "notes": notes or None,
    }
    return {key: value for key, value in understood.items() if value is not None}


def _joining_notes(frame: Frame) -> list[str]:
    notes = {
        "reordered": "The rows of {} models were in another order, and were joined by id.",
        "copies": "{:,} rows repeat an id, as in repeated cross-validation or padding. Copies were averaged.",
        "strangers": "{:,} rows have ids that other files lack, and are left out.",
    }
    return [text.format(frame.notes[kind]) for kind, text in notes.items() if frame.notes[kind]]
