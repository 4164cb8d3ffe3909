"""Blended predictions as CSV, Parquet or `.npy`."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from corestack_cli.core.arrays import Array
from corestack_cli.core.settings.predict import PredictSettings
from corestack_cli.methods.forward.output import Output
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
    output = Output(export.pool.target, tuple(export.spellings))
    blocks = (array_of(block, output, export.settings) for block in export.blocks)
    first = next(blocks)
    with path.open("wb") as file:
        write_pieces(file, (export.pool.n_rows, *first.shape[1:]), first.dtype, chain([first], blocks))


def array_of(block: Predicted, output: Output, settings: PredictSettings) -> Array:
    """A block as `.npy` holds it."""
    if settings.top is not None:
        return output.classes[block.likeliest(settings.top)]
    if settings.write == "labels" and block.decisions is not None:
        return output.of_labels(block.decisions)
    return output.of_values(block.values)


WRITERS: Mapping[str, Writer] = {".csv": write_csv, ".parquet": write_parquet, ".npy": write_npy}
