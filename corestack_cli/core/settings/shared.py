"""What the options of several stages share: the seed and help texts."""

from dataclasses import dataclass
from typing import Literal

from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.option import option

OnShift = Literal["hedge", "warn", "fail"]

ON_SHIFT_HELP = "What to do when the models disagree far more than they did out of fold. Default: hedge."
REFERENCE_HELP = "Judge shift against these clean predictions."
ALIGN_HELP = "Mend flipped columns and permuted classes instead of refusing them."
EVERY_MODEL = "*"
TRUST_HELP = f"Take this model's file as it is, though a check refuses it. '{EVERY_MODEL}' is every model."
DROP_HELP = "Leave this model out. Repeat for more."
ID_COL_HELP = "The column that names a row. Repeat for a compound key."
NO_GROUPS = "none"
GROUP_COL_HELP = f"Rows that share this column's value stay in one fold, or '{NO_GROUPS}'. Default: found."


@dataclass(frozen=True)
class Seeded:
    seed: int | None = option(None, "Seed of every random choice. Default: the input's, else 0.", "N")

    def __post_init__(self) -> None:
        if self.seed is not None and not 0 <= self.seed < 2**32:
            raise InputError(f"--seed must be from 0 to {2**32 - 1}, not {self.seed}.")


def refuse_time_both_ways(time_col: str | None, time_ordered: bool | None) -> None:
    if time_col is not None and time_ordered is False:
        raise InputError(
            "--time-col orders the rows in time, which --no-time-ordered forbids. Leave one out."
        )
