"""What `predict` did."""

from collections.abc import Mapping
from typing import Any

from rich.console import RenderableType

from corestack_cli.render.terminal import counted, counted_items, line


def render_predict(manifest: Mapping[str, Any]) -> RenderableType:
    return line(predicted(manifest))


def predicted(manifest: Mapping[str, Any]) -> str:
    predict = manifest["predict"]
    verb = "Cross-fitted" if predict.get("cross_fitted") else "Blended"
    text = f"{verb} {counted_items(predict)} from {counted(len(manifest['prune']['retained']), 'model')}."
    shift = predict.get("shift")
    if shift and (balance := shift.get("balance")):
        text += (
            f" The class balance has changed: {balance['class']} from {balance['before']:.1%} of the rows to "
            f"about {balance['now']:.1%}. Nothing was hedged, and the probabilities assume the old balance."
        )
    elif shift and shift["models"] > 1:
        text += f" {'Shift' if shift['shifted'] else 'No sign of shift'} (ratio {shift['ratio']:.2f})."
    return text
