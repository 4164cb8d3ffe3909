"""How the methods fare on rows unlike those they were fitted on."""

from collections.abc import Mapping

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.report import BEST_SINGLE, FurtherTable, Measure, Method, Scored
from corestack_cli.methods.metrics.definitions.roc_auc import auc_of_levels
from corestack_cli.methods.metrics.ranking import Ranking

_KEPT = 0.95


def errors_by_test(tests: Mapping[str, Scored], metric: str, measure: Measure) -> FurtherTable:
    """The paper's Table 2. mCE is the mean, over the pools, of an error over the best single model's."""
    about = next(iter(tests.values())).about
    scores = np.array(
        [[scored.methods[method][metric] for method in about] for scored in tests.values()], float
    )
    errors = 1 - scores if measure.higher_is_better else scores
    reference = errors[:, list(about).index(BEST_SINGLE)]
    relative = errors[reference > 0] / reference[reference > 0, None]
    summary = "mCE"
    while summary in tests:
        summary += "*"
    lines = {summary: relative.mean(axis=0) if len(relative) else np.full(len(about), np.nan)}
    lines |= dict(zip(tests, errors, strict=True))
    rows: dict[str, dict[str, float | int | None]] = {
        name: {
            method: None if np.isnan(error) else float(error)
            for method, error in zip(about, line, strict=True)
        }
        for name, line in lines.items()
    }
    what = f"one less the {measure.label}" if measure.higher_is_better else f"the {measure.label}"
    note = f"Error is {what}. mCE is its mean ratio to the best single model's: below 1 is better."
    columns = {method: of.label for method, of in about.items()}
    return FurtherTable("Error on each test pool", note, "test pool", columns, rows, asked_for=True)


def out_of_distribution(
    known: Mapping[str, Floats], unknown: Mapping[str, Floats], about: Mapping[str, Method], beside: str
) -> FurtherTable:
    """From each method's uncertainty about the two kinds of item."""
    rows: dict[str, dict[str, float | int | None]] = {}
    for method, usual in known.items():
        entropies = np.concatenate([usual, unknown[method]])
        levels = Ranking.of(entropies, np.arange(len(entropies)) >= len(usual)).levels()
        threshold = np.quantile(usual, _KEPT, method="inverted_cdf")
        rows[method] = {
            "auroc": float(auc_of_levels(*levels)),
            "fpr_at_95": float(np.mean(unknown[method] <= threshold)),
        }
    note = (
        f"How well the entropy of a method's output tells the --ood pool from {beside}. FPR@95 is the share "
        "of it that passes a threshold which lets 95% of the others through."
    )
    labels = {key: method.label for key, method in about.items()}
    columns = {"auroc": "AUROC", "fpr_at_95": "FPR@95"}
    return FurtherTable(
        "Out-of-distribution detection", note, "method", columns, rows, labels, asked_for=True
    )
