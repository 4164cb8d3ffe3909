"""Saying what `--align` mended, from the record that a manifest keeps of it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from corestack_cli.core.feedback import log


def repairs_in(gauge: Mapping[str, Any], heading: str = "Mended") -> Iterator[str]:
    """`gauge` is what the guards gave, or the key of that name in an `oof` or `predict` section."""
    for repair in gauge.get("repairs", ()):
        fold = "" if repair.get("fold") is None else f"fold {repair['fold']} of "
        yield f"{heading}: {fold}{repair['model']} {repair['text']}."
    if gauge.get("repairs") and (mass := gauge.get("aligned_mass")):
        yield f"AlignedMass, out of 1, went from {mass['before']:.2f} to {mass['after']:.2f}."


def announce(gauge: Mapping[str, Any], warnings: Iterable[str]) -> None:
    """Tell what was mended in new predictions, and what is in doubt."""
    for repair in repairs_in(gauge, "Mended in the new predictions"):
        log.info(repair)
    for warning in warnings:
        log.warning(warning)
