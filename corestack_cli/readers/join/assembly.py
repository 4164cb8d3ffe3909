"""Laying every planned file onto one frame."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.readers import limits
from corestack_cli.readers.decode.cells import ArrayCells
from corestack_cli.readers.join.facts import fold_numbers
from corestack_cli.readers.join.frame import Frame, Placement
from corestack_cli.readers.join.sheets import Loader, Sheet, end_to_end, load_facts
from corestack_cli.readers.meaning.files import Opened
from corestack_cli.readers.meaning.plan import Planned
from corestack_cli.readers.naming import Side

_GLANCE_ROWS = 200


def assemble(
    plans: Sequence[Planned],
    shared: Sequence[Sheet],
    own: Mapping[str, Sequence[Opened]],
    loader: Loader,
    side: Side,
    threads: int,
    merges: bool | None = None,
    drops_strangers: bool = False,
) -> Frame:
    """`shared` are files of labels or folds for all the models, and `own` those for one file, by its path.

    OOF rows take the label file's order where ids allow it, and otherwise the order that most files have.
    """
    bundles = _bundles(plans)
    sheets = _sheets(bundles, own, loader, side, threads)
    first = next(sheets, None)
    if first is None:
        raise InputError(f"{plans[0].opened.path} holds none of the models that are needed.")
    numbered = bundles[0][0].opened.roles.row_number is not None
    if numbered:
        shared = [_with_row_numbers(sheet, first) for sheet in shared]
    keyed = (s for s in shared if len(s.ids) == len(first.ids) or not first.ids)
    base = next(keyed, first) if side == "oof" else first
    if base is first and numbered and (numbers := [*first.ids.values()][0].numbers()) is not None:
        base = first.take(np.argsort(numbers, kind="stable"))
    frame = Frame.around(base, loader.classes, loader.scratch, merges if first.ids else False)
    if not first.ids:
        frame.shared_ids = None
    frame.drops_strangers = drops_strangers
    for sheet in shared:
        frame.add_facts(sheet)
    for sheet in chain([first], sheets):
        frame.add_models(sheet, _by_fold(sheet, frame) if side == "oof" else None)
        limits.at_most(len({member.name for member in frame.members}), limits.MODELS, "models", sheet.file)
    return frame


def _bundles(plans: Sequence[Planned]) -> list[list[Planned]]:
    """The files of each model's folds together, led by a bundle in the commonest order of ids."""
    by_models: dict[tuple[str, ...], list[Planned]] = {}
    for planned in sorted(plans, key=lambda p: (p.opened.input.name, p.opened.input.fold or 0)):
        names = (planned.opened.input.name, *sorted({model.name for model in planned.models}))
        by_models.setdefault(names, []).append(planned)
    orders = {names: _order_of(bundle[0].opened) for names, bundle in by_models.items()}
    votes = Counter(orders.values())
    ranked = sorted(
        by_models, key=lambda names: (not orders[names], -votes[orders[names]], not _is_sorted(orders[names]))
    )
    return [by_models[names] for names in ranked]


def _order_of(opened: Opened) -> tuple[tuple[object, ...], ...]:
    return tuple(tuple(opened.table.columns[name].head[:_GLANCE_ROWS].tolist()) for name in opened.roles.ids)


def _is_sorted(order: tuple[tuple[object, ...], ...]) -> bool:
    return bool(order) and np.array_equal(np.sort(np.array(order[0])), order[0])


def _sheets(
    bundles: Sequence[Sequence[Planned]],
    own: Mapping[str, Sequence[Opened]],
    loader: Loader,
    side: Side,
    threads: int,
) -> Iterator[Sheet]:
    for sheets in loader.each(bundles, threads):
        by_models: dict[tuple[str, ...], list[Sheet]] = {}
        for sheet in sheets:
            for companion in own.get(sheet.file, ()):
                sheet = _with_companion(sheet, load_facts(companion, loader.scratch, loader.ignored))
            by_models.setdefault(tuple(member.name for member in sheet.members), []).append(sheet)
        for names in sorted(by_models):
            folds = by_models[names]
            if side == "test" and _are_same_rows(folds):
                yield from folds
            else:
                yield end_to_end(
                    [
                        replace(s, facts={"fold": ArrayCells(np.full(s.rows, at))} | {**s.facts})
                        for at, s in enumerate(folds)
                    ]
                    if len(folds) > 1
                    else folds
                )


def _are_same_rows(folds: Sequence[Sheet]) -> bool:
    """Test files of a model's folds predict the same rows, unless their ids or lengths say otherwise."""
    first = folds[0]
    if len(folds) == 1 or not first.ids or not folds[1].ids:
        return True
    from corestack_cli.readers.join import keys

    return bool((keys.find_keys(*(keys.texts_of([*sheet.ids.values()]) for sheet in folds[:2])) >= 0).any())


def _with_companion(sheet: Sheet, companion: Sheet) -> Sheet:
    if companion.rows != sheet.rows:
        raise InputError(
            f"{companion.file} has {companion.rows:,} rows, but {sheet.file} beside it has {sheet.rows:,}."
        )
    return replace(
        sheet,
        ids=sheet.ids or companion.ids,
        truth=sheet.truth or companion.truth,
        facts={**companion.facts, **sheet.facts},
    )


def _with_row_numbers(sheet: Sheet, model: Sheet) -> Sheet:
    """A data frame's index points at the rows of the label file, counted from 0 or, in R, from 1."""
    name, cells = next(iter(model.ids.items()))
    numbers = cells.numbers()
    if sheet.ids or numbers is None or not 0 <= numbers.min() <= numbers.max() <= sheet.rows:
        return sheet
    first = int(
        numbers.max() == sheet.rows or (numbers.min() > 0 and name in (".row", "rowIndex", "row_ids"))
    )
    return replace(sheet, ids={name: ArrayCells(np.arange(first, sheet.rows + first))})


def _by_fold(sheet: Sheet, frame: Frame) -> Placement | None:
    """Files of single folds with no ids go to the rows that the fold file gives those folds."""
    if (sheet.ids and frame.ids) or "" not in frame.folds or len(sheet.members[0].origin.files) < 2:
        return None
    folds, own = frame.folds[""], fold_numbers(sheet.facts["fold"])
    rows = np.flatnonzero(folds >= 0)
    if not np.array_equal(np.bincount(folds[rows]), np.bincount(own[own >= 0])) or len(rows) != sheet.rows:
        raise InputError(
            f"The folds of {sheet.file} have {np.bincount(own + 1)[1:].tolist()} rows, but those of the fold file have "
            f"{np.bincount(folds[rows]).tolist()}. Save ids with each fold's predictions."
        )
    targets = np.empty(sheet.rows, np.intp)
    targets[np.argsort(own, kind="stable")] = rows[np.argsort(folds[rows], kind="stable")]
    frame.by_id = False
    return Placement.of(targets, frame.rows)
