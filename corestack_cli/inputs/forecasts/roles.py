"""What the columns of a table of forecasts are for, by their names."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from corestack_cli.inputs import names
from corestack_cli.inputs.naming import words_of

_LEVELS = ("output_type_id", "quantile", "quantile_level")
_VALUES = ("value", "predicted", "prediction", "pred", "forecast", "y_pred", "yhat")
_TYPES = ("output_type", "type")
_ORIGINS = ("cutoff", "origin", "reference_date", "forecast_date", "round_id")
_DUE = ("time", "valid_time", "target_time")
_OBSERVED = ("observation", "oracle_value")
_SERIES = frozenset({"location", "series", "item", "geo", "region", "store"})
_HORIZONS = frozenset({"horizon", "lead", "step", "h"})


@dataclass(frozen=True)
class LongColumns:
    """Of a table with a line for each level, as a forecast hub's are."""

    level: str
    value: str
    output_type: str | None


def long_columns(columns: Collection[str]) -> LongColumns | None:
    by_spelling = {names.spelt(name): name for name in columns}
    level, value, kind = (
        next(filter(None, map(by_spelling.get, known)), None) for known in (_LEVELS, _VALUES, _TYPES)
    )
    return LongColumns(level, value, kind) if level and value else None


def is_origin(name: str) -> bool:
    """Whether it says when a forecast was made."""
    return any(f"_{known}_" in f"_{names.spelt(name)}_" for known in _ORIGINS)


def is_due(name: str) -> bool:
    """Whether it may give the time that is forecast."""
    return (names.is_time(name) or names.spelt(name) in _DUE) and not is_origin(name)


def is_time(name: str) -> bool:
    return is_origin(name) or is_due(name)


def is_horizon(name: str) -> bool:
    return not _HORIZONS.isdisjoint(words_of(name))


def is_key(name: str) -> bool:
    """Whether its name says that it helps to tell the rows apart."""
    is_series = not _SERIES.isdisjoint(words_of(name))
    return names.is_id(name) or is_time(name) or is_horizon(name) or is_series


def label_rank(name: str) -> int:
    return names.SURE_LABEL if names.spelt(name) in _OBSERVED else names.label_rank(name)


def likeliest_labels(columns: Iterable[str]) -> list[str]:
    """Those whose names are equally the most like a label's."""
    ranks = {name: rank for name in columns if (rank := label_rank(name))}
    return [name for name, rank in ranks.items() if rank == max(ranks.values())]
