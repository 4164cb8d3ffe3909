"""What an exported blend takes."""

from collections.abc import Mapping
from typing import Any

from rich.console import Group, RenderableType

from corestack_cli.render.terminal import line, listed, table


def render_export(manifest: Mapping[str, Any]) -> RenderableType:
    export, difference = manifest["export"], manifest["export"]["largest_difference"]
    rows = [
        (name, model["scale"], listed(model["columns"]) if "columns" in model else "one label")
        for name, model in export["models"].items()
    ]
    return Group(
        table(["model", "scale", "columns"], rows, "lll"),
        line(f"Checked on made-up rows: the largest difference from the blend is {difference:.1g}."),
    )
