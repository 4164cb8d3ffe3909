"""Settings of `gauge sync`, `gauge recover` and `gauge simulate`."""

from dataclasses import dataclass
from typing import Literal

from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.option import option
from corestack_cli.core.settings.shared import Seeded

Experiment = Literal["phase", "micro", "reuse"]


@dataclass(frozen=True)
class SyncSettings(Seeded):
    anchor: tuple[str, ...] = option((), "A source whose sign is known. Repeat for more.", "SOURCE=SIGN")
    anchors: str | None = option(None, "A table of known signs, with the columns source and sign.", "FILE")


@dataclass(frozen=True)
class RecoverSettings(Seeded):
    gauge: str | None = option(None, "The result of `gauge sync`. Without it, sparse PCA is used.", "FILE")
    sparsity: int | None = option(None, "How many features the direction has. Required.", "K")
    equal_weights: bool = option(False, "Give each chosen feature ±1/√K, as the paper's model has it.")
    source_col: str | None = option(None, "The column or array that names each sample's source.", "NAME")
    label_col: str | None = option(None, "The column or array that holds the ±1 labels.", "NAME")
    ignore_col: tuple[str, ...] = option((), "A column that is no feature. Repeat for more.", "NAME")
    sources: str | None = option(None, "Each sample's source, if the samples lack it.", "FILE")
    labels: str | None = option(None, "Each sample's label, if the samples lack it.", "FILE")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sparsity is None or self.sparsity < 1:
            raise InputError("Give --sparsity K, the number of features to keep, of 1 or more.")


@dataclass(frozen=True)
class SimulateSettings(Seeded):
    experiment: Experiment | None = option(None, "Run only this experiment. Default: all three.")
    seeds: int = option(30, "How many times each setting is drawn.", "N")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 2 <= self.seeds <= 10_000:
            raise InputError(f"--seeds must be from 2 to 10,000, not {self.seeds}.")
