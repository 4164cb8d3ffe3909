"""Saying what `--align` mended, from the record that a manifest keeps of it."""

from collections.abc import Iterator, Mapping
from typing import Any


def repairs_in(understood: Mapping[str, Any], heading: str = "Mended") -> Iterator[str]:
    """`understood` is the `oof` or `predict` section, or what a reader gives towards one."""
    gauge = understood.get("gauge", {})
    for repair in gauge.get("repairs", ()):
        fold = "" if repair.get("fold") is None else f"fold {repair['fold']} of "
        yield f"{heading}: {fold}{repair['model']} {repair['text']}."
    if gauge.get("repairs") and (mass := gauge.get("aligned_mass")):
        yield f"AlignedMass, out of 1, went from {mass['before']:.2f} to {mass['after']:.2f}."
