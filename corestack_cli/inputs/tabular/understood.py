"""The record of every guess, for the manifest."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any

from corestack_cli.core.wording import listing
from corestack_cli.inputs.join.coverage import Coverage
from corestack_cli.inputs.join.frame import Frame
from corestack_cli.inputs.join.values import Member
from corestack_cli.inputs.meaning.classes import Classes
from corestack_cli.inputs.meaning.companions import Job
from corestack_cli.inputs.meaning.opened import Opened
from corestack_cli.inputs.meaning.plan import Planned
from corestack_cli.inputs.meaning.vocabulary import is_surely_prediction
from corestack_cli.inputs.naming import words_of

_MOST_LISTED = 50
_MOST_COLUMNS = 200
_BLEND_WORDS = {"ensemble", "blend", "blended", "stacked"}


def understood_of(
    job: Job, plans: Sequence[Planned], frame: Frame, coverage: Coverage, dropped: Sequence[Member]
) -> dict[str, Any]:
    """The `dropped` models' sources are kept, so that their part of a new file is known for what it is."""
    classes, sources = frame.classes, sources_of([*coverage.members, *dropped])
    files = {file.input.file.shown: file for file in job.files}
    unused = dict.fromkeys(name for planned in plans for name in _unused_columns(planned))
    understood = {
        "positive": classes.names[1] if classes.task == "binary" else None,
        "label_values": classes.label_values if classes.label_values != classes.names else None,
        "unnamed_columns": classes.unnamed if classes.unnamed[0] else None,
        "labels_file": job.labels and job.labels.input.file.shown,
        "folds_file": job.folds and job.folds.input.file.shown,
        "columns": _columns(job, frame),
        "joined_by": "id" if frame.by_id else "position",
        "shared_ids": frame.shared_ids is not None or None,
        "sources": {
            name: own | _companions([files[f] for f in own["files"]], job) for name, own in sources.items()
        },
        "unused_columns": list(unused)[:_MOST_LISTED] or None,
        "skipped": dict(islice(job.skipped.items(), _MOST_LISTED)) or None,
        "notes": [*_class_notes(classes, coverage.members), *joining_notes(frame), *coverage.notes] or None,
    }
    return {key: value for key, value in understood.items() if value is not None}


def no_labels_warning(plans: Sequence[Planned]) -> str:
    """In a wide table the label may have been taken for one more model."""
    first = max(plans, key=lambda planned: len(planned.opened.table.columns))
    lone = [m.columns[0] for m in first.models if m.part and m.index is None and len(m.columns) == 1]
    names = [name for name in (*_unused_columns(first), *lone) if not is_surely_prediction(name)]
    where = (
        f"If they are in {first.opened.input.file.shown}, name one of {listing(names, 12)} with --label-col"
    )
    advice = f"{where}; else give" if names else "Give"
    return f"No labels were found, so this pool serves only `predict`. {advice} their file with --labels."


def sources_of(members: Sequence[Member]) -> dict[str, dict[str, Any]]:
    sources: dict[str, dict[str, Any]] = {}
    for member in members:
        entry = {key: value for key, value in asdict(member.origin).items() if value}
        if len(member.origin.columns) > _MOST_COLUMNS:
            del entry["columns"]
        earlier = sources.get(member.name, {}).get("files", ())
        sources[member.name] = entry | {"files": list(dict.fromkeys([*earlier, *member.origin.files]))}
    return sources


def _companions(files: Sequence[Opened], job: Job) -> dict[str, list[str]]:
    """The files of ids, labels and folds that go with a model's, as a sources YAML lists them."""
    shown: dict[str, list[str]] = {}
    for file in files:
        shared = [job.ids] if job.ids and len(files) == 1 and not file.roles.ids else []
        for one in (*shared, *job.own.get(file.path, ())):
            key = "labels" if one.roles.labels else "folds" if one.roles.fold else "ids"
            shown.setdefault(key, []).append(one.input.file.shown)
    return {key: own for key, own in shown.items() if len(own) == len(files)}


def joining_notes(frame: Frame) -> Iterator[str]:
    yield from frame.notes
    if frame.reordered:
        yield f"The rows of {listing(sorted(frame.reordered))} were in another order, and were joined by id."
    if frame.copies:
        yield f"{frame.copies:,} rows repeat an id, as in repeated CV or padding. Copies were averaged."
    if frame.strangers:
        yield f"{frame.strangers:,} rows have ids that other files lack, and are left out."


def _columns(job: Job, frame: Frame) -> dict[str, Any]:
    """By role, the column of the first file to have one. The only column of an array has no name to keep."""
    files = [
        f for f in (job.labels, job.folds, *job.files) if f and (f.table.named or len(f.table.columns) > 1)
    ]
    has_ids = frame.id_names and not job.files[0].roles.row_number
    columns: dict[str, Any] = {"ids": frame.id_names} if has_ids else {}
    for role in ("labels", "fold", "group", "weight", "model"):
        if names := next(filter(None, (getattr(file.roles, role) for file in files)), None):
            columns[role] = names
    return columns


def _unused_columns(planned: Planned) -> list[str]:
    opened, roles = planned.opened, planned.opened.roles
    used = {*roles.ids, *roles.labels, *roles.facts.values()}
    used.update(name for model in planned.models for name in (*model.columns, model.chosen or ""))
    columns = {} if opened.input.source else opened.table.columns
    return [name for name, column in columns.items() if name not in used and column.filled.size]


def _class_notes(classes: Classes, members: Sequence[Member]) -> Iterator[str]:
    if classes.label_values != classes.names:
        pairs = list(map("{} is {}".format, classes.label_values, classes.names))
        yield f"The labels number the columns: {', '.join(pairs[:6])}{' and so on' * (len(pairs) > 6)}."
    for member in members:
        own = member.origin.classes
        if len(own) == 1:
            yield f"Model {member.name!r} gives the probability of {own[0]!r}, not of the positive class."
        elif own and (lacking := [name for name in classes.names if name not in set(own)]):
            yield f"Model {member.name!r} has no column for {listing(lacking)}, so gives it probability 0."
    if blends := [member.name for member in members if _BLEND_WORDS.intersection(words_of(member.name))]:
        yield (
            f"{listing(blends)} may be a blend of the others. If it was fitted on these rows, leave it out "
            "with --drop."
        )
