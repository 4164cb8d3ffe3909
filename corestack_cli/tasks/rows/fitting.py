"""S2 and S3 for row tasks: fit the recipe's learners, on all the rows and without each fold."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from corestack_cli.core.pool import Pool
from corestack_cli.core.records import pack, unpack
from corestack_cli.core.settings.ensemble import BlendSettings, FitSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.targets import Target, Values
from corestack_cli.methods.blending.steering import aimed_at
from corestack_cli.methods.folds import folds_of
from corestack_cli.methods.learners.crossfit import cross_fitted, fit_fold
from corestack_cli.methods.learners.spectrum import spectrum_of
from corestack_cli.methods.recipes import RECIPES
from corestack_cli.methods.standardising import standardised
from corestack_cli.storage.blocks import map_ordered
from corestack_cli.tasks.rows.blending import blend
from corestack_cli.tasks.rows.fit_sample import draw
from corestack_cli.tasks.rows.scores import as_score, baselines, loss_on, model_losses
from corestack_cli.tasks.rows.shift_detector import ShiftReference
from corestack_cli.tasks.rows.state import Fits, Fitted, without_target
from corestack_cli.tasks.rows.tail import true_shares
from corestack_cli.tasks.task import Outcome

_MOST_BYTES = 720_000_000
"""For all the fits that run at once, unless --memory says otherwise."""


def fit(
    pool: Pool, retained: Sequence[str], settings: FitSettings, runtime: Runtime, pruned: bytes
) -> Outcome:
    recipe, metric, seed = RECIPES[str(settings.recipe)], str(settings.metric), settings.seed or 0
    models = pool.indices_of(retained)
    fit_bytes = partial(_fit_bytes, len(models), len(pool.classes), pool.target)
    drawn, whole = draw(pool, models, recipe.shortlist, seed, runtime, fit_bytes)
    sample, table = drawn.sample, drawn.sample.table
    reference = ShiftReference.of(retained, sample, whole)
    spectrum = spectrum_of(
        standardised(sample).table.predictions if drawn.true_probabilities is None else whole
    )
    del whole  # Often larger than the table, and the fits need the room.
    folds = folds_of(pool, seed)
    n_folds, row_folds = int(folds.max()) + 1, folds[drawn.items]
    family = recipe.family(pool.target, metric)
    job_bytes = _fit_bytes(len(models), table.n_classes, pool.target, table.predictions.size // len(models))
    jobs = max(1, min(runtime.threads, _MOST_BYTES // job_bytes))
    aimed = sample if recipe.is_plain else aimed_at(metric, sample)
    # No row is in fold `n_folds`, so holding it out gives the fit on all the rows.
    *by_fold, everything = map_ordered(
        partial(fit_fold, family, aimed, row_folds, pool.time_ordered, seed),
        range(n_folds + 1),
        replace(runtime, scheduler=None, jobs=runtime.threads if runtime.memory else jobs),
        "Fitting the learners",
        job_bytes,
    )
    final = everything.fitted
    assert final is not None
    held_out = cross_fitted(by_fold, table, row_folds, final.learners)
    bases = [fit.fitted.basis if fit.fitted else None for fit in by_fold]
    shares = true_shares(pool, models, drawn, row_folds, bases, runtime) if table.is_shortlist else None
    fits = Fits(
        recipe=str(settings.recipe),
        metric=metric,
        is_regression=table.is_regression,
        width=recipe.shortlist,
        final=family.pack(final),
        by_fold=tuple(family.pack(fit.fitted) if fit.fitted else None for fit in by_fold),
        folds=folds,
        time_ordered=pool.time_ordered,
        familiar=(reference, unpack(pruned, ShiftReference)),
    )
    summary = {
        **spectrum.summary,
        "folds": n_folds,
        "learners": {
            name: {
                "score": as_score(loss_on(sample, values, metric, shares), metric),
                "log_evidence": learner.log_evidence,
            }
            for (name, learner), values in zip(final.learners.items(), held_out, strict=True)
        },
        **baselines(drawn, retained, model_losses(drawn, metric), metric),
    }
    if recipe.is_plain:
        auto = fit(pool, retained, replace(settings, recipe="auto"), runtime, pruned).state
        summary["auto_score"] = blend(auto, pool.target, BlendSettings(seed, "stacking")).summary["score"]
    return Outcome(summary, pack(Fitted(fits, without_target(drawn), held_out, shares)))


def _fit_bytes(n_models: int, n_classes: int, target: Target, candidates: int) -> int:
    """The most that one fit of any family holds: measured bytes for each candidate, and a few curvatures."""
    if isinstance(target, Values):
        # The targets' designs are made in turn.
        return (2500 // n_classes + 85 * n_models) * candidates + 128 * (2 * n_models + 2) ** 2
    curvatures = 32 * (n_classes + 3) * (2 * n_models + 2) ** 2
    return max(600, 160 + 36 * n_models) * candidates + curvatures
