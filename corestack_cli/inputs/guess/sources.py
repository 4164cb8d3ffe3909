"""A proposed model as the plan states it: its classes, its scale, and how its files make one."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from corestack_cli.core.conversion import Scale
from corestack_cli.core.errors import InputError
from corestack_cli.core.scales import detect_scale
from corestack_cli.core.targets import Classes, Values
from corestack_cli.inputs.classes import ClassIndex
from corestack_cli.inputs.guess.models import Proposal, is_part
from corestack_cli.inputs.guess.row_keys import has_ids, share_of_rows
from corestack_cli.inputs.guess.sample import FileSample
from corestack_cli.inputs.plan import Combine, FilePlan, Source


def source_of(proposal: Proposal, classes: ClassIndex, scale: Scale, numbers: tuple[int, ...] = ()) -> Source:
    """`numbers` are those of the classes in any hard labels, if they are known already."""
    group, file = proposal.group, proposal.file
    stated = file.stated.classes if file.stated else ()
    if stated and len(stated) != group.width:
        raise InputError(
            f"Model {proposal.name!r} lists {len(stated)} classes, but {file.path} has "
            "another number of columns."
        )
    is_hard = scale == "hard labels"
    indices = (
        [] if is_hard else classes.columns_of(proposal.where, group.width, stated or group.headers).tolist()
    )
    is_usual = indices in ([*range(len(classes.names))], [len(classes.names) - 1])
    return Source(
        file.path,
        group.columns,
        () if is_usual else tuple(classes.names[index] for index in indices),
        scale,
        file.where,
        group.confidence_in or (file.stated.confidence_in if file.stated else None),
        proposal.part,
        (numbers or _numbers(proposal, classes)) if is_hard else (),
        **{
            kind: companion.path
            for kind, companion in file.beside.items()
            if not (kind == "ids" and file.roles.ids)
        },
    )


def _numbers(proposal: Proposal, classes: ClassIndex) -> tuple[int, ...]:
    file = proposal.file
    if file.stated and file.stated.numbers:
        return file.stated.numbers
    return classes.numbering(file.files.column(file.table, proposal.group.columns[0]).cells().coded().values)


def scale_of(proposal: Proposal, classes: ClassIndex) -> Scale:
    group, stated = proposal.group, proposal.file.stated
    if isinstance(classes.target, Values):
        return "values"
    if stated and stated.scale and stated.scale != "values":
        return stated.scale
    if group.is_hard:
        return "hard labels"
    scale = detect_scale(group.values, isinstance(classes.target, Classes) and group.width > 1)
    return scale or refuse_scale(proposal, "probabilities, percentages or logits")


def refuse_scale(proposal: Proposal, expected: str) -> Scale:
    values = proposal.group.values
    raise InputError(
        f"{proposal.where}: values from {np.nanmin(values):.4g} to {np.nanmax(values):.4g} are not "
        f"{expected}. Save probabilities, or state the `scale` in a sources YAML."
    )


def how_to_combine(proposals: Sequence[Proposal], whole: Collection[int]) -> Combine | None:
    """`whole` are the likely counts of all the rows."""
    if len(proposals) == 1:
        return None
    first, second = (proposal.file for proposal in proposals[:2])
    if has_ids(first) and has_ids(second):
        lists_every_row = share_of_rows(first, second) == 1
    else:
        lists_every_row = first.path == second.path or all(p.file.n_rows in whole for p in proposals)
    if not lists_every_row or any(proposal.file.n_rows != first.n_rows for proposal in proposals):
        return "parts" if is_part(first) else "folds"
    filled = [
        np.nan_to_num(p.group.values).any(axis=1) for p in proposals if p.group.values.dtype.kind == "f"
    ]
    return "overlay" if filled and np.sum(filled, axis=0).max() <= 1 else "average"


def file_plans(
    used: Sequence[FileSample], labels: FileSample | None = None, folds: FileSample | None = None
) -> dict[str, FilePlan]:
    """Of the models' files and those beside them, and of the files of `labels` and `folds` for them all."""

    def plan_of(file: FileSample) -> FilePlan:
        return FilePlan(file.table.csv, file.roles.ids, file.roles.labels, file.roles.fold)

    plans = {own.path: plan_of(own) for file in used for own in (*file.beside.values(), file)}
    if labels is not None:
        plans[labels.path] = plan_of(labels if folds is None else labels.with_roles(fold=()))
    if folds is not None:
        own_labels = labels.roles.labels if labels and labels.path == folds.path else ()
        plans[folds.path] = replace(plan_of(folds), label_col=own_labels)
    return plans
