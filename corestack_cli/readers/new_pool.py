"""From new files to a pool with the classes, scales and model names of the out-of-fold one."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.pool import Pool
from corestack_cli.core.records import to_plain
from corestack_cli.readers.decode.lazy import Scratch
from corestack_cli.readers.guards import guard_new
from corestack_cli.readers.join.assembly import assemble
from corestack_cli.readers.join.coverage import may_have_gaps
from corestack_cli.readers.join.frame import Frame, RowOrderError
from corestack_cli.readers.join.sheets import Loader
from corestack_cli.readers.join.values import FoldMeans, Member, Members, gaps_error, missing_rows
from corestack_cli.readers.meaning import plan
from corestack_cli.readers.meaning.files import Opened
from corestack_cli.readers.meaning.grouping import Target
from corestack_cli.readers.meaning.job import Job
from corestack_cli.readers.meaning.plan import Planned
from corestack_cli.readers.meaning.roles import Hints
from corestack_cli.readers.meaning.target import Classes
from corestack_cli.readers.naming import respelt
from corestack_cli.readers.oof_pool import labels_of, origins_of, shared_sheets
from corestack_cli.readers.reader import Expected, Reading
from corestack_cli.readers.wording import listing

_ADVICE = "Every model of the blend must predict every row."


@dataclass(frozen=True)
class Known:
    """What was understood of the OOF files."""

    oof: Mapping[str, Any]

    @cached_property
    def classes(self) -> Classes:
        names = tuple(self.oof["classes"])
        values = tuple(self.oof.get("label_values", names))
        return Classes(
            self.oof["task"], names, values, tuple(self.oof.get("unnamed_columns", range(len(names))))
        )

    @property
    def columns(self) -> Mapping[str, Any]:
        return dict(self.oof.get("columns", {}))

    def source(self, model: str) -> Mapping[str, Any]:
        return dict(self.oof.get("sources", {}).get(model, {}))

    def hints(self, model: str = "") -> Hints:
        columns = self.columns
        return Hints(
            ids=columns.get("ids", ()),
            labels=columns.get("labels", ()),
            predictions=self.source(model).get("columns", ()),
            model=columns.get("model"),
        )


def read_new_pool(
    job: Job, expected: Expected, wanted: Sequence[str], threads: int, scratch: Scratch, clue: str = ""
) -> Reading:
    """A pool of exactly the `wanted` models. `clue` is added to the message if one is missing."""
    known = Known(expected.oof)
    files = plan.agree_on_ids(job.files, known.hints())
    plans = _plans(files, known, wanted)
    if not any(planned.opened.roles.model for planned in plans):
        _require_models([model.name for planned in plans for model in planned.models], wanted, job, clue)
    labels = job.labels and plan.keyed_like(job.labels, files, known.hints())
    if labels is not None and not labels.roles.labels:
        labels = plan.with_roles(labels, labels=plan.label_columns(labels, files))
    job = replace(job, files=files, labels=labels and plan.with_roles(labels, fold=None), folds=None)
    frame = _frame(job, plans, known, wanted, expected.labels is not None, threads, scratch)
    _require_models([member.name for member in frame.members], wanted, job, clue)
    members = sorted(frame.members, key=lambda member: member.name)
    if len(wanted) > len(expected.required) or may_have_gaps(members):
        for member in members:
            if (gaps := missing_rows(member.values)).any():
                raise gaps_error(member, gaps, _ADVICE, frame.id_at(int(gaps.argmax())))
    reading = _guarded(frame, members, expected)
    for note in _notes(frame, members, known):
        log.info(note)
    return reading


def _plans(files: Sequence[Opened], known: Known, wanted: Sequence[str]) -> list[Planned]:
    models, classes = known.oof["models"], known.classes
    target = Target(classes.task, classes.names)
    shared = [
        file for file in files if file.input.name not in models or known.source(file.input.name).get("part")
    ]
    only_file = len({file.input.name for file in files}) == 1 or len(shared) == 1
    plans = []
    for file in files:
        own = file not in shared
        try:
            planned = plan.plan_file(
                file, target, alone=not own and plan.is_alone([file]), only_file=only_file
            )
        except InputError:
            if own:
                raise
            continue
        plans.append(_named_as_before(planned, known, own))
    return [
        chosen
        for planned in plans
        if (
            chosen := _only(
                planned, wanted, {f.input.name for f in files if f not in shared}, planned.opened in shared
            )
        ).models
    ]


def _named_as_before(planned: Planned, known: Known, own: bool) -> Planned:
    """Give a file's models their OOF names and, where the file does not say, their OOF column order."""
    models, name = known.oof["models"], planned.opened.input.name
    if planned.opened.roles.model is not None:
        return planned
    names = [model.name for model in planned.models]
    if own and name not in names and not set(names) & set(models):
        names = [name] * len(names)  # A column or a plane for each fold.
    elif not own:
        parts = plan.unique_parts({model: known.source(model).get("part") for model in models})
        if len(names) == 1 and name not in models and planned.opened.table.named:
            names = (
                [plan.column_name(planned.models[0].columns[0])]
                if len(planned.models[0].columns) == 1
                else names
            )
        positional = all(str(part).startswith("#") for part in planned.parts)
        if positional and len(names) != sum(
            str(known.source(model).get("part")).startswith("#") for model in models
        ):
            return replace(planned, models=(), parts=())
        short = [own_name.removeprefix(f"{name}/") for own_name in names]
        names = [
            n if n in models else s if s in models else parts.get(p or "", s)
            for n, s, p in zip(names, short, planned.parts, strict=True)
        ]
        names = respelt(names, models)
    renamed = []
    for model, new_name in zip(planned.models, names, strict=True):
        before = tuple(known.source(new_name).get("classes", ()))
        fits = model.classes is None and len(before) == planned.shape_of(model).width
        renamed.append(replace(model, name=new_name, classes=before if fits else model.classes))
    return replace(planned, models=tuple(renamed))


def _only(planned: Planned, wanted: Sequence[str], with_files: set[str], shared: bool) -> Planned:
    if planned.opened.roles.model is not None:
        return planned
    pairs = [
        (m, part)
        for m, part in zip(planned.models, planned.parts, strict=True)
        if m.name in wanted and not (shared and m.name in with_files)
    ]
    return Planned(planned.opened, tuple(m for m, _ in pairs), tuple(part for _, part in pairs))


def _require_models(found: Sequence[str], wanted: Sequence[str], job: Job, clue: str) -> None:
    if missing := [model for model in wanted if model not in found]:
        raise InputError(
            f"The blend needs the model{'s' * (len(missing) > 1)} {listing(missing, 20)}, but no file or column has "
            f"{'those names' if len(missing) > 1 else 'that name'}. Name each test file as its OOF file is named, apart "
            f"from words such as oof and test, or list them in a sources YAML.{clue}"
        )


def _frame(
    job: Job,
    plans: Sequence[Planned],
    known: Known,
    wanted: Sequence[str],
    labelled: bool,
    threads: int,
    scratch: Scratch,
) -> Frame:
    """Labels that were not asked for are a bonus: where they cannot be used, the rows are read without."""
    scales = {model: scale for model in wanted if (scale := known.source(model).get("scale"))}

    def choose(names: Sequence[str]) -> list[str | None]:
        return [name if name in wanted else None for name in respelt(names, known.oof["models"])]

    loader = Loader(known.classes, scratch, None, scales, choose)
    merges = None if "ids" not in known.columns else not known.oof.get("shared_ids")
    try:
        return assemble(plans, shared_sheets(job, scratch), job.own, loader, "test", threads, merges)
    except InputError as error:
        has_labels = job.labels or job.own or any(planned.opened.roles.labels for planned in plans)
        if labelled or not has_labels or isinstance(error, RowOrderError):
            raise
    bare = [replace(planned, opened=plan.with_roles(planned.opened, labels=())) for planned in plans]
    own = {path: [one for one in listed if not one.roles.labels] for path, listed in job.own.items()}
    return assemble(
        bare, shared_sheets(replace(job, labels=None), scratch), own, loader, "test", threads, merges
    )


def _guarded(frame: Frame, members: Sequence[Member], expected: Expected) -> Reading:
    """Each fold's file is checked by itself, and only then averaged with the model's others."""
    counts = Counter(member.name for member in members)
    parts = [m.name if counts[m.name] == 1 else f"{m.name} ({at + 1})" for at, m in enumerate(members)]
    whole = frame.labels is not None and not np.isnan(frame.labels).any()
    if expected.labels is not None and frame.labels is not None and not whole:
        raise InputError(
            f"{expected.labels}: row {np.isnan(frame.labels).reshape(frame.rows, -1).any(axis=1).argmax() + 1} has no label."
        )
    labels = labels_of(frame, slice(None)) if whole else None
    if labels is not None and expected.labels is None and len(labels) > 1 and (labels == labels[0]).all():
        labels = None  # A placeholder.
    pool = Pool(
        frame.classes.task,
        tuple(parts),
        frame.classes.names,
        frame.rows,
        Members(members, None, _ADVICE),
        labels,
        frame.id_columns(None),
    )
    guarded = guard_new(
        pool,
        expected.oof.get("gauge"),
        align=expected.align,
        files={part: member.file for part, member in zip(parts, members, strict=True)},
        trusted=expected.trust,
        model_of={
            part: member.name for part, member in zip(parts, members, strict=True) if part != member.name
        },
    )
    pool = guarded.pool
    if len(counts) < len(members):
        of_model = [[at for at, member in enumerate(members) if member.name == name] for name in counts]
        pool = replace(pool, models=tuple(counts), predictions=FoldMeans(pool.predictions, of_model))
    return Reading(
        pool, to_plain({"sources": origins_of(members), "gauge": guarded.summary}), guarded.warnings
    )


def _notes(frame: Frame, members: Sequence[Member], known: Known) -> list[str]:
    notes = [
        f"{member.file} holds {member.origin.scale}, where the OOF file of {member.name!r} held {before}. Converted."
        for member in members
        if (before := known.source(member.name).get("scale", member.origin.scale)) != member.origin.scale
    ]
    folded = [name for name, count in Counter(member.name for member in members).items() if count > 1]
    notes += [f"Averaged the folds of {listing(folded)}."] * bool(folded)
    notes += [f"{frame.notes['copies']:,} rows repeat an id. Copies were averaged."] * bool(
        frame.notes["copies"]
    )
    return notes
