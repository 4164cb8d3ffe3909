"""The score of each of several regression targets."""

from collections.abc import Mapping, Sequence

from corestack_cli.core.arrays import Floats
from corestack_cli.core.report import BEST_SINGLE, BLEND, MEAN, FurtherTable, defined
from corestack_cli.reporting.rows.baselines import LABELS


def by_target_table(targets: Sequence[str], metric: str, scores: Mapping[str, Floats]) -> FurtherTable:
    """`scores` is each method's `(T,)`, and `metric` what to call them."""
    columns = {method: LABELS[method] for method in (BLEND, BEST_SINGLE, MEAN)}
    rows: dict[str, dict[str, float | int | None]] = {
        name: {method: defined(scores[method][at]) for method in columns} for at, name in enumerate(targets)
    }
    note = "Every other score is the mean over these. The best single model is the same one for them all."
    return FurtherTable(f"{metric} for each target", note, "target", columns, rows, asked_for=True)
