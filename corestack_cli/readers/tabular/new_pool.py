"""From opened new files to a pool with the classes, scales and model names of the out-of-fold one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.pool import Pool
from corestack_cli.core.records import to_plain
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.readers.decode.lazy import PIECE_BYTES, Scratch
from corestack_cli.readers.guards import guard_new
from corestack_cli.readers.join.assembly import assemble, shared_sheets
from corestack_cli.readers.join.coverage import may_have_gaps
from corestack_cli.readers.join.frame import Frame, RowOrderError
from corestack_cli.readers.join.loader import Loader
from corestack_cli.readers.join.values import FoldMeans, Member, Members, gaps_error, missing_rows
from corestack_cli.readers.meaning.agreement import with_shared_keys
from corestack_cli.readers.meaning.companions import Job
from corestack_cli.readers.meaning.known import Known
from corestack_cli.readers.meaning.label_choice import with_label_columns
from corestack_cli.readers.meaning.new_job import NO_SUCH_MODEL, plan_new_files
from corestack_cli.readers.meaning.plan import Planned
from corestack_cli.readers.naming import respelt
from corestack_cli.readers.reader import Expected, Reading
from corestack_cli.readers.tabular.understood import joining_notes, sources_of
from corestack_cli.readers.wording import listing
from corestack_cli.storage.blocks import map_ordered

_ADVICE = "Every model of the blend must predict every row."
_TOO_SURE = "The blend takes them for certainties, and so will be too sure."


class MissingModelError(InputError):
    """A model has no new predictions."""


def read_new_pool(
    job: Job, expected: Expected, wanted: Sequence[str], runtime: Runtime, scratch: Scratch, clue: str = ""
) -> Reading:
    """A pool of exactly the `wanted` models. `clue` is added to the message if one is missing."""
    known = Known(expected.oof)
    plans = plan_new_files(job.files, known, wanted)
    if not any(planned.opened.roles.model for planned in plans):
        _require_models([model.name for planned in plans for model in planned.models], wanted, clue)
    job = replace(job, files=[planned.opened for planned in plans])
    try:
        frame = _join(job, plans, known, wanted, runtime.threads, scratch)
    except InputError as error:
        # Labels are a bonus here: where they cannot be used, the rows are read without.
        has_labels = job.labels or job.own or any(file.roles.labels for file in job.files)
        if not has_labels or isinstance(error, RowOrderError):
            raise
        frame = _join(_without_labels(job), plans, known, wanted, runtime.threads, scratch)
    members = sorted(frame.members, key=lambda member: member.name)
    _require_models([member.name for member in members], wanted, clue)
    _refuse_gaps(frame, members, expected, runtime)
    reading = _guarded(frame, members, expected, runtime)
    for note in _notes(job, frame, members, known):
        log.info(note)
    hardened = (f"{change} {_TOO_SURE}" for now, change in _rescaled(members, known) if now == "hard labels")
    return replace(reading, warnings=(*hardened, *reading.warnings))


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
    job: Job, plans: Sequence[Planned], known: Known, wanted: Sequence[str], threads: int, scratch: Scratch
) -> Frame:
    def choose(names: Sequence[str]) -> list[str]:
        return [name if name in wanted else "" for name in respelt(names, known.models)]

    job = with_label_columns(with_shared_keys(job, known.hints()))
    job = replace(job, labels=job.labels and job.labels.with_roles(fold=None))
    plans = [Planned(file, planned.models) for file, planned in zip(job.files, plans, strict=True)]
    scales = {model: scale for model in wanted if (scale := known.source(model).get("scale"))}
    loader = Loader(known.classes, "test", scratch, None, scales, choose, known.oof.get("rows", 0))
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
    guarded = guard_new(
        pool,
        expected.oof.get("gauge"),
        align=expected.align,
        files={part: member.file for part, member in parts.items()},
        trusted=expected.trust,
        model_of={part: member.name for part, member in parts.items() if part != member.name},
        runtime=runtime,
    )
    pool = guarded.pool
    if len(counts) < len(members):
        of_model = [[at for at, member in enumerate(members) if member.name == name] for name in counts]
        pool = replace(pool, models=tuple(counts), predictions=FoldMeans(pool.predictions, of_model))
    understood = to_plain({"sources": sources_of(members), "gauge": guarded.summary})
    return Reading(pool, understood, guarded.warnings)


def _labels(frame: Frame) -> Array | None:
    values = frame.labels.values
    if values is None or frame.unlabelled().any() or (frame.rows > 1 and (values == values[0]).all()):
        return None  # They are placeholders.
    return frame.pool_labels(slice(None))


def _rescaled(members: Sequence[Member], known: Known) -> Iterator[tuple[str, str]]:
    """The new scale of each file that has one, and the fact in words."""
    for member in members:
        now = member.origin.scale
        if (before := known.source(member.name).get("scale", now)) != now:
            yield now, f"{member.file} holds {now}, where the OOF file of {member.name!r} held {before}."


def _notes(job: Job, frame: Frame, members: Sequence[Member], known: Known) -> Iterator[str]:
    yield from (f"{change} Converted." for _, change in _rescaled(members, known))
    if folded := [name for name, count in Counter(member.name for member in members).items() if count > 1]:
        yield f"Averaged the folds of {listing(folded)}."
    if unread := [file for file, why in job.skipped.items() if why == NO_SUCH_MODEL]:
        yield f"Skipped {listing(unread)}: {NO_SUCH_MODEL}."
    yield from joining_notes(frame)
