"""Fitting the blend again at other values of τ."""

from corestack_cli.core.feedback import track
from corestack_cli.core.report import FurtherTable
from corestack_cli.reporting.evaluation_sets import relative_cost
from corestack_cli.reporting.inputs import ReportInputs

_SWEPT = ("0.7", "0.8", "0.85", "0.9", "0.95", "0.99", "auto")


def tau_sweep(inputs: ReportInputs) -> FurtherTable:
    pool, pipeline, metric = inputs.pool, inputs.pipeline, inputs.metric
    rows: dict[str, dict[str, float | int | None]] = {}
    scores: dict[tuple[str, ...], float] = {}
    for tau in track(_SWEPT, "Sweeping τ", len(_SWEPT)):
        pruned = pipeline.with_tau(tau).prune(pool)
        retained = pruned.retained
        if retained not in scores:
            scores[retained] = pipeline.finish(pool, pruned).sections.blend.score
        rows[tau] = {metric: scores[retained], "models": len(retained), "cost": relative_cost(pool, retained)}
    note = "The blend's own settings with only --tau changed. Scores are cross-fitted."
    columns = {metric: inputs.measure.label, "models": "models", "cost": "relative cost"}
    return FurtherTable("Sweep of τ", note, "τ", columns, rows, asked_for=True)
