"""Settings of `predict`."""

from dataclasses import dataclass
from typing import Literal

from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.option import option
from corestack_cli.core.settings.shared import (
    ALIGN_HELP,
    ON_SHIFT_HELP,
    REFERENCE_HELP,
    TRUST_HELP,
    OnShift,
    Seeded,
)

ESTIMATE = "estimate"


@dataclass(frozen=True)
class PredictSettings(Seeded):
    template: str | None = option(None, "Follow this sample submission's ids, order and headers.", "FILE")
    write: Literal["probabilities", "labels"] | None = option(
        None, "What to write. Default: what the template holds, else probabilities."
    )
    top: int | None = option(None, "Write the K likeliest classes in one cell, with spaces between.", "K")
    uncertainty: bool = option(False, "Add each row's entropy and the models' disagreement.")
    coverage: float | None = option(
        None, "Add a set of classes, or an interval, that holds the label in this share of the rows.", "SHARE"
    )
    prior: str | None = option(
        None,
        f"Follow a new balance of classes: '{ESTIMATE}' it from these rows, or give a file of it.",
        "FILE",
    )
    fill_missing: bool = option(False, "Stand in for a model that has no file, or lacks some rows.")
    raw_text: bool = option(False, "In CSV, do not escape text that a spreadsheet would run.")
    on_shift: OnShift | None = option(None, ON_SHIFT_HELP)
    reference: str | None = option(None, REFERENCE_HELP, "FILES")
    align: bool = option(False, ALIGN_HELP)
    trust: tuple[str, ...] = option((), TRUST_HELP, "MODEL")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.top is not None and self.top < 1:
            raise InputError(f"--top must be 1 or more, not {self.top}.")
        if self.top is not None and self.write == "probabilities":
            raise InputError("--top writes classes, and not the probabilities of --write. Leave one out.")
        if self.coverage is not None and not 0 < self.coverage < 1:
            raise InputError(f"--coverage is a share between 0 and 1, such as 0.95, not {self.coverage:g}.")
        if self.coverage is not None and self.fill_missing:
            raise InputError(
                "--coverage was calibrated with every model, and would cover too little where --fill-missing "
                "stands in for one. Leave one out."
            )

    @property
    def prior_file(self) -> str | None:
        return None if self.prior == ESTIMATE else self.prior

    @property
    def files(self) -> list[str]:
        """Those that the options name."""
        return [path for path in (self.template, self.reference, self.prior_file) if path is not None]

    @property
    def adding_columns(self) -> list[str]:
        return [name for name in ("uncertainty", "coverage") if getattr(self, name)]
