"""From opened new files to a pool with the classes, scales and model names of the out-of-fold one."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.feedback import log
from corestack_cli.core.pool import Pool
from corestack_cli.core.records import to_plain
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.trust import is_trusted
from corestack_cli.core.wording import listing, rows_text
from corestack_cli.formats.lazy import PIECE_BYTES, Scratch
from corestack_cli.guards import NewFile, SlipError, guard_new
from corestack_cli.inputs.join.assembly import assemble, shared_sheets
from corestack_cli.inputs.join.coverage import may_have_gaps
from corestack_cli.inputs.join.frame import Frame, RowOrderError
from corestack_cli.inputs.join.loader import Loader
from corestack_cli.inputs.join.values import FoldMeans, Member, Members, gaps_error, missing_rows
from corestack_cli.inputs.meaning.agreement import with_shared_keys
from corestack_cli.inputs.meaning.companions import Job
from corestack_cli.inputs.meaning.known import Known
from corestack_cli.inputs.meaning.label_choice import with_label_columns
from corestack_cli.inputs.meaning.new_job import NO_SUCH_MODEL, plan_new_files
from corestack_cli.inputs.meaning.plan import Planned
from corestack_cli.inputs.naming import respelt
from corestack_cli.inputs.reader import Reading
from corestack_cli.inputs.tabular.understood import joining_notes, sources_of
from corestack_cli.storage.blocks import map_ordered

_ADVICE = "Every model of the blend must predict every row."


class MissingModelError(InputError):
    """A model has no new predictions."""


def read_new_pool(
    job: Job, expected: Expected, wanted: Sequence[str], runtime: Runtime, scratch: Scratch, clue: str = ""
) -> Reading:
    """A pool of exactly the `wanted` models. `clue` is added to the message if one is missing."""
    given, known = job, Known(expected.oof)
    plans = plan_new_files(job.files, known, wanted)
    if not any(planned.opened.roles.model for planned in plans):
        _require_models([model.name for planned in plans for model in planned.models], wanted, clue)
    job = replace(job, files=[planned.opened for planned in plans])
    label_fault = job.label_fault
    try:
        frame = _join(job, plans, expected, wanted, runtime.threads, scratch)
    except InputError as error:
        # Predicting needs no labels. Whoever needs them is told what is wrong with them.
        label_fault = str(error)
        has_labels = job.labels or job.own or any(file.roles.labels for file in job.files)
        if not has_labels or isinstance(error, RowOrderError):
            raise
        frame = _join(_without_labels(job), plans, expected, wanted, runtime.threads, scratch)
    members = sorted(frame.members, key=lambda member: member.name)
    _require_models([member.name for member in members], wanted, clue)
    _refuse_gaps(frame, members, expected, runtime)
    _refuse_losses(members, known, expected.trust)
    try:
        reading = _guarded(frame, members, expected, runtime)
    except SlipError as error:
        if not error.as_probabilities:
            raise
        oof = known.with_scale(error.as_probabilities, "probabilities").oof
        reading = read_new_pool(given, replace(expected, oof=oof), wanted, runtime, scratch, clue)
        log.info(f"The new files of {listing(error.as_probabilities)} hold probabilities. Converted.")
        return reading
    for note in _notes(job, frame, members, known):
        log.info(note)
    return replace(
        reading, label_fault=None if reading.pool.labels is not None else label_fault or _label_gaps(frame)
    )


def _refuse_losses(members: Sequence[Member], known: Known, trusted: Collection[str]) -> None:
    """A file whose very columns hold less than its OOF file's did."""
    for member in members:
        before, origin = known.source(member.name), member.origin
        if is_trusted(member.name, trusted):
            continue
        if origin.scale == "hard labels" != before.get("scale", origin.scale):
            fault = f"holds hard labels, where its OOF file held {before['scale']}"
        elif lost := known.lost_classes(member.name, origin.classes):
            fault = f"has no column for {listing(lost)}, which its OOF file had"
        else:
            continue
        raise InputError(
            f"{member.name!r} ({member.file}) {fault}. Save both files alike, or pass --trust MODEL."
        )


def _require_models(found: Sequence[str], wanted: Sequence[str], clue: str) -> None:
    if missing := sorted(set(wanted) - set(found)):
        several = len(missing) > 1
        raise MissingModelError(
            f"The blend needs the model{'s' * several} {listing(missing, 20)}, but no file or column has "
            f"{'those names' if several else 'that name'}. Name each test file as its OOF file is named, "
            f"apart from words such as oof and test, or list the files in a sources YAML.{clue}"
        )


def _refuse_gaps(frame: Frame, members: Sequence[Member], expected: Expected, runtime: Runtime) -> None:
    """An optional model's gap must show while it can still be left out. A required one's can wait."""
    if not may_have_gaps(members):
        optional = [member for member in members if member.name not in expected.required]
        here, scan_bytes = replace(runtime, scheduler=None), 3 * PIECE_BYTES + frame.rows
        faulty = map_ordered(_has_gaps, optional, here, "Looking for gaps", scan_bytes) if optional else ()
        members = list(compress(optional, list(faulty)))
    for member in members:
        if (gaps := missing_rows(member.values)).any():
            raise gaps_error(member, gaps, _ADVICE, frame.id_at(int(gaps.argmax())))


def _has_gaps(member: Member) -> bool:
    return bool(missing_rows(member.values).any())


def _without_labels(job: Job) -> Job:
    own = {path: [one for one in listed if not one.roles.labels] for path, listed in job.own.items()}
    return replace(job, files=[file.with_roles(labels=()) for file in job.files], labels=None, own=own)


def _join(
    job: Job,
    plans: Sequence[Planned],
    expected: Expected,
    wanted: Sequence[str],
    threads: int,
    scratch: Scratch,
) -> Frame:
    known = Known(expected.oof)

    def choose(names: Sequence[str]) -> list[str]:
        return [name if name in wanted else "" for name in respelt(names, known.models)]

    job = with_label_columns(with_shared_keys(job, known.hints()))
    job = replace(job, labels=job.labels and job.labels.with_roles(fold=None))
    plans = [Planned(file, planned.models) for file, planned in zip(job.files, plans, strict=True)]
    scales = {model: scale for model in wanted if (scale := known.source(model).get("scale"))}
    loader = Loader(
        known.classes, "test", scratch, None, scales, choose, known.oof.get("rows", 0), expected.row_by_row
    )
    merges = not known.oof.get("shared_ids") if "ids" in known.columns else None
    return assemble(job, plans, shared_sheets(job, scratch), loader, threads, merges)


def _guarded(frame: Frame, members: Sequence[Member], expected: Expected, runtime: Runtime) -> Reading:
    """Each fold's file is checked by itself, and only then averaged with the model's others."""
    counts = Counter(member.name for member in members)
    parts = {m.name if counts[m.name] == 1 else f"{m.name} ({at + 1})": m for at, m in enumerate(members)}
    pool = Pool(
        task=frame.classes.task,
        models=tuple(parts),
        classes=frame.classes.names,
        n_rows=frame.rows,
        predictions=Members(members, None, _ADVICE),
        labels=_labels(frame),
        ids=frame.pool_ids(None),
    )
    guarded = guard_new(pool, [NewFile(m.name, m.file, m.origin.scale) for m in members], expected, runtime)
    pool = guarded.pool
    if len(counts) < len(members):
        of_model = [[at for at, member in enumerate(members) if member.name == name] for name in counts]
        pool = replace(pool, models=tuple(counts), predictions=FoldMeans(pool.predictions, of_model))
    understood = to_plain({"sources": sources_of(members), "gauge": guarded.summary})
    return Reading(pool, understood, guarded.warnings)


def _labels(frame: Frame) -> Array | None:
    return None if _are_placeholders(frame) or frame.unlabelled().any() else frame.pool_labels(slice(None))


def _are_placeholders(frame: Frame) -> bool:
    values = frame.labels.values
    return values is None or bool(np.isnan(values).all() or (frame.rows > 1 and (values == values[0]).all()))


def _label_gaps(frame: Frame) -> str | None:
    if _are_placeholders(frame):
        return None
    gaps = frame.unlabelled()
    count = rows_text(int(gaps.sum()))
    return f"{frame.labels.where} has no label in {count}, first in row {gaps.argmax() + 1}."


def _notes(job: Job, frame: Frame, members: Sequence[Member], known: Known) -> Iterator[str]:
    for member in members:
        now = member.origin.scale
        if (before := known.source(member.name).get("scale", now)) != now:
            yield f"{member.file} holds {now}, where its OOF file held {before}. Converted."
    if folded := [name for name, count in Counter(member.name for member in members).items() if count > 1]:
        yield f"Averaged the folds of {listing(folded)}."
    if unread := [file for file, why in job.skipped.items() if why == NO_SUCH_MODEL]:
        yield f"Skipped {listing(unread)}: {NO_SUCH_MODEL}."
    yield from joining_notes(frame)
