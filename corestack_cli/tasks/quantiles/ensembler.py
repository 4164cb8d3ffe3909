"""Fitting, weighting and applying the learners of quantile forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.records import pack, unpack
from corestack_cli.core.settings.ensemble import BlendSettings, FitSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.targets import Quantiles, Target
from corestack_cli.methods.folds import folds_of, training_items
from corestack_cli.methods.forward.quantiles import STACKER, QuantileEquation, QuantileLearners
from corestack_cli.methods.quantiles.record import Forecasts, Record
from corestack_cli.methods.quantiles.stacking import with_stacker
from corestack_cli.storage.blocks import map_ordered
from corestack_cli.tasks.quantiles import pruning
from corestack_cli.tasks.quantiles.sample import draw
from corestack_cli.tasks.task import Outcome
from corestack_cli.writers.writer import Predicted

Mix = dict[str, float]
"""The weight of each learner."""

_STACKER_SHARES = (0.1, 0.3, 0.5, 0.7, 0.9, 0.999)
_VALUES_AT_ONCE = 2**19
_FIT_BYTES = 150_000_000


@dataclass(frozen=True)
class Fits:
    final: QuantileLearners
    by_fold: tuple[QuantileLearners, ...]
    """Each fitted without its fold, or on what was known by its round."""
    folds: Ints
    """Of each row of the pool."""


@dataclass(frozen=True)
class Fitted:
    fits: Fits
    learners: tuple[str, ...]
    held_out: Forecasts
    """The drawn rows, with each learner's cross-fitted forecasts."""
    folds: Ints
    """Of those rows."""
    shares: dict[str, float]
    """Each model's mean weight in them, under the final fit."""


@dataclass(frozen=True)
class Blended:
    fits: Fits
    final: Mix
    by_fold: tuple[Mix, ...]


@dataclass(frozen=True)
class QuantilePredictor:
    blended: Blended
    levels: Floats
    options: None = None

    @property
    def folds(self) -> Ints:
        return self.blended.fits.folds

    @property
    def equation(self) -> QuantileEquation:
        return QuantileEquation(self.levels, self.blended.fits.final, self.blended.final)

    def predict(self, block: Block) -> Predicted:
        return Predicted(self.equation.values(block.predictions))

    def cross_fitted(self, block: Block) -> Predicted:
        values, folds = np.empty(block.predictions.shape[1:]), block.per_item["folds"]
        for fold in np.unique(folds).tolist():
            equation = QuantileEquation(
                self.levels, self.blended.fits.by_fold[fold], self.blended.by_fold[fold]
            )
            values[folds == fold] = equation.values(block.predictions[:, folds == fold])
        return Predicted(values)

    def shift_detector(self, models: Sequence[str]) -> None:
        """The models of a forecast are expected to part ways, and its width already follows that."""


class QuantileEnsembler:
    prune = staticmethod(pruning.prune)

    def spans(self, pool: Pool) -> list[slice]:
        return pool.spans()

    def fit(
        self, pool: Pool, retained: Sequence[str], settings: FitSettings, runtime: Runtime, pruned: bytes
    ) -> Outcome:
        seed = settings.seed or 0
        drawn, folds = draw(pool, pool.indices_of(retained), seed, runtime), folds_of(pool, seed)
        rows, row_folds, n_folds = drawn.rows, folds[drawn.items], int(folds.max()) + 1
        fit_on = partial(_fit, Record(rows), rows, seed)
        final = fit_on(np.ones(len(drawn.items), bool))
        names = tuple(final.predict(rows.values[:, :1], rows.levels))
        held_out = np.empty((len(names), *rows.values.shape[1:]))

        def fit_fold(fold: int) -> QuantileLearners:
            learners = fit_on(training_items(pool, folds, fold)[drawn.items])
            if (own := row_folds == fold).any():
                outputs = learners.predict(rows.values[:, own], rows.levels)
                held_out[:, own] = [outputs.get(name, outputs[names[0]]) for name in names]
            return learners

        here = replace(runtime, scheduler=None)
        by_fold = tuple(map_ordered(fit_fold, range(n_folds), here, "Fitting the learners", _FIT_BYTES))
        scores = {
            name: {"score": rows.loss(own), "log_evidence": None}
            for name, own in zip(names, held_out, strict=True)
        }
        shares = dict(zip(retained, _shares(final, rows).tolist(), strict=True))
        fitted = Fitted(Fits(final, by_fold, folds), names, replace(rows, values=held_out), row_folds, shares)
        return Outcome({"folds": n_folds, "learners": scores, **drawn.baselines(retained)}, pack(fitted))

    def blend(self, state: bytes, target: Target, settings: BlendSettings) -> Outcome:
        if settings.method not in ("stacking", "uniform"):
            raise InputError(
                f"--method {settings.method} does not apply to quantile. Use stacking or uniform."
            )
        fitted = unpack(state, Fitted)
        rows, names = fitted.held_out, fitted.learners
        method = settings.method if STACKER in names else "uniform"

        def mix_for(training: Bools) -> Mix:
            if method == "uniform" or not training.any():
                return dict.fromkeys(names, 1 / len(names))
            return _best_mix(names, rows.take(training))

        final = mix_for(np.ones(len(fitted.folds), bool))
        by_fold = tuple(mix_for(fitted.folds != fold) for fold in range(len(fitted.fits.by_fold)))
        weights = np.array([list(mix.values()) for mix in by_fold])[fitted.folds]
        score = rows.loss(np.einsum("nl,lnq->nq", weights, rows.values))
        summary = {
            "method": method,
            "weights": final,
            "mean_share": 0.0,
            "shares": fitted.shares,
            "score": score,
        }
        return Outcome(summary, pack(Blended(fitted.fits, final, by_fold)))

    def predictor(self, blended: bytes, target: Target) -> QuantilePredictor:
        return QuantilePredictor(unpack(blended, Blended), Quantiles(target.names).levels)


def _fit(record: Record, rows: Forecasts, seed: int, known: Bools) -> QuantileLearners:
    """Rounds get no stacker: a bias or a width that is learnt from past rounds seldom lasts."""
    learners = record.learners(known)
    return with_stacker(learners, rows.take(known), seed) if rows.rounds is None and known.any() else learners


def _best_mix(names: Sequence[str], held_out: Forecasts) -> Mix:
    mixes = [
        {name: share if name == STACKER else (1 - share) / (len(names) - 1) for name in names}
        for share in _STACKER_SHARES
    ]
    return min(mixes, key=lambda mix: held_out.loss(np.tensordot(list(mix.values()), held_out.values, 1)))


def _shares(learners: QuantileLearners, rows: Forecasts) -> Floats:
    shares = learners.weights(rows.values[:, :: 1 + rows.values.size // _VALUES_AT_ONCE]).mean(axis=1)
    if learners.stacker is not None:
        centres = learners.stacker.shared[: len(shares)]
        shares = np.abs(shares * (1 - centres.sum()) + centres)
    return np.asarray(shares / shares.sum())


ENSEMBLER = QuantileEnsembler()
