"""Settings of `oof`: what cannot be guessed from the files."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.option import option
from corestack_cli.core.settings.shared import (
    ALIGN_HELP,
    DROP_HELP,
    GROUP_COL_HELP,
    ID_COL_HELP,
    NO_GROUPS,
    TRUST_HELP,
    Seeded,
    refuse_time_both_ways,
)

TaskName = Literal[
    "binary", "multiclass", "multilabel", "regression", "quantile", "segmentation", "detection"
]
COLUMN_SETTINGS = (
    "label_col",
    "id_col",
    "pred_col",
    "model_col",
    "fold_col",
    "group_col",
    "time_col",
    "weight_col",
    "slice_col",
)
FILE_SETTINGS = (*COLUMN_SETTINGS, "positive", "ignore_label", "quantiles", "hub_target")
"""They say how to read files, and cannot change a pool."""


@dataclass(frozen=True)
class OofSettings(Seeded):
    labels: str | None = option(None, "The true labels, if the prediction files lack them.", "FILE")
    label_col: str | None = option(
        None, "The column that holds the labels, or several: a,b,c.", "NAME", lists=True
    )
    id_col: tuple[str, ...] = option((), ID_COL_HELP, "NAME")
    pred_col: tuple[str, ...] = option((), "A column that holds predictions. Repeat for more.", "NAME")
    model_col: str | None = option(None, "In a long table, the column that names the model.", "NAME")
    positive: str | None = option(
        None, "The class that a lone probability is of. Default: the last.", "CLASS"
    )
    folds: str | None = option(None, "A file that gives each row's fold.", "FILE")
    fold_col: str | None = option(None, "The column that holds the folds.", "NAME")
    group_col: str | None = option(None, GROUP_COL_HELP, "NAME")
    weight_col: str | None = option(None, "The column that holds row weights.", "NAME")
    slice_col: tuple[str, ...] = option(
        (), "A column, such as a region, to score the blend by. Repeat for more.", "NAME"
    )
    time_col: str | None = option(
        None, "The column of numbers or dates that orders the rows in time.", "NAME"
    )
    time_ordered: bool | None = option(None, "Never fit on later rows, or ignore time. Default: found.")
    costs: str | None = option(None, "A CSV or YAML file of each model's cost to run.", "FILE")
    task: TaskName | None = option(None, "The kind of prediction. Default: guessed from the files.")
    quantiles: str | None = option(
        None, "The levels of quantile forecasts, such as 0.05,0.5,0.95.", "LEVELS", lists=True
    )
    hub_target: tuple[str, ...] = option(
        (), "A forecast hub's target to blend. Repeat for more. Default: that of most forecasts.", "NAME"
    )
    ignore_label: int | None = option(None, "The label of rows or pixels that have no class.", "N")
    align: bool = option(False, ALIGN_HELP)
    trust: tuple[str, ...] = option((), TRUST_HELP, "MODEL")
    drop: tuple[str, ...] = option((), DROP_HELP, "MODEL")
    on_missing: Literal["refuse", "drop-rows", "drop-models"] = option(
        "refuse", "What to do when a model has NaN, infinity or no prediction for some rows."
    )
    compress: bool = option(False, "Compress the pool: smaller uploads, slower reads.")

    def __post_init__(self) -> None:
        super().__post_init__()
        refuse_time_both_ways(self.time_col, self.time_ordered)
        if (self.levels or self.hub_target) and self.task not in (None, "quantile"):
            raise InputError(f"--quantiles and --hub-target do not apply to {self.task}. Leave them out.")

    @property
    def levels(self) -> tuple[float, ...]:
        """Those of `quantiles`, rising."""
        texts = [] if self.quantiles is None else self.quantiles.split(",")
        with suppress(ValueError):
            levels = sorted({round(float(text), 10) for text in texts})
            if len(levels) == len(texts) and all(0 < level < 1 for level in levels):
                return tuple(levels)
        raise InputError(
            f"--quantiles takes distinct levels within 0 and 1, as in 0.1,0.5,0.9, not {self.quantiles!r}."
        )

    @property
    def named_group_col(self) -> str | None:
        return None if self.group_col == NO_GROUPS else self.group_col


def as_given(recorded: Mapping[str, Any]) -> Mapping[str, Any]:
    """A manifest's settings. Those without `time_col` are from 0.1.0, whose `false` meant "not given"."""
    if "time_col" in recorded:
        return recorded
    return {**recorded, "time_ordered": recorded.get("time_ordered") or None}
