"""The plot of `gauge simulate`: a panel for each experiment."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from corestack_cli.render.gauge import EXPERIMENT_TITLES, METHOD_LABELS

_AXES = {
    "phase": ("strength", "Samples, in units of k log(ed/k) / μ²"),
    "micro": ("source_size", "Samples in each source"),
}
_NO_DATES: Mapping[str, dict[str, Any]] = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


def plot_simulation(results: Mapping[str, Any], path: Path) -> None:
    experiments = results["experiments"]
    figure = Figure(figsize=(4.6 * len(experiments), 3.8), layout="constrained")
    for position, (name, settings) in enumerate(experiments.items(), start=1):
        axes = figure.add_subplot(1, len(experiments), position, title=EXPERIMENT_TITLES[name])
        if name in _AXES:
            _curves(axes, settings, *_AXES[name])
        else:
            _bars(axes, settings[0]["methods"])
        axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.hashsalt": "corestack"}):
        figure.savefig(path, dpi=130, metadata=_NO_DATES.get(path.suffix.lower()))


def _curves(axes: Axes, settings: Sequence[Mapping[str, Any]], key: str, label: str) -> None:
    positions = [setting[key] for setting in settings]
    for method in settings[0]["methods"]:
        scores = [setting["methods"][method] for setting in settings]
        axes.errorbar(
            positions,
            [score["correlation"] for score in scores],
            [score["standard_error"] for score in scores],
            fmt="s--" if method == "sync" else "o-",
            markersize=4,
            label=METHOD_LABELS[method],
        )
    axes.set_xscale("log", base=2)
    axes.set_xticks(positions, [f"{position:g}" for position in positions])
    axes.set(xlabel=label, ylabel="Correlation with the true direction", ylim=(0, 1.03))
    axes.legend(frameon=False, loc="center right")


def _bars(axes: Axes, methods: Mapping[str, Mapping[str, Any]]) -> None:
    for offset, key, label in (
        (-0.2, "correlation", "Correlation"),
        (0.2, "aligned_mass", "AlignedMass / n"),
    ):
        heights = [score[key] or 0 for score in methods.values()]
        axes.barh([row + offset for row in range(len(methods))], heights, 0.4, label=label)
    axes.set_yticks(range(len(methods)), [METHOD_LABELS[method] for method in methods])
    axes.invert_yaxis()
    axes.legend(frameon=False, loc="lower right")
