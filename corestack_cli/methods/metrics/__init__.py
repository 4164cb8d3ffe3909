"""Every metric, by the name that `--metric`, `--require` and the report use.

Each module of `definitions/` declares its own in `METRICS`, and nothing else lists them.
"""

import pkgutil
import re
from functools import cache

from corestack_cli.methods.metrics import definitions
from corestack_cli.methods.metrics.metric import Metric


@cache
def every_metric() -> tuple[Metric, ...]:
    """A name appears more than once where the metric differs between targets. Its usual form is first."""
    modules = pkgutil.iter_modules(definitions.__path__, f"{definitions.__name__}.")
    return tuple(metric for module in modules for metric in pkgutil.resolve_name(f"{module.name}:METRICS"))


def metrics_for(target: type) -> list[Metric]:
    """In the order to show them."""
    suited = [metric for metric in every_metric() if target in metric.targets]
    return sorted(suited, key=lambda metric: metric.position)


def fittable_names(target: type) -> tuple[str, ...]:
    """What `--metric` may be. The first is the default."""
    return tuple(metric.name for metric in metrics_for(target) if metric.fittable)


def metric_named(name: str, target: type | None = None) -> Metric:
    """Its form for `target` if it has one, and else its usual form."""
    forms = [metric for metric in every_metric() if metric.name == listed_name(name)]
    form = next((metric for metric in forms if target in metric.targets), forms[0])
    return form if form.at is None else form.at(int(name.partition("@")[2]))


def listed_name(name: str) -> str:
    """`map@k` for `map@3`. Typed as it is listed, such a name is no metric."""
    return re.sub(r"@.*", "@k" if re.search(r"@[1-9][0-9]{0,5}$", name) else "@", name)


def metric_key(typed: str) -> str:
    """`AUC` and `roc-auc` are `roc_auc`."""
    key = typed.lower().replace("-", "_")
    return next((metric.name for metric in every_metric() if key in metric.aliases), key)
