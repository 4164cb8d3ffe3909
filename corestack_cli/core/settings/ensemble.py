"""Settings of `prune`, `fit` and `blend`. `None` means inherited from the stage before, or the default."""

from dataclasses import dataclass
from typing import Literal

from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.option import option
from corestack_cli.core.settings.shared import DROP_HELP, Seeded

RecipeName = Literal["auto", "weights", "paper", "prototype"]
Similarity = Literal["cka", "pearson"]
Estimator = Literal["block", "nystrom", "exact"]
BlendMethod = Literal["stacking", "laplace", "inverse-rmse", "uniform"]


@dataclass(frozen=True)
class FitSettings(Seeded):
    recipe: RecipeName | None = option(None, "Similarity, learners and blending rule. Default: auto.")
    metric: str | None = option(None, "What to optimise, such as roc_auc, f1 or mae.", "NAME")


@dataclass(frozen=True)
class PruneSettings(FitSettings):
    tau: str | None = option(
        None,
        "Drop a model more similar than this to a better one. Default: the recipe's.",
        "NUMBER|elbow|auto",
    )
    similarity: Similarity | None = option(None, "How models are compared. Default: the recipe's.")
    estimator: Estimator = option("block", "How CKA is estimated.")
    lsh: bool | None = option(None, "Compare only the pairs that hashing finds alike.")
    max_models: int | None = option(None, "Keep at most this many models.", "N")
    budget: float | None = option(None, "Most total cost to keep, in the units of --costs.", "COST")
    keep: tuple[str, ...] = option((), "Always keep this model. Repeat for more.", "MODEL")
    drop: tuple[str, ...] = option((), DROP_HELP, "MODEL")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tau not in (None, "auto", "elbow") and not _is_fraction(str(self.tau)):
            raise InputError(f"--tau must be a number from 0 to 1, 'elbow' or 'auto', not {self.tau!r}.")
        if self.max_models is not None and self.max_models < 1:
            raise InputError(f"--max-models must be 1 or more, not {self.max_models}.")
        if self.budget is not None and not self.budget > 0:
            raise InputError(f"--budget must be above 0, not {self.budget}.")


@dataclass(frozen=True)
class BlendSettings(Seeded):
    method: BlendMethod | None = option(None, "How the learners are weighted. Default: the recipe's.")


def _is_fraction(text: str) -> bool:
    try:
        return 0 <= float(text) <= 1
    except ValueError:
        return False
