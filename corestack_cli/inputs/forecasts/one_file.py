"""Finds which layout of forecasts a file has."""

from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.formats.table import FileTable
from corestack_cli.inputs.forecasts import roles
from corestack_cli.inputs.forecasts.forecast_file import ForecastFile
from corestack_cli.inputs.forecasts.long_tables import of_lines
from corestack_cli.inputs.forecasts.wide_tables import groups_in, of_arrays, of_columns


def forecasts_in(table: FileTable, settings: OofSettings) -> ForecastFile | None:
    """`None` if it holds none."""
    if long := roles.long_columns(table.columns):
        return of_lines(table, long, settings)
    if groups := groups_in(table, settings):
        return of_columns(table, groups, settings)
    return of_arrays(table, settings) if settings.levels else None
