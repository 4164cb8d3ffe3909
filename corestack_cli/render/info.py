"""The description of a store, for the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType

from corestack_cli.core.manifest import Sections
from corestack_cli.render.terminal import counted, line, listed, number, table


def render_info(description: Mapping[str, Any]) -> RenderableType:
    arrays = description["arrays"]
    size = _size(sum(array["bytes"] for array in arrays.values()))
    parts: list[RenderableType] = [
        line(f"{description['store']}: a {description['kind']} store of {size}", "bold"),
        *(line(f"{label:<12} {fact}") for label, fact in _facts(description)),
        "",
        table(
            ["array", "shape", "type", "chunks", "size"],
            (_array_row(name, array) for name, array in arrays.items()),
            "lllrr",
        ),
    ]
    if description["verified"]:
        chunks = counted(sum(array["chunks"] for array in arrays.values()), "chunk")
        parts += ["", line(f"Verified {chunks}: all as they were written.", "green")]
    return Group(*parts)


def _facts(description: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    sections = Sections(description["manifest"], f"The manifest in {description['store']}")
    yield "task", sections.oof.task
    yield "models", listed(sections.oof.models)
    if "prune" in sections:
        yield "retained", listed(sections.prune.retained)
    if "fit" in sections:
        yield "recipe", sections.fit.recipe
    if "blend" in sections:
        weights = ", ".join(f"{name} {number(weight)}" for name, weight in sections.blend.weights.items())
        yield "blend", f"{sections.blend.method}: {weights}"
    for name, link in description["links"].items():
        yield name, f"{link['address']} ({link['state']})"
    yield "fingerprint", description["fingerprint"]


def _array_row(name: str, array: Mapping[str, Any]) -> Sequence[object]:
    shape = ", ".join(f"{dim} {size:,}" for dim, size in array["shape"].items())
    kind = array["type"] + (", compressed" if array["compressed"] else "")
    return name, shape, kind, f"{array['chunks']:,}", _size(array["bytes"])


def _size(count: int) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count} B"
