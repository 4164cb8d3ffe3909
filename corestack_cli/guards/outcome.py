"""What the guards of both kinds of pool return, and when they refuse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool
from corestack_cli.core.records import to_plain
from corestack_cli.guards.messages import Wording, listed
from corestack_cli.guards.record import rounded
from corestack_cli.guards.sample import RowSample
from corestack_cli.methods.alignment.agreement import aligned_mass, comparable, pairwise
from corestack_cli.methods.alignment.consensus import Diagnosis
from corestack_cli.methods.alignment.gauges import scale_of
from corestack_cli.methods.alignment.limits import ROWS_A_CLASS


class MisalignedError(InputError):
    """A guard's refusal. Reading fewer models would only leave it less evidence, so it must stand."""


@dataclass(frozen=True)
class Guarded:
    pool: Pool
    """With any repairs applied as it is read."""
    summary: Mapping[str, Any]
    """Plain data for the manifest."""
    warnings: tuple[str, ...] = ()


def enforce(diagnosis: Diagnosis, wording: Wording, align: bool) -> tuple[str, ...]:
    """Refuse what is surely wrong and stays so. Return the warnings about the rest."""
    fatal = [finding for finding in diagnosis.findings if finding.certain]
    undecided = any(finding.doubt == "undecided" for finding in fatal)
    faults = [] if align or undecided else diagnosis.faults
    if fatal or faults:
        grounds = [f for f in diagnosis.findings if faults and f.doubt in ("as_oof", "by_balance")]
        raise MisalignedError(wording.refusal(faults, fatal + grounds))
    stored = wording.for_manifest
    return (
        *(stored.finding(finding) for finding in diagnosis.findings),
        *(stored.ambiguous_order(fault) for fault in diagnosis.faults if fault.unsure),
    )


def summary_of(
    diagnosis: Diagnosis, wording: Wording, sample: RowSample, pairs: Floats, unchecked: Sequence[str]
) -> dict[str, Any]:
    before = after = aligned_mass(pairs)
    if diagnosis.faults:
        varied = sample.predictions[pairs.diagonal() > 0] if pairs.trace() else sample.predictions
        before = aligned_mass(
            pairwise([comparable(model, scale_of(wording.pool.target)) for model in varied])
        )
    return {
        "repairs": [to_plain(wording.repair(fault)) for fault in diagnosis.faults],
        "aligned_mass": {"before": rounded(before), "after": rounded(after)},
        "unchecked": list(unchecked),
    }


def not_checked(pool: Pool, sample: RowSample, diagnosis: Diagnosis, reason: str) -> list[str]:
    gaps = []
    if diagnosis.unchecked:
        names = listed([repr(pool.models[model]) for model in diagnosis.unchecked])
        gaps.append(f"Row and class order were not checked for {names}: {reason}.")
    rows = len(sample.items if sample.votes is None else sample.votes.reference)
    if (
        scale_of(pool.target) != "values"
        and len(pool.classes) > 2
        and rows < ROWS_A_CLASS * len(pool.classes)
    ):
        gaps.append(f"{rows:,} rows are too few to show a swap of two among {len(pool.classes):,} classes.")
    return gaps


def too_few(sample: RowSample) -> str:
    return f"the rows that could be compared, {len(sample.items):,}, are too few"


def unchecked_pool(pool: Pool, reason: str) -> Guarded:
    return Guarded(pool, {"repairs": [], "unchecked": [f"Row and class order were not checked: {reason}."]})
