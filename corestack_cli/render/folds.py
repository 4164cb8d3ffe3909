"""How `folds` dealt the rows."""

from collections.abc import Mapping
from typing import Any

from rich.console import Group, RenderableType

from corestack_cli.render.terminal import counted, line, table

_WAYS = {"stratified_by": "stratified by", "grouped_by": "grouped by", "ordered_by": "in order of"}


def render_folds(manifest: Mapping[str, Any]) -> RenderableType:
    folds = manifest["folds"]
    ways = [f"{way} {folds[key]}" for key, way in _WAYS.items() if folds[key]] or ["at random"]
    rows = [
        ("-1 (training only)" if fold == "-1" else fold, f"{size:,}") for fold, size in folds["sizes"].items()
    ]
    return Group(
        line(f"Dealt {counted(sum(folds['sizes'].values()), 'row')}, {' and '.join(ways)}.", "bold"),
        "",
        table(["fold", "rows"], rows, "lr"),
    )
