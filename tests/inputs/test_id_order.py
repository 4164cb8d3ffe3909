"""A reader's ranks of the ids stand in for those that a pool would work out itself."""

import numpy as np
import pytest

from corestack_cli.core.pool import inverse_order, rank_ids
from corestack_cli.formats.arrow import strings
from corestack_cli.inputs.keys import Keys

KINDS = {
    "whole": (lambda number: str(number + 30), int),
    "signed": (str, int),
    "text": (lambda number: f"{'aZé猫'[number % 4]}{number}", str),
}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kinds", [["whole"], ["signed"], ["text"], ["text", "signed"]], ids="-".join)
def test_ids_sort_by_value_or_as_text_and_ties_keep_their_order(kinds, seed):
    rng = np.random.default_rng(seed)
    numbers = {kind: [-3, *rng.integers(-30, 30, 199).tolist()] for kind in kinds}
    columns = {kind: list(map(KINDS[kind][0], own)) for kind, own in numbers.items()}
    expected = sorted(range(200), key=lambda row: [KINDS[kind][1](columns[kind][row]) for kind in kinds])

    assert Keys({kind: strings(ids) for kind, ids in columns.items()}).order().tolist() == expected
    ranks = rank_ids([np.array(ids, object) for ids in columns.values()], 200)
    assert inverse_order(ranks).tolist() == expected
