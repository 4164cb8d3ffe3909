"""What `predict` did."""

from collections.abc import Mapping
from typing import Any

from rich.console import RenderableType

from corestack_cli.core.manifest import FilesSection, Sections
from corestack_cli.render.terminal import counted, line


def render_predict(manifest: Mapping[str, Any]) -> RenderableType:
    if pending := manifest.get("pending"):
        rows = "every row" if pending["rows"] is None else counted(pending["rows"], "row")
        return line(f"Run {pending['model']} on {rows}, and then predict again.")
    return line(predicted(Sections(manifest)))


def counted_items(section: FilesSection) -> str:
    return counted(section.rows, "row") if section.images is None else counted(section.images, "image")


def predicted(sections: Sections) -> str:
    predict = sections.predict
    if predict.cost is not None:
        return f"Blended {counted_items(predict)} at {predict.cost:.0%} of the full blend's cost."
    verb = "Cross-fitted" if predict.cross_fitted else "Blended"
    text = f"{verb} {counted_items(predict)} from {counted(len(sections.prune.retained), 'model')}."
    shift = predict.shift
    if shift and (balance := shift.balance):
        text += (
            f" The class balance has changed: {balance.class_name} from {balance.before:.1%} of the rows "
            f"to about {balance.now:.1%}."
        )
        if not predict.prior:
            text += " The probabilities assume the old one: --prior estimate moves them."
    elif shift and shift.models > 1:
        text += f" {'Shift' if shift.shifted else 'No sign of shift'} (ratio {shift.ratio:.2f})."
    if predict.prior:
        text += " The probabilities follow the new balance."
    elif predict.settings.get("prior"):
        text += " No new balance accounts for these rows, so --prior changed nothing."
    return text
