"""A file of labels or folds, matched to the rows of a pool of forecasts."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing, rows_text
from corestack_cli.formats.cells import Coded
from corestack_cli.formats.table import FileTable, unnamed
from corestack_cli.inputs import names
from corestack_cli.inputs.columns import named_column
from corestack_cli.inputs.forecasts import roles
from corestack_cli.inputs.forecasts.forecast_file import numbers_of
from corestack_cli.inputs.forecasts.joining import JoinedForecasts, differ
from corestack_cli.inputs.forecasts.keys import end_to_end, numbered, shown, taken
from corestack_cli.inputs.forecasts.long_tables import are_quantiles
from corestack_cli.inputs.times import times_of

_VERSION = "as_of"


@dataclass(frozen=True)
class RowFile:
    table: FileTable
    keys: Collection[str]
    """Its columns that the rows were matched by."""
    lines: Ints
    """Those of its lines that are of the pool's rows."""
    key_of_line: Ints
    key_of_row: Ints
    """Lines and rows with the same number belong together."""
    ids: dict[str, Coded]

    @classmethod
    def matched(cls, table: FileTable, joined: JoinedForecasts) -> "RowFile":
        """By the keys that it shares with the forecasts and by the time forecast, or else by position."""
        n_lines, pairs = next(iter(table.columns.values())).shape[0], _paired_keys(table, joined)
        if not pairs:
            if n_lines != joined.n_rows:
                has = f" It has none of their ids, {listing(joined.keys)}." if joined.keys else ""
                raise InputError(
                    f"{table.path} has {rows_text(n_lines)}, and the forecasts {joined.n_rows:,}.{has}"
                )
            return cls(table, (), np.arange(n_lines), np.arange(n_lines), np.arange(n_lines), joined.ids)
        both = [
            end_to_end([joined.columns[key], table.columns[own].cells().coded()])
            for key, own in pairs.items()
        ]
        of_rows, of_lines = np.split(numbered(both, joined.n_rows + n_lines), [joined.n_rows])
        lines = _current_lines(table, of_lines)
        lines = lines[of_lines[lines] <= of_rows.max()]
        if not len(lines):
            theirs = {own: table.columns[own].cells().coded() for own in pairs.values()}
            ours = {key: joined.columns[key] for key in pairs}
            raise InputError(
                f"No row of {table.path} is one that was forecast: it starts with {shown(theirs, 0)}, and "
                f"the forecasts with {shown(ours, 0)}."
            )
        return cls(table, list(pairs.values()), lines, of_lines[lines], of_rows, joined.ids)

    @property
    def _line_of_row(self) -> Ints:
        """-1 for a row that the file lacks."""
        by_key = np.full(self.key_of_row.max() + 1, -1)
        by_key[self.key_of_line] = self.lines
        return by_key[self.key_of_row]

    def column(self, name: str) -> Coded:
        coded = self.table.columns[name].cells().coded()
        return taken(Coded(coded.values, np.append(coded.codes, -1)), self._line_of_row)

    def label_column(self, stated: str | None) -> str:
        if found := named_column(self.table, stated, "--label-col"):
            return found
        rest = [n for n, own in self.table.columns.items() if own.numbers is not None and n not in self.keys]
        rest = [n for n in rest if not (roles.is_key(n) or names.is_fold(n) or n == unnamed(0))] or rest
        best = roles.likeliest_labels(rest) or [name for name in rest if name.lower() == "value"] or rest
        if len(best) != 1:
            raise InputError(
                f"Which column of {self.table.path} is the label? It could be "
                f"{listing(best or self.table.columns, 12)}. Name it with --label-col."
            )
        return best[0]

    def labels(self, name: str) -> Floats:
        """NaN for a row that has none yet."""
        column, path = self.table.columns[name], self.table.path
        if column.numbers is None or column.junk or np.prod(column.shape[1:]) > 1:
            raise InputError(f"{path}: {name!r} must hold one number for each row, or an empty cell.")
        values = numbers_of(self.table, [name])[:, 0]
        is_given = ~np.isnan(values[self.lines])
        keys, given = self.key_of_line[is_given], values[self.lines][is_given]
        by_key = np.full(self.key_of_row.max() + 1, np.nan)
        by_key[keys] = given
        if (differing := differ(by_key[keys], given)).any():
            row = int((self.key_of_row == keys[differing.argmax()]).argmax())
            raise InputError(
                f"{path} has several labels for {shown(self.ids, row)}, matched by {listing(self.keys)}. "
                "Give its id columns the names that the forecasts give them."
            )
        return by_key[self.key_of_row]


def _paired_keys(table: FileTable, joined: JoinedForecasts) -> dict[str, str]:
    """The file's column for each key that it has."""
    by_spelling = {names.spelt(name): name for name in table.columns if table.named}
    pairs = {key: by_spelling[names.spelt(key)] for key in joined.keys if names.spelt(key) in by_spelling}
    ours = [key for key in joined.keys if key not in pairs]
    theirs = [name for name in by_spelling.values() if name not in pairs.values()]
    due, dates = ([name for name in columns if roles.is_due(name)] for columns in (ours, theirs))
    if len(due) == len(dates) == 1:
        return pairs | {due[0]: dates[0]}
    if not pairs and len(ours) == len(ids := list(filter(names.is_id, theirs))) == 1:
        return {ours[0]: ids[0]}
    is_one_for_each = (
        numbered((joined.columns[key] for key in pairs), joined.n_rows).max() == joined.n_rows - 1
    )
    if pairs and not is_one_for_each and not any(map(roles.is_due, pairs)):
        raise InputError(
            f"{table.path} shares only {listing(pairs)} with the forecasts, whose rows also differ in "
            f"{listing(ours)}. Both need a column of the time that is forecast, as target_end_date or ds."
        )
    return pairs


def _current_lines(table: FileTable, keys: Ints) -> Ints:
    """Of a hub's target data: the lines for quantiles, and of each observation its latest version."""
    is_current = np.ones(len(keys), bool)
    if "output_type" in table.columns:
        is_current = are_quantiles(table.columns["output_type"].cells().coded())
    if _VERSION in table.columns:
        versions = np.where(
            is_current, times_of(table.columns[_VERSION].cells(), f"{table.path}: {_VERSION}"), -np.inf
        )
        latest = np.full(keys.max() + 1, -np.inf)
        np.maximum.at(latest, keys, versions)
        is_current &= versions == latest[keys]
    return np.flatnonzero(is_current)
