"""Blended predictions as CSV, Parquet or `.npy`."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.targets import Multilabel, Values
from corestack_cli.writers.npy import write_pieces
from corestack_cli.writers.writer import Export, Predicted, Writer


def write_csv(export: Export, path: Path) -> None:
    from corestack_cli.writers import table_files

    table_files.write_csv(export, path)


def write_parquet(export: Export, path: Path) -> None:
    from corestack_cli.writers import table_files

    table_files.write_parquet(export, path)


def write_npy(export: Export, path: Path) -> None:
    """`(N,)` for a scalar target, else `(N, C)`. Hard labels are as the OOF labels were spelt."""
    blocks = (array_of(block, export) for block in export.blocks)
    first = next(blocks)
    with path.open("wb") as file:
        write_pieces(file, (export.pool.n_rows, *first.shape[1:]), first.dtype, chain([first], blocks))


def array_of(block: Predicted, export: Export) -> Array:
    """A block as `.npy` holds it."""
    target = export.pool.target
    if export.settings.top is not None:
        return np.asarray(_typed(export.spellings)[block.likeliest(export.settings.top)])
    if export.settings.write != "labels" or block.decisions is None:
        return block.values[:, -1] if target.is_scalar else block.values
    if isinstance(target, Multilabel):
        return block.decisions.astype(np.uint8)
    if isinstance(target, Values):
        return block.decisions[:, 0] if target.is_scalar else block.decisions
    spelt: Array = _typed(export.spellings)[block.decisions]
    return spelt


def _typed(labels: Sequence[str]) -> Array:
    """Truth values and whole numbers as such: as text, 'False' would be true."""
    if set(labels) == {"False", "True"}:
        return np.array([label == "True" for label in labels])
    whole = all(
        text.removeprefix("-").isdecimal() and len(text) < 19 and text == str(int(text)) for text in labels
    )
    return np.array([int(label) for label in labels] if whole else labels)


WRITERS: Mapping[str, Writer] = {".csv": write_csv, ".parquet": write_parquet, ".npy": write_npy}
