"""Holding each file of new predictions against its model's profile, and naming the slip."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.manifest import ModelSource, OofSection
from corestack_cli.guards.record import GuardRecord
from corestack_cli.methods.alignment.agreement import spread, with_the_others
from corestack_cli.methods.alignment.gauges import ColumnKind
from corestack_cli.methods.checks.distributions import LEVELS, scores_of
from corestack_cli.methods.checks.slips import Batch, Cause, NewPredictions, Slip, find_slips, keeps_agreement

_COMPARED_ROWS = 32
_SAME_SCORE = 0.02
_CAUSES: Mapping[Cause, str] = {
    "hard": "only zeros and ones. Save probabilities, not hard labels.",
    "constant": "one value for every row. Was it ever filled?",
    "far": "values in other units. Undo any logarithm or scaling.",
    "multiplied": "values about {:.3g} times too large. Were its folds summed, or its units changed?",
    "divided": "values about {:.3g} times too small. Were its folds averaged twice, or its units changed?",
    "logits multiplied": "logits about {:.3g} times too large. Were its folds summed?",
    "logits divided": "logits about {:.3g} times too small. Were its folds averaged twice?",
    "squashed": "probabilities that went through a second sigmoid or softmax.",
    "not logits": "probabilities, where the OOF file held logits. Save both on one scale.",
    "exponentiated": "the exponential of what the OOF file held. Save both on the labels' scale.",
    "logged": "the logarithm of what the OOF file held. Save both on the labels' scale.",
    "standardised": "standardised values. Undo the scaling.",
    "rescaled": "values off the OOF file's scale, and on no other. Were its folds summed? Save both alike.",
    "alone": "values on another scale, while the other models' are as they were. Save both files alike.",
}


@dataclass(frozen=True)
class NewFile:
    """One model's new predictions, or one fold's of them."""

    model: str
    where: str
    scale: str | None = None
    """What its numbers were read as. A pool's store has no scale of its own."""


@dataclass(frozen=True)
class FileSlip:
    text: str
    may_be_probabilities: bool = False
    """Whether the other files rule out the scale that it was read on, and leave that one."""


def slips_in(
    files: Sequence[NewFile],
    predictions: Sequence[Floats],
    pairs: Floats,
    rows: int,
    oof: OofSection,
    record: GuardRecord,
    scale: ColumnKind,
) -> dict[int, FileSlip]:
    """By file. `pairs` is the files' agreement, and `rows` what theirs are worth."""
    # A constant file agrees with nothing, and must not count against the others.
    varies = pairs.diagonal() > 0
    now = with_the_others(pairs)
    before = with_the_others(record.pairs([file.model for file in files]) * varies * varies[:, None])
    new: dict[int, NewPredictions] = {}
    for index, file in enumerate(files):
        profile, old_scale = record.models[file.model], oof.sources.get(file.model, ModelSource()).scale
        if profile.distribution is not None:
            new[index] = NewPredictions(
                predictions[index],
                profile.distribution,
                spread_ratio=spread(predictions[index]) / profile.spread,
                agrees=keeps_agreement(now[index], before[index], rows),
                from_logits=(file.scale or old_scale) == "logits",
                rescaled=file.scale not in (None, old_scale) and old_scale != "hard labels",
            )
    batch, indices = Batch(list(new.values()), scale, rows, record.rows, oof.folds), list(new)
    found = find_slips(batch)
    described = {}
    for slip in found:
        index, own = indices[slip.model], batch.models[slip.model]
        allows_them = files[index].scale in ("logits", "percentages") and not own.rescaled
        # Only a sound file beside it shows that the rows are ordinary ones.
        has_sound_peer = bool(own.agrees) and len(found) < len(new)
        is_likely = slip.cause in ("not logits", "divided") and allows_them and has_sound_peer
        described[index] = FileSlip(_describe(slip, batch), may_be_probabilities=is_likely)
    return described


def copies_among(files: Sequence[NewFile], predictions: Floats, oof: OofSection) -> dict[int, FileSlip]:
    """By file: those with the very values of another model's, though the two differed out of fold."""
    first_with: dict[bytes, NewFile] = {}
    found = {}
    for index, (file, values) in enumerate(zip(files, predictions, strict=True)):
        head = values[:_COMPARED_ROWS]
        other = first_with.setdefault(head.tobytes(), file)
        scores = [oof.scores.get(own.model, 0) for own in (file, other)]
        is_varied = len(np.unique(head, axis=0)) > _COMPARED_ROWS / 2
        if is_varied and not math.isclose(*scores, rel_tol=_SAME_SCORE):
            found[index] = FileSlip(
                f"has the very values of {other.model!r} ({other.where}), though they differed out of fold. "
                "Was one saved over the other?"
            )
    return found


def _describe(slip: Slip, batch: Batch) -> str:
    new = batch.models[slip.model]
    low, high = np.quantile(scores_of(new.values, batch.scale), LEVELS[[1, -2]])
    what = "highest probability" if batch.scale in ("classes", "labels") else "prediction"
    lowest, highest = new.before.quantiles[1], new.before.quantiles[-2]
    return (
        f"seems to hold {_CAUSES[slip.cause].format(slip.factor)} As read, a row's {what} runs from "
        f"{low:.4g} to {high:.4g}, and out of fold from {lowest:.4g} to {highest:.4g}."
    )
