"""What `fit` and `blend` store for a row task."""

from dataclasses import dataclass

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.balance import Balance
from corestack_cli.methods.blending.mixing import Rule
from corestack_cli.methods.learners.family import Family
from corestack_cli.methods.recipes import RECIPES
from corestack_cli.tasks.rows.draw import Drawn
from corestack_cli.tasks.rows.watch import Familiar


@dataclass(frozen=True)
class Fits:
    """The learners, fitted on all the rows and without each fold."""

    recipe: str
    metric: str
    is_regression: bool
    width: int | None
    """Of the shortlist that they were fitted on."""
    final: bytes
    by_fold: tuple[bytes | None, ...]
    folds: Ints
    """Of each item of the pool."""
    time_ordered: bool
    familiar: tuple[Familiar, ...]
    """The retained models, and then all the pool's if `prune` saw them."""

    @property
    def family(self) -> Family:
        return RECIPES[self.recipe].family(self.is_regression, self.metric)


@dataclass(frozen=True)
class Fitted:
    fits: Fits
    drawn: Drawn
    held_out: Floats
    """`(L, n, m)` cross-fitted predictions for the drawn rows."""
    true_shares: Floats | None
    """On a shortlist, the `(n,)` cross-fitted share of its candidate that the true class gets."""


@dataclass(frozen=True)
class Blended:
    fits: Fits
    final: Rule
    by_fold: tuple[Rule, ...]
    """Each chosen without its fold's rows."""
    balance: Balance | None = None
    """Of the cross-fitted predictions, for classes. Format 1 has none."""
