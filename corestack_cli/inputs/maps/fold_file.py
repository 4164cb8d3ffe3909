"""The `--folds` file: a line for each image, with its fold and perhaps its group and weight."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.formats.cells import filled
from corestack_cli.formats.files import open_file
from corestack_cli.formats.scratch import Scratch
from corestack_cli.inputs.class_names import in_class_order
from corestack_cli.inputs.columns import NONE, named_column
from corestack_cli.inputs.load.facts import row_weights
from corestack_cli.inputs.maps.image_ids import image_id, positions_of
from corestack_cli.inputs.names import is_fold, is_id


@dataclass(frozen=True)
class FoldFile:
    folds: Ints | None = None
    groups: Ints | None = None
    weights: Floats | None = None


def read_fold_file(
    settings: OofSettings, ids: Sequence[str] | None, n_images: int, scratch: Scratch
) -> FoldFile:
    """Joined by id where both sides have one, else by position."""
    if settings.time_col:
        raise InputError("For segmentation, give folds that follow time and --time-ordered, not --time-col.")
    if settings.folds is None:
        if settings.fold_col or settings.named_group_col or settings.weight_col:
            raise InputError(
                "For segmentation, --fold-col, --group-col and --weight-col need a --folds file."
            )
        return FoldFile()
    table = open_file(settings.folds, scratch)

    group = named_column(table, settings.named_group_col, "--group-col")
    weight = named_column(table, settings.weight_col, "--weight-col")
    free = [name for name in table.columns if name not in (group, weight)]
    fold = named_column(table, settings.fold_col, "--fold-col") or next(filter(is_fold, free), None)
    if fold is None and len(free) == len(table.columns):
        if len(free) > 1:
            raise InputError(f"{table.path} has no column named like a fold. Name it with --fold-col.")
        fold = free[0]
    free = [name for name in free if name != fold]
    key = None
    if NONE not in settings.id_col:
        key = named_column(table, next(iter(settings.id_col), None), "--id-col")
        key = key or next(filter(is_id, free), next(iter(free), None))
    cells = {name: table.columns[name].cells() for name in (fold, group, weight, key) if name}

    def texts(name: str, rows: Ints | None = None) -> list[str]:
        column = cells[name] if rows is None else cells[name].take(rows)
        return filled(column, f"{table.path}, column {name!r}").texts()

    if key is not None and ids is not None:
        own = [image_id(name) for name in texts(key)]
        if len(set(own)) < len(own):
            advice = "Keep one row for each" if settings.id_col else "Name the id with --id-col"
            raise InputError(f"{table.path}: {key!r} does not tell the images apart. {advice}.")
        rows = np.array(positions_of(ids, own, f"{table.path}, column {key!r},"))
    else:
        rows = np.arange(len(next(iter(cells.values()))))
        if len(rows) != n_images:
            raise InputError(f"{table.path} has {len(rows):,} rows, and the maps have {n_images:,} images.")
    folds, groups = (_in_order(texts(name, rows)) if name else None for name in (fold, group))
    weights = row_weights(cells[weight], rows) if weight else None
    return FoldFile(folds, groups, weights)


def _in_order(texts: Sequence[str]) -> Ints:
    position = {name: index for index, name in enumerate(in_class_order(set(texts)))}
    return np.array([position[text] for text in texts], np.int32)
