"""What the guards put in a manifest, and what new predictions are later held against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.manifest import OofSection
from corestack_cli.core.records import from_plain
from corestack_cli.methods.alignment.agreement import loadings, spread, with_the_others
from corestack_cli.methods.alignment.balance import OofProfile
from corestack_cli.methods.alignment.gauges import ColumnKind, Gauge
from corestack_cli.methods.checks.distributions import Distribution

_CONSTANT_SPREAD = 0.1
"""A model with under this share of the usual spread is a constant, but for the luck of its folds."""


@dataclass(frozen=True)
class Repair:
    model: str
    fold: int | None
    fault: str
    text: str
    order: Sequence[int] = ()
    """The column that held each class, if any had moved."""
    negated: Sequence[int] = ()
    """The classes that were upside down."""

    def gauge(self, columns: int) -> Gauge:
        order = np.array(self.order) if self.order else np.arange(columns)
        return Gauge.of(order, np.isin(np.arange(columns), self.negated))


@dataclass(frozen=True)
class Profile:
    """One model's out-of-fold predictions, after any repair."""

    agreement: float
    spread: float
    loadings: Sequence[float]
    """The product of two models' loadings is their agreement."""
    offset: float = 0.0
    """Its mean less the pool's balance, in spreads: signed for a single score, else a distance."""
    distribution: Distribution | None = None
    """Of a model that is more than a constant. Format 1 has none."""


@dataclass(frozen=True)
class GuardRecord:
    rows: int = 1
    """How many were sampled."""
    models: Mapping[str, Profile] = field(default_factory=dict)
    balance: Sequence[float] = ()
    """The mean prediction for each class."""
    repairs: Sequence[Repair] = ()
    column: int = 0
    """Of several regression targets, the one that the profiles are of."""
    others: Sequence["GuardRecord"] = ()
    """Of further targets."""
    centres: Sequence[float] = ()
    """The median label of every target."""

    @staticmethod
    def stored_in(oof: OofSection) -> "GuardRecord":
        return from_plain(oof.gauge, GuardRecord, "oof.gauge in the manifest")

    def profile_of(self, model: str, scale: ColumnKind) -> OofProfile:
        profile = self.models[model]
        if scale in ("classes", "labels"):
            return OofProfile(np.array(self.balance), profile.spread, profile.offset)
        mean = self.balance[-1] + profile.offset * profile.spread
        return OofProfile(np.array([1 - mean, mean] if scale == "binary" else [mean]), profile.spread)

    def pairs(self, models: Sequence[str]) -> Floats:
        """The agreement to expect of every two files. Folds of a model share what it shared with others."""
        factors = np.array([self.models[model].loadings for model in models])
        agreements = np.array([self.models[model].agreement for model in models])
        names = np.array(models)
        pairs: Floats = np.where(names == names[:, None], agreements**2, factors @ factors.T)
        np.fill_diagonal(pairs, 1)
        return pairs

    def repair_of(self, model: str, columns: int) -> Gauge:
        """The gauge that the whole model needed."""
        whole = (repair for repair in self.repairs if repair.model == model and repair.fold is None)
        return next((repair.gauge(columns) for repair in whole), Gauge.identity(columns))


def record_of(
    names: Sequence[str], predictions: Sequence[Floats], pairs: Floats, flat: Sequence[int], scale: ColumnKind
) -> GuardRecord:
    means = np.array([model.mean(axis=0, dtype=np.float64) for model in predictions])
    balance = [_significant(share) for share in means.mean(axis=0)]
    gaps = means - balance
    offsets = np.linalg.norm(gaps, axis=1) if scale in ("classes", "labels") else gaps[:, -1]
    spreads = [0.0 if model in flat else _significant(spread(own)) for model, own in enumerate(predictions)]
    agreements, factors = with_the_others(pairs), loadings(pairs)
    least_spread = _CONSTANT_SPREAD * np.median(spreads)
    profiles = {
        name: Profile(
            agreement=rounded(agreements[model]),
            spread=spreads[model],
            offset=rounded(offsets[model] / (spreads[model] or np.inf)),
            loadings=[rounded(factor, 2) for factor in factors[model]],
            distribution=Distribution.of(predictions[model], scale)
            if spreads[model] > least_spread
            else None,
        )
        for model, name in enumerate(names)
    }
    return GuardRecord(len(predictions[0]), profiles, balance)


def rounded(value: float, digits: int = 3) -> float:
    """Coarse enough that another BLAS gives the same manifest. Adding 0 turns −0.0 into 0.0."""
    return round(float(value), digits) + 0.0


def _significant(value: float) -> float:
    return float(f"{value:.4g}")
