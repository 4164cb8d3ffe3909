"""Quantile forecasts in memory as a pool: `(N, Q)` arrays, or data frames with a column for each level."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.settings.shared import NO_GROUPS
from corestack_cli.formats.in_memory import table_in_memory, with_columns
from corestack_cli.inputs.columns import NONE
from corestack_cli.inputs.forecasts.forecast_file import ForecastFile
from corestack_cli.inputs.forecasts.new import new_reading
from corestack_cli.inputs.forecasts.one_file import forecasts_in
from corestack_cli.inputs.forecasts.oof import oof_reading
from corestack_cli.inputs.forecasts.pools import Sources
from corestack_cli.inputs.reader import Reading


class ForecastArrayReader:
    def read_oof(
        self, predictions: Mapping[str, Any], labels: Any, by_row: Mapping[str, Any], settings: OofSettings
    ) -> Reading:
        files = _files(predictions, settings)
        if labels is None:
            return oof_reading(Sources(files), settings, Runtime(jobs=1))
        table = table_in_memory(labels, "the labels")
        settings = replace(
            settings,
            label_col=",".join(table.columns),
            fold_col="folds" if "folds" in by_row else None,
            group_col="groups" if "groups" in by_row else NO_GROUPS,
            weight_col="weights" if "weights" in by_row else None,
        )
        return oof_reading(Sources(files, with_columns(table, by_row)), settings, Runtime(jobs=1))

    def read_new(self, predictions: Mapping[str, Any], expected: Expected) -> Reading:
        settings = OofSettings(quantiles=",".join(expected.oof.classes))
        return new_reading(Sources(_files(predictions, settings)), settings, expected, Runtime(jobs=1))


def _files(predictions: Mapping[str, Any], settings: OofSettings) -> dict[str, ForecastFile]:
    files = {}
    for name in sorted(predictions):
        file = forecasts_in(
            table_in_memory(predictions[name], f"model {name!r}"), replace(settings, id_col=(NONE,))
        )
        if file is None or len(file.models) != 1 or file.layout.level:
            levels = (
                f"each of {len(settings.levels)} levels" if settings.levels else "each level of `quantiles`"
            )
            raise InputError(f"Model {name!r} must have a row for each item, and a column for {levels}.")
        files[file.path] = replace(file, models=[replace(file.models[0], name=name)], label=None, labels=None)
    return files


READER = ForecastArrayReader()
