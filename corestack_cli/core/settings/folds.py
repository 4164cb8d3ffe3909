"""Settings of `folds`."""

from dataclasses import dataclass

from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.ensemble import Seeded
from corestack_cli.core.settings.option import option


@dataclass(frozen=True)
class FoldsSettings(Seeded):
    n_folds: int = option(5, "How many folds to make.", "N")
    label_col: str | None = option(
        None, "Spread this column evenly. Default: the label, if there is one.", "NAME"
    )
    id_col: tuple[str, ...] = option((), "The column that names a row. Repeat for a compound key.", "NAME")
    group_col: str | None = option(None, "Rows that share this column's value stay in one fold.", "NAME")
    time_col: str | None = option(
        None, "Make each fold later than the last, by these numbers or ISO dates.", "NAME"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_folds < 2:
            raise InputError(f"--n-folds must be 2 or more, not {self.n_folds}.")
