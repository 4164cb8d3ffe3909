"""From files of forecasts, once joined, to a pool."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.wording import listing
from corestack_cli.formats.table import FileTable
from corestack_cli.inputs.forecasts.forecast_file import ForecastFile
from corestack_cli.inputs.forecasts.joining import JoinedForecasts
from corestack_cli.inputs.forecasts.row_files import RowFile
from corestack_cli.inputs.forecasts.timing import Columns

INAPPLICABLE = {
    "positive": "it has no classes",
    "align": "a forecast that is upside down cannot be told from one that crosses",
    "on_missing": "any model may lack any row",
}


@dataclass(frozen=True)
class Sources:
    """Files by the names that the manifest gives them."""

    forecasts: Mapping[str, ForecastFile]
    labels: FileTable | None = None
    folds: FileTable | None = None

    @property
    def models(self) -> set[str]:
        return {model.name for file in self.forecasts.values() for model in file.models}


def with_models(sources: Sources, models: Sequence[str]) -> list[ForecastFile]:
    wanted = set(models)
    files = [
        replace(file, models=[m for m in file.models if m.name in wanted])
        for file in sources.forecasts.values()
    ]
    return [file for file in files if file.models] or files


def pool_of(
    joined: JoinedForecasts, files: Sequence[ForecastFile], sources: Sources, settings: OofSettings
) -> tuple[Pool, str | None, Columns]:
    """With the name of its label, and every column that says something of its rows."""
    labels, label = joined.labels, next((file.label for file in files if file.label), None)
    columns: dict[str, Any] = {name: partial(joined.columns.__getitem__, name) for name in joined.columns}
    for table in filter(None, (sources.folds, sources.labels)):
        matched = RowFile.matched(table, joined)
        if table is sources.labels:
            labels = matched.labels(label := matched.label_column(settings.label_col))
        others = [
            n for n, own in table.columns.items() if n not in (label, *matched.keys) and len(own.shape) == 1
        ]
        if table is sources.folds and len(others) == 1:
            columns[settings.fold_col or "fold"] = partial(matched.column, others[0])
        columns = {name: partial(matched.column, name) for name in others} | columns
    if labels is not None:
        labels = np.where(labels == settings.ignore_label, np.nan, labels)
    ids = {name: own.by_row(own.values, "", object) for name, own in joined.ids.items()}
    has_labels = labels is not None and not np.isnan(labels).all()
    pool = Pool(
        "quantile",
        joined.models,
        joined.target.names,
        joined.n_rows,
        joined.forecasts,
        labels if has_labels else None,
        ids,
    )
    return pool, label, columns


def files_by_model(sources: Sources, models: Sequence[str]) -> dict[str, dict[str, list[str]]]:
    by_model: dict[str, list[str]] = {name: [] for name in models}
    for shown, file in sources.forecasts.items():
        for model in file.models:
            by_model.get(model.name, []).append(shown)
    return {name: {"files": files} for name, files in by_model.items()}


def skipping_notes(files: Sequence[ForecastFile], targets: Sequence[str], others: Sequence[str]) -> list[str]:
    types = dict.fromkeys(name for file in files for name in file.other_types)
    notes = [f"Skipped the output types that are not quantiles: {listing(types)}."] if types else []
    if others:
        notes.append(
            f"Read the target {listing(targets)}, and skipped {listing(others)}. --hub-target chooses."
        )
    return notes
