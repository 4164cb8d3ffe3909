"""Settings of `folds`."""

from dataclasses import dataclass

from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.option import option
from corestack_cli.core.settings.shared import GROUP_COL_HELP, ID_COL_HELP, Seeded, refuse_time_both_ways


@dataclass(frozen=True)
class FoldsSettings(Seeded):
    n_folds: int = option(5, "How many folds to make.", "N")
    label_col: str | None = option(
        None, "Spread this column evenly. Default: the label, if there is one.", "NAME"
    )
    id_col: tuple[str, ...] = option((), ID_COL_HELP, "NAME")
    group_col: str | None = option(None, GROUP_COL_HELP, "NAME")
    time_col: str | None = option(
        None, "Make each fold later than the last, by these numbers or dates.", "NAME"
    )
    time_ordered: bool | None = option(
        None, "Insist on folds that follow time, or ignore time. Default: found."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_folds < 2:
            raise InputError(f"--n-folds must be 2 or more, not {self.n_folds}.")
        refuse_time_both_ways(self.time_col, self.time_ordered)
        if self.time_col is not None and self.label_col is not None:
            raise InputError("Folds that follow --time-col cannot also spread --label-col. Leave one out.")
