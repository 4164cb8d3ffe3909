"""The paper's Table 6 on the user's pool: from the prototype to CoRe-Stack+, one component at a time."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.feedback import track
from corestack_cli.core.report import FurtherTable
from corestack_cli.core.settings.ensemble import BlendMethod, Similarity
from corestack_cli.methods.blending.mixing import mix_learners
from corestack_cli.methods.folds import training_mask
from corestack_cli.methods.learners.crossfit import FoldFit, cross_fitted, fit_fold
from corestack_cli.methods.learners.paper import paper_family
from corestack_cli.methods.metrics import metric_named
from corestack_cli.methods.numerics.moments import correlation_matrix
from corestack_cli.methods.pruning.redundancy import drop_redundant, similarity_matrix
from corestack_cli.methods.recipes import RECIPES
from corestack_cli.methods.table import Sample
from corestack_cli.reporting.evaluator import BaselineData
from corestack_cli.reporting.rows.evidence import condition_number
from corestack_cli.tasks.rows.fit_sample import FitSample

_STEPS: dict[str, tuple[str, Similarity, bool, bool, BlendMethod]] = {
    # Label, similarity, gated, spectral, blending rule.
    "prototype": ("prototype", "pearson", False, False, "inverse-rmse"),
    "cka": ("+ CKA pruning", "cka", False, False, "inverse-rmse"),
    "gate": ("+ gate", "cka", True, False, "inverse-rmse"),
    "lambda_star": ("+ λ*", "cka", True, True, "inverse-rmse"),
    "laplace": ("+ Laplace blend", "cka", True, True, "laplace"),
}


def ablation(data: BaselineData, drawn: FitSample, ranking: Sequence[int]) -> FurtherTable:
    """`drawn` has every class of its rows, and `ranking` is the models from best to worst."""
    tau, folds = float(RECIPES["paper"].tau), data.folds[drawn.items]
    metrics = ["rmse", "mae"] if drawn.sample.table.is_regression else ["log_loss", "accuracy", "ece"]

    @cache
    def fitted(similarity: Similarity, gated: bool, spectral: bool) -> tuple[Sample, list[FoldFit]]:
        matrix = similarity_matrix(drawn.sample.table.predictions, similarity, "block", False, data.seed)
        dropped = drop_redundant(matrix, ranking, tau, [])
        sample = drawn.sample.select([model for model in ranking if model not in dropped])
        family, ordered = paper_family(gated=gated, spectral=spectral), data.pool.time_ordered
        return sample, [
            fit_fold(family, sample, folds, ordered, data.seed, at) for at in range(folds.max() + 1)
        ]

    rows: dict[str, dict[str, float | int | None]] = {}
    for key, (_, similarity, gated, spectral, method) in track(_STEPS.items(), "Ablating", len(_STEPS)):
        sample, fits = fitted(similarity, gated, spectral)
        values = _blended(data, sample, folds, fits, method, metrics[0])
        rows[key] = {
            **{name: metric_named(name).score(values, sample.labels, sample.weights) for name in metrics},
            "condition_number": condition_number(correlation_matrix(sample.table.predictions)),
            "models": len(sample.table.predictions),
        }
    columns = {name: metric_named(name).label for name in metrics}
    return FurtherTable(
        "Cumulative ablation",
        f"The paper's recipe at τ = {tau}, cross-fitted. Each row adds one component to the row above."
        + " Each target is in units of its median model's RMSE." * (drawn.sample.table.n_targets > 1),
        "configuration",
        columns | {"condition_number": "condition number", "models": "models"},
        rows,
        {key: step[0] for key, step in _STEPS.items()},
        asked_for=True,
    )


def _blended(
    data: BaselineData, sample: Sample, folds: Ints, fits: Sequence[FoldFit], method: BlendMethod, metric: str
) -> Floats:
    """Each fold's rows, blended by weights chosen without them."""
    values: Floats = sample.table.predictions.mean(axis=0, dtype=np.float64)
    for fold, fit in enumerate(fits):
        if fit.fitted is not None:
            training = training_mask(folds, fold, data.pool.time_ordered)
            held_out = cross_fitted(fits, sample.table, folds, fit.fitted.learners)[:, training]
            evidence = {name: learner.log_evidence for name, learner in fit.fitted.learners.items()}
            mix = mix_learners(method, evidence, held_out, sample.take(training), metric, data.seed)
            values[folds == fold] = mix.apply(fit.held_out, sample.table.take(folds == fold))
    return values
