"""Every metric, by the name that `--metric`, `--require` and the report use."""

from collections.abc import Mapping

from corestack_cli.methods.metrics import calibration, confusion, ranking, rows
from corestack_cli.methods.metrics.metric import ConfusionMetric, JointMetric, Metric, RowMetric

__all__ = ["METRICS", "ConfusionMetric", "JointMetric", "Metric", "RowMetric"]

_HIGHER, _LOWER = True, False

METRICS: Mapping[str, Metric] = {
    metric.name: metric
    for metric in (
        RowMetric("log_loss", "log loss", _LOWER, rows.log_loss),
        RowMetric("brier", "Brier score", _LOWER, rows.brier),
        ConfusionMetric("accuracy", "accuracy", _HIGHER, confusion.accuracy),
        RowMetric("top5_accuracy", "top-5 accuracy", _HIGHER, rows.in_top_five),
        ConfusionMetric("balanced_accuracy", "balanced accuracy", _HIGHER, confusion.balanced_accuracy),
        ConfusionMetric("f1", "F1", _HIGHER, confusion.f1),
        ConfusionMetric("dice", "Dice", _HIGHER, confusion.f1),
        ConfusionMetric("miou", "mIoU", _HIGHER, confusion.miou),
        ConfusionMetric("mcc", "MCC", _HIGHER, confusion.mcc),
        ConfusionMetric("quadratic_kappa", "quadratic kappa", _HIGHER, confusion.quadratic_kappa),
        JointMetric("roc_auc", "ROC AUC", _HIGHER, ranking.roc_auc),
        JointMetric("average_precision", "average precision", _HIGHER, ranking.average_precision),
        JointMetric("ece", "ECE", _LOWER, calibration.ece),
        RowMetric("rmse", "RMSE", _LOWER, rows.squared_error, is_root=True),
        RowMetric("mae", "MAE", _LOWER, rows.absolute_error),
        RowMetric("rmsle", "RMSLE", _LOWER, rows.squared_log_error, is_root=True),
    )
}
