"""Quantiles that would pass for models of the mean. Those never keep one order in every row."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from corestack_cli.core.wording import listing
from corestack_cli.inputs.forecasts.headers import level_columns
from corestack_cli.inputs.guess.models import Proposal, is_positional
from corestack_cli.inputs.refusal import AdvisedError

_FEWEST_STEPS = 20
_RISING_SHARE = 0.9


def refuse_quantiles(proposals: Sequence[Proposal]) -> None:
    for own in _suspects(proposals):
        if len({proposal.group.values.shape for proposal in own}) > 1:
            continue
        steps = np.diff(np.hstack([proposal.group.values for proposal in own]), axis=1)
        moves = np.nan_to_num(steps) != 0
        if (
            moves.sum() >= _FEWEST_STEPS
            and ((steps > 0).sum(axis=0) > _RISING_SHARE * moves.sum(axis=0)).all()
        ):
            raise AdvisedError(
                f"The predictions {listing(proposal.name for proposal in own)} rise in nearly every row, as "
                f"quantiles do, in {listing(dict.fromkeys(proposal.file.path for proposal in own))}.",
                quantiles="Save a model's levels in one file, named as q05 is or given with --quantiles.",
                task="If they are models of the mean, give --task regression.",
            )


def _suspects(proposals: Sequence[Proposal]) -> Iterator[list[Proposal]]:
    """The columns of one file, and files that are named for their levels. Two named ones may be biased."""
    for _, of_file in groupby(proposals, key=lambda proposal: proposal.file):
        own = list(of_file)
        if len(own) > (1 if is_positional(own[0].part) else 2):
            yield own
    by_name = {proposal.name: proposal for proposal in proposals}
    for group in level_columns(list(by_name)):
        yield [by_name[name] for name in sorted(group.levels, key=group.levels.__getitem__)]
