"""From a plan for new predictions to a checked pool, with the classes and names of the out-of-fold one."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress

from msgspec import structs

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.feedback import log
from corestack_cli.core.pool import Pool
from corestack_cli.core.records import to_plain
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.trust import is_trusted
from corestack_cli.core.wording import listing, rows_text
from corestack_cli.formats.lazy import PIECE_BYTES
from corestack_cli.guards import NewFile, SlipError, guard_new
from corestack_cli.inputs.guess.new import NewPlan
from corestack_cli.inputs.guess.new_files import NO_SUCH_MODEL
from corestack_cli.inputs.load.coverage import may_have_gaps
from corestack_cli.inputs.load.facts import groups_of, slices_of
from corestack_cli.inputs.load.joining import JoinedRows, join
from corestack_cli.inputs.load.values import FilePredictions, FoldMeans, ModelValues, gaps_error, missing_rows
from corestack_cli.inputs.oof_plan import OofPlan
from corestack_cli.inputs.open_files import OpenFiles
from corestack_cli.inputs.plan import Plan
from corestack_cli.inputs.raw_labels import are_placeholders
from corestack_cli.inputs.reader import MissingModelError, Reading
from corestack_cli.inputs.refusal import RowOrderError
from corestack_cli.inputs.tabular.described import described_model, joining_notes, row_notes
from corestack_cli.storage.blocks import map_ordered

_ADVICE = "Every model of the blend must predict every row, unless --fill-missing stands in for it."


def read_new_pool(
    propose: Callable[[OofPlan], NewPlan],
    wanted: Sequence[str],
    expected: Expected,
    files: OpenFiles,
    shown: Mapping[str, str],
    runtime: Runtime,
) -> Reading:
    """A pool of exactly the `wanted` models."""
    oof = OofPlan.of(expected.oof)
    try:
        return _read(propose(oof), oof, wanted, expected, files, shown, runtime)
    except SlipError as error:
        if not (models := error.as_probabilities):
            raise
    oof = oof.with_scale(models, "probabilities")
    sources = {name: structs.replace(expected.oof.sources[name], scale="probabilities") for name in models}
    expected = replace(
        expected, oof=structs.replace(expected.oof, sources={**expected.oof.sources, **sources})
    )
    reading = _read(propose(oof), oof, wanted, expected, files, shown, runtime)
    log.info(f"The new files of {listing(models)} hold probabilities. Converted.")
    return reading


def _read(
    new: NewPlan,
    oof: OofPlan,
    wanted: Sequence[str],
    expected: Expected,
    files: OpenFiles,
    shown: Mapping[str, str],
    runtime: Runtime,
) -> Reading:
    plan = new.plan
    if missing := sorted(set(wanted) - set(plan.models)):
        several = len(missing) > 1
        raise MissingModelError(
            f"The blend needs the model{'s' * several} {listing(missing, 20)}, but no file or column has "
            f"{'those names' if several else 'that name'}. Name each test file as its OOF file is named, "
            f"apart from words such as oof and test, or list the files in a sources YAML. If it has "
            f"none, give --fill-missing, or fit again with --drop MODEL.{new.clue}",
            missing,
        )
    _refuse_losses(plan, oof, expected.trust)
    joined, label_fault = _join(new, files, expected.may_lack)
    if joined.copies and 0 < len(joined.id_names) < len(key := expected.oof.columns.ids):
        raise InputError(
            f"The rows of {joined.file} repeat their {listing(joined.id_names)}. Out of fold, {listing(key)} "
            "told the rows apart. Save the columns that do so here too."
        )
    models = sorted(joined.models, key=lambda model: model.name)
    if not expected.may_lack:
        _refuse_gaps(joined, models, expected, runtime)

    pool, summary, warnings = _guarded(plan, joined, models, expected, runtime)
    for note in (*_notes(plan, oof, shown), *joining_notes(joined)):
        log.info(note)
    sources = {name: described_model(model, plan.task, files, shown) for name, model in plan.models.items()}
    label_fault = None if pool.labels is not None else label_fault or _label_gaps(joined)
    return Reading(pool, to_plain({"sources": sources, "gauge": summary}), warnings, label_fault)


def _join(new: NewPlan, files: OpenFiles, every_id: bool) -> tuple[JoinedRows, str | None]:
    """Predicting needs no labels. Whoever needs them is told what is wrong with them."""
    try:
        return join(new.labelled or new.plan, files, every_id), new.label_fault
    except InputError as error:
        if new.labelled is None or isinstance(error, RowOrderError):
            raise
        return join(new.plan, files, every_id), str(error)


def _refuse_losses(plan: Plan, oof: OofPlan, trusted: Collection[str]) -> None:
    """A file whose very columns hold less than its OOF file's did."""
    for name, model in plan.models.items():
        before = oof.source(name).scale
        for source in () if is_trusted(name, trusted) else model.sources:
            if source.scale == "hard labels" and before not in (None, source.scale):
                fault = f"holds hard labels, where its OOF file held {before}"
            elif lost := oof.lost_classes(name, source.classes):
                fault = f"has no column for {listing(lost)}, which its OOF file had"
            else:
                continue
            raise InputError(
                f"{name!r} ({source.file}) {fault}. Save both files alike, or pass --trust MODEL."
            )


def _refuse_gaps(
    joined: JoinedRows, models: Sequence[ModelValues], expected: Expected, runtime: Runtime
) -> None:
    """An optional model's gap must show while it can still be left out. A required one's can wait."""
    if not may_have_gaps(models):
        optional = [model for model in models if model.name not in expected.required]
        here, scan_bytes = replace(runtime, scheduler=None), 3 * PIECE_BYTES + joined.rows
        faulty = map_ordered(_has_gaps, optional, here, "Looking for gaps", scan_bytes) if optional else ()
        models = list(compress(optional, list(faulty)))
    for model in models:
        if (gaps := missing_rows(model.values)).any():
            raise gaps_error(model, gaps, _ADVICE, joined.id_at(int(gaps.argmax())))


def _has_gaps(model: ModelValues) -> bool:
    return bool(missing_rows(model.values).any())


def _guarded(
    plan: Plan, joined: JoinedRows, models: Sequence[ModelValues], expected: Expected, runtime: Runtime
) -> tuple[Pool, Mapping[str, object], tuple[str, ...]]:
    """Each fold's file is checked by itself, and only then averaged with the model's others."""
    counts, target = Counter(model.name for model in models), joined.labels.classes.target
    read_groups = joined.row_columns.get(plan.group_col or "")
    pool = Pool(
        task=plan.task or "",
        models=tuple(
            m.name if counts[m.name] == 1 else f"{m.name} ({at + 1})" for at, m in enumerate(models)
        ),
        classes=target.names,
        n_rows=joined.rows,
        predictions=FilePredictions(models, target, None, None if expected.may_lack else _ADVICE),
        labels=_labels(joined),
        groups=joined.id_groups if read_groups is None else groups_of(read_groups()),
        slices={
            name: slices_of(joined.row_columns[name](), name)
            for name in expected.oof.columns.slices
            if name in joined.row_columns and joined.labels.values is not None
        },
        ids={} if joined.keys is None else joined.keys.for_pool(),
    )
    guarded = guard_new(pool, [NewFile(m.name, m.file, m.scale) for m in models], expected, runtime)
    pool = guarded.pool
    if len(counts) < len(models):
        of_model = [[at for at, model in enumerate(models) if model.name == name] for name in counts]
        pool = replace(pool, models=tuple(counts), predictions=FoldMeans(pool.predictions, of_model))
    return pool, guarded.summary, guarded.warnings


def _labels(joined: JoinedRows) -> Array | None:
    values = joined.labels.values
    if values is None or are_placeholders(values) or joined.unlabelled().any():
        return None
    return values.astype(joined.labels.classes.target.label_dtype)


def _label_gaps(joined: JoinedRows) -> str | None:
    if joined.labels.values is None or are_placeholders(joined.labels.values):
        return None
    gaps = joined.unlabelled()
    count = rows_text(int(gaps.sum()))
    return f"{joined.labels.where} has no label in {count}, first in row {gaps.argmax() + 1}."


def _notes(plan: Plan, oof: OofPlan, shown: Mapping[str, str]) -> Iterator[str]:
    for name, model in plan.models.items():
        before = oof.source(name).scale
        for source in model.sources:
            if before not in (None, source.scale):
                yield f"{source.file} holds {source.scale}, where its OOF file held {before}. Converted."
    if folded := [name for name, model in plan.models.items() if model.combine == "average"]:
        yield f"Averaged the folds of {listing(folded)}."
    if unread := [shown.get(path, path) for path, why in plan.skipped.items() if why == NO_SUCH_MODEL]:
        yield f"Skipped {listing(unread)}: {NO_SUCH_MODEL}."
    yield from row_notes(plan)
