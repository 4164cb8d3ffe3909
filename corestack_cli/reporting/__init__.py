"""Scoring a blend beside its baselines, with intervals, a verdict and gates. `build` is the way in."""

import pkgutil

from corestack_cli.reporting.evaluator import Evaluator

_EVALUATORS = {
    "binary": "rows.evaluator:CLASS_EVALUATOR",
    "multiclass": "rows.evaluator:CLASS_EVALUATOR",
    "regression": "rows.evaluator:REGRESSION_EVALUATOR",
    "multilabel": "rows.evaluator:MULTILABEL_EVALUATOR",
    "quantile": "quantiles:EVALUATOR",
    "segmentation": "rows.evaluator:SEGMENTATION_EVALUATOR",
    "detection": "detection.evaluator:EVALUATOR",
}


def evaluator_for(task: str) -> Evaluator:
    """Imported when asked for, since a report needs only one."""
    evaluator: Evaluator = pkgutil.resolve_name(f"{__name__}.{_EVALUATORS[task]}")
    return evaluator
