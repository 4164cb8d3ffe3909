"""Which of a user's files hold quantile forecasts, and whose they are."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import PurePath

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.core.scales import is_distribution
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.formats.cells import Coded
from corestack_cli.formats.files import column_names, open_file
from corestack_cli.formats.scratch import Scratch
from corestack_cli.formats.table import CsvOptions, FileTable, NoRowsError
from corestack_cli.inputs import names
from corestack_cli.inputs.discover import InputFile, suffix_of
from corestack_cli.inputs.forecasts import roles
from corestack_cli.inputs.forecasts.forecast_file import ForecastFile
from corestack_cli.inputs.forecasts.headers import LevelColumns, level_columns
from corestack_cli.inputs.forecasts.one_file import forecasts_in
from corestack_cli.inputs.forecasts.timing import times_in
from corestack_cli.inputs.forecasts.wide_tables import groups_in
from corestack_cli.inputs.guess.folder import TABLES, list_folder, says_predictions
from corestack_cli.inputs.naming import Side, files_of_side, match_names, model_names, respelt
from corestack_cli.storage.blocks import map_ordered

_ARRAYS = {".npy", ".npz", ".safetensors", ".zarr"}
_OF_A_ROUND = re.compile(
    r"[_\-]?(\d{4}-\d\d-\d\d|(?<![a-z])((window|cutoff|round)_?\d+|(cv|backtest|forecasts?|future)$))[_\-]?"
)
_WINDOW = "window_origin"
_HUB_LABELS = "target-data"
_GLANCED_ROWS = 1000
_RISING_SHARE = 0.8
_FILE_BYTES = 64 * 2**20


@dataclass(frozen=True)
class ForecastFolder:
    files: Mapping[InputFile, ForecastFile]
    """With every model named."""
    label_files: Sequence[InputFile]
    skipped: Mapping[str, str]


def look_like_forecasts(sources: Sequence[str], settings: OofSettings) -> bool:
    """By a few of the files, of which at least half of those that hold predictions must be forecasts."""
    folder = list_folder(sources, [settings.labels, settings.folds, settings.costs])
    files = [file for file in folder.data if file not in folder.kinds and _HUB_LABELS not in file.parts]
    files = [file for file in files if says_predictions(file)] or files
    votes = [_vote(files[at], settings) for at in {0, len(files) // 2, len(files) - 1} if files]
    return votes.count(True) >= max(votes.count(False), 1)


def _vote(file: InputFile, settings: OofSettings) -> bool | None:
    """`None` for a file with no sign of predictions. Whatever is wrong with one is for its reader to say."""
    with Scratch() as scratch, suppress(InputError):
        columns = column_names(file.path, scratch) if suffix_of(file.path) in TABLES else []
        long = roles.long_columns(columns)
        if long and long.output_type and names.spelt(long.level) != "quantile":
            return True
        if long or any(len(group.levels) > 1 for group in level_columns(columns)):
            table = open_file(file.path, scratch)
            if long is None:
                return _is_of_quantiles(table, settings)
            # Levels repeat, and a rank that is also called `quantile` does not.
            levels = table.columns[long.level].cells().coded()
            return 2 * len(levels.values) <= len(levels.codes) and forecasts_in(table, settings) is not None
        if any(map(names.is_prediction, columns)):
            return False
    return False if says_predictions(file) or suffix_of(file.path) in _ARRAYS else None


def _is_of_quantiles(table: FileTable, settings: OofSettings) -> bool:
    """And not of point forecasts, with a few bounds or with features whose names look like levels."""
    groups = [group for group in groups_in(table, settings) if group.are_intervals or _rise(table, group)]
    taken = {name for group in groups for name in (*group.levels, group.owner)}
    others = [name for name, own in table.columns.items() if name not in taken and own.numbers is not None]
    points = [name for name in others if names.is_prediction(name) or names.is_learner(name)]
    has_point = bool(points) or any(group.owner in table.columns for group in groups)

    def is_a_forecast(group: LevelColumns) -> bool:
        """`lag_q50` is a feature."""
        is_a_model = not group.model or names.is_prediction(group.owner) or names.is_learner(group.owner)
        return 0.5 in group.levels.values() and (is_a_model or not points)

    whole = [group for group in groups if group.are_intervals or not has_point or is_a_forecast(group)]
    return len(whole) >= max(len(points), 1)


def _rise(table: FileTable, group: LevelColumns) -> bool:
    values = table.matrix(sorted(group.levels, key=group.levels.__getitem__))[0:_GLANCED_ROWS]
    steps = np.diff(values[np.isfinite(values).all(axis=1)], axis=1)
    mostly_rise = steps.any() and np.mean(steps[steps != 0] > 0) > _RISING_SHARE
    return bool(mostly_rise) and not is_distribution(values)


def read_folder(
    sources: Sequence[str], side: Side, settings: OofSettings, runtime: Runtime, models: Sequence[str] = ()
) -> ForecastFolder:
    """New files are named for the `models` where they can be."""
    folder = list_folder(sources, [settings.labels, settings.folds, settings.costs])
    skipped = {file.shown: why for file, why in folder.skipped.items()}
    readable = [file for file in folder.data if file.named or suffix_of(file.path) in TABLES | _ARRAYS]
    labelling = [f for f in readable if folder.kinds.get(f) == "labels" or _HUB_LABELS in f.typed_parts]
    rest = [file for file in readable if file not in labelling]
    of_side = {*files_of_side([file for file in rest if not _is_of_a_hub(file)], side)}
    wanted = [file for file in rest if file in of_side or _is_of_a_hub(file)]
    alike = [list(own) for _, own in groupby(wanted, lambda f: f.parts[:-1] if _is_of_a_hub(f) else f)]
    here = replace(runtime, scheduler=None)
    read = map_ordered(partial(_read, settings), alike, here, "Reading the files", _FILE_BYTES)
    found = {file: own for each in read for file, own in each.items()}
    for file in wanted:
        if file not in found and (file.named or says_predictions(file) or suffix_of(file.path) in _ARRAYS):
            _refuse_if_a_model(file, found, settings)
    named = _named(found, models)
    files = _with_windows(_of_side(named, side))
    skipped |= {file.shown: "no quantile forecasts" for file in wanted if file not in found}
    other_side = "forecasts of the future" if side == "oof" else "a backtest"
    skipped |= {file.shown: other_side for file in named if file not in files}
    if not files:
        raise InputError(
            f"Found no quantile forecasts in {', '.join(sources[:5])}. Name each column for its level, as "
            "q05 or 0.05, or give the levels with --quantiles."
        )
    return ForecastFolder(files, files_of_side(labelling, side) if labelling else [], skipped)


def _read(settings: OofSettings, files: Sequence[InputFile]) -> dict[InputFile, ForecastFile]:
    """Those with forecasts. A team writes its files alike, and finding out how is a third of a read."""
    found: dict[InputFile, ForecastFile] = {}
    csv, header = None, set[str]()
    for file in files:
        with Scratch() as scratch, suppress(NoRowsError):
            table = _open_as(file.path, scratch, csv)
            if table is None or table.columns.keys() != header:
                table = open_file(file.path, scratch)
            csv, header = table.csv, set(table.columns)
            if (forecasts := forecasts_in(table, settings)) is not None:
                found[file] = forecasts
    return found


def _open_as(path: str, scratch: Scratch, csv: CsvOptions | None) -> FileTable | None:
    with suppress(InputError):
        return None if csv is None else open_file(path, scratch, csv)
    return None


def _refuse_if_a_model(
    file: InputFile, found: Mapping[InputFile, ForecastFile], settings: OofSettings
) -> None:
    """An array of another width would otherwise be lost without a word."""
    if (
        suffix_of(file.path) in _ARRAYS
        and settings.levels
        and (file.named or says_predictions(file) or not found)
    ):
        raise InputError(
            f"{file.path} has no array of rows with a column for each of {len(settings.levels)} levels."
        )


def _is_of_a_hub(file: InputFile) -> bool:
    """As `team-model/2024-01-06-team-model.csv` is."""
    return len(file.parts) > 1 and file.parts[-1].endswith(f"-{file.parts[-2]}")


def _named(files: Mapping[InputFile, ForecastFile], models: Sequence[str]) -> dict[InputFile, ForecastFile]:
    """A model that its file does not name is named by that file, less what it says of its round."""

    def undated(file: InputFile) -> InputFile:
        if not any(map(roles.is_time, files[file].keys)):
            return file
        name = _OF_A_ROUND.sub("", file.parts[-1]) or "predictions"
        return replace(file, path=str(PurePath(file.path).with_name(name + suffix_of(file.path))))

    plain = [file for file in files if not _is_of_a_hub(file)]
    bare = list(map(undated, plain))
    of_file = dict(zip(plain, match_names(bare, models) if models else model_names(bare), strict=True))
    named = {}
    for file, own in files.items():
        called = [model.name or of_file.get(file) or file.parts[-2] for model in own.models]
        called = respelt(called, models) if models and file in of_file else called
        named[file] = replace(
            own, models=[replace(m, name=n) for m, n in zip(own.models, called, strict=True)]
        )
    return named


def _of_side(files: Mapping[InputFile, ForecastFile], side: Side) -> dict[InputFile, ForecastFile]:
    """Where the same models have files with labels and without, the latter are of the future."""
    past = {model.name for own in files.values() if own.label for model in own.models}
    future = [f for f, own in files.items() if not own.label and past.issuperset(m.name for m in own.models)]
    if not (past and future):
        return dict(files)
    return {file: own for file, own in files.items() if (file in future) == (side == "test")}


def _with_windows(files: dict[InputFile, ForecastFile]) -> dict[InputFile, ForecastFile]:
    """Where nothing says when forecasts were made, a model's files that start apart are rounds."""
    starts: dict[InputFile, str] = {}
    for file, own in files.items():
        times = [name for name in own.keys if roles.is_due(name)]
        if len(times) != 1 or any(roles.is_origin(n) or roles.is_horizon(n) for n in own.columns):
            return files
        dates = own.columns[times[0]]
        starts[file] = dates.values[int(times_in(dates, times[0]).argmin())]
    by_model: dict[str, list[str]] = {}
    for file, own in files.items():
        for model in own.models:
            by_model.setdefault(model.name, []).append(starts[file])
    if not all(1 < len(set(own)) == len(own) for own in by_model.values()):
        return files
    return {
        file: replace(
            own,
            columns={**own.columns, _WINDOW: Coded((starts[file],), np.zeros(own.n_rows, np.int32))},
            keys=(*own.keys, _WINDOW),
        )
        for file, own in files.items()
    }
