"""What `prune` kept and dropped, and why."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType

from corestack_cli.core.manifest import BesideAuto, CurvePoint, PruneSection, Sections
from corestack_cli.render.terminal import bar, counted, line, number, table

_MOST_DROPPED = 25
_MOST_POINTS = 14


def render_prune(manifest: Mapping[str, Any]) -> RenderableType:
    prune = Sections(manifest).prune
    scores, retained, dropped = prune.scores, prune.retained, prune.dropped
    rows: list[Sequence[object]] = [(name, scores[name], line("kept", "green")) for name in retained]
    rows += [
        (
            line(name, "dim"),
            line(number(scores[name]) if name in scores else "", "dim"),
            line(f"dropped: {why.reason}", "dim"),
        )
        for name, why in list(dropped.items())[:_MOST_DROPPED]
    ]
    if len(dropped) > _MOST_DROPPED:
        rows.append(
            (line(f"{len(dropped) - _MOST_DROPPED:,} more", "dim"), "", line("in the manifest", "dim"))
        )
    parts: list[RenderableType] = [
        line(f"{kept_of(prune)} (rule {prune.rule}, τ = {prune.tau:.4g}).", "bold"),
        "",
        table(["model", prune.metric, ""], rows, "lrl"),
    ]
    if len(prune.curve) > 1:
        parts += ["", "The loss of a simple stacker as models go:", _curve(prune.curve, len(retained))]
    if prune.beside_auto is not None:
        parts += ["", line(cost_of_tau(prune.beside_auto, prune.metric))]
    return Group(*parts)


def kept_of(prune: PruneSection) -> str:
    return f"Kept {len(prune.retained):,} of {counted(len(prune.scores), 'model')}"


def cost_of_tau(beside: BesideAuto, metric: str) -> str:
    change = f" ({beside.score / beside.auto_score - 1:+.1%})" if beside.auto_score > 0 else ""
    return (
        f"With this τ a simple stacker's {metric} is {number(beside.score)}{change}, against "
        f"{number(beside.auto_score)} for the {counted(beside.auto_models, 'model')} of --tau auto."
    )


def _curve(curve: Sequence[CurvePoint], chosen: int) -> RenderableType:
    """A long curve is thinned geometrically: it is among few models that the loss moves."""
    most = curve[0].models
    sizes = {round(most ** (step / _MOST_POINTS)) for step in range(_MOST_POINTS + 1)} | {chosen}
    points = [point for point in curve if most <= _MOST_POINTS or point.models in sizes]
    low, high = min(point.loss for point in points), max(point.loss for point in points)
    columns = ["models", "loss"] if curve[0].cost is None else ["models", "cost", "loss"]
    rows = [
        (
            *(cell for cell in (point.models, point.cost, point.loss) if cell is not None),
            bar(0.05 + 0.95 * (point.loss - low) / ((high - low) or 1)),
            line("<- kept", "green") if point.models == chosen else "",
        )
        for point in points
    ]
    return table([*columns, "", ""], rows, "r" * len(columns) + "ll")
