"""`gauge recover`: from samples, and a gauge if there is one, to a sparse direction."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.pool import inverse_order
from corestack_cli.core.records import from_plain
from corestack_cli.core.settings.gauge import RecoverSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.wording import listing
from corestack_cli.formats.lazy import LazyArray, spans_of
from corestack_cli.formats.scratch import Scratch
from corestack_cli.inputs.gauge.samples import Samples, read_samples
from corestack_cli.methods.gauge.recovery import (
    join_components,
    largest,
    source_energy,
    sparse_component,
    sparse_mean,
)
from corestack_cli.stages.result import Result
from corestack_cli.storage.address import join, split
from corestack_cli.storage.blocks import map_ordered
from corestack_cli.storage.files import produce_file
from corestack_cli.storage.fingerprint import fingerprint_sources
from corestack_cli.storage.gauge_file import load_gauge
from corestack_cli.storage.journal import Journal

_BLOCK_BYTES = 8 * 2**20
_MOST_SUMS = 2**24
_MOST_COMPONENTS = 1000
_LARGEST_VALUE = 1e100


@dataclass(frozen=True)
class _Component:
    anchored: bool = False
    sources: Sequence[str] = ()


def run(samples: str, output: str | None, settings: RecoverSettings, runtime: Runtime) -> Result:
    folder, name = split(samples)
    output = output or join(folder, name.partition(".")[0] + ".direction.npy")
    if not output.endswith(".npy"):
        raise InputError(f"The direction is a NumPy array, so -o must end in .npy, not {output!r}.")

    def build(path: Path, _journal: Journal) -> dict[str, Any]:
        with closing(Scratch()) as scratch:
            direction, summary = _recover(
                read_samples(samples, settings, scratch), samples, settings, runtime
            )
        np.save(path, direction)
        return summary

    files = [samples, settings.gauge, settings.sources, settings.labels]
    contents = [file and fingerprint_sources([file]) for file in files]
    identity = ["gauge recover", contents, replace(settings, gauge=None, sources=None, labels=None)]
    summary, up_to_date = produce_file(
        output, identity, build, runtime.force, list(filter(None, files)), kind="direction"
    )
    for warning in summary["warnings"]:
        log.warning(warning)
    return Result(output, summary, up_to_date)


def _recover(
    samples: Samples, path: str, settings: RecoverSettings, runtime: Runtime
) -> tuple[Floats, dict[str, Any]]:
    rows, features = samples.features.shape
    sparsity = settings.sparsity or 1
    if sparsity > features:
        raise InputError(f"--sparsity is {sparsity:,}, but {path} has only {features:,} features.")
    adder = _SampleAdder(samples, path, runtime)
    if settings.gauge is None:
        direction = _by_sparse_pca(adder, sparsity, settings.equal_weights)
        warnings = [
            "There is no --gauge, so this is sparse PCA on the sources' means. It needs far more "
            "samples when sources are small, and the direction's sign is arbitrary."
        ]
    else:
        total, warnings = _aligned_total(adder, load_gauge(settings.gauge), settings.gauge, sparsity)
        direction = sparse_mean(total, sparsity, settings.equal_weights)
    if not direction.any():
        raise InputError(f"The samples of {path} sum to zero, so they have no direction.")
    support = sorted(np.flatnonzero(direction).tolist(), key=lambda index: -abs(direction[index]))
    return direction, {
        "method": "sparse_pca" if settings.gauge is None else "sparse_mean",
        "samples": rows,
        "sources": len(samples.sources.values),
        "features": features,
        "labelled": samples.labels is not None,
        "support": [
            {"index": index, "feature": samples.feature_names[index], "weight": round(direction[index], 6)}
            for index in support
        ],
        "warnings": warnings,
    }


@dataclass(frozen=True)
class _SampleAdder:
    samples: Samples
    path: str
    runtime: Runtime

    def sums(self, groups: Ints, signs: Floats, columns: slice | Ints) -> tuple[Floats, Floats]:
        """Each group's sum of signed samples, and the sum of squares. Each source has a group and a sign."""
        features, codes, labels = self.samples.features, self.samples.sources.codes, self.samples.labels
        row_groups, row_signs = groups[codes], signs[codes] * (1 if labels is None else labels)
        jobs = [(rows, row_groups[rows], row_signs[rows]) for rows in spans_of(features, _BLOCK_BYTES)]
        width = len(np.arange(features.shape[1])[columns])
        sums, squares = np.zeros((int(groups.max()) + 1, width)), np.zeros(width)
        add_up = partial(_sum_block, features, columns, self.samples.feature_names, self.path)
        for present, part, part_squares in map_ordered(
            add_up, jobs, self.runtime, "Summing the samples", 4 * _BLOCK_BYTES, sums.nbytes
        ):
            sums[present] += part
            squares += part_squares
        return sums, squares


def _sum_block(
    features: LazyArray,
    columns: slice | Ints,
    names: Sequence[str],
    path: str,
    job: tuple[slice, Ints, Floats],
) -> tuple[Ints, Floats, Floats]:
    rows, groups, signs = job
    block = features[rows].astype(np.float64, copy=False)
    if not (usable := np.abs(block) < _LARGEST_VALUE).all():
        row, column = np.argwhere(~usable)[0]
        raise InputError(
            f"{path}, feature {names[column]!r}, row {rows.start + row + 1}: {block[row, column]} is not a "
            "usable number. Fill it in, or leave the column out with --ignore-col."
        )
    block = block[:, columns]
    present, position = np.unique(groups, return_inverse=True)
    sums = csr_array((signs, (position, np.arange(len(block))))) @ block
    return present, np.asarray(sums), source_energy(block)


def _by_sparse_pca(adder: _SampleAdder, sparsity: int, equal_weights: bool) -> Floats:
    """With very many sources, their sums are taken a stripe of features at a time."""
    sources, features = len(adder.samples.sources.values), adder.samples.features.shape[1]
    sums_of = partial(adder.sums, np.arange(sources), np.ones(sources))
    stripe = max(1, _MOST_SUMS // sources)
    energy = [source_energy(sums_of(slice(start, start + stripe))[0]) for start in range(0, features, stripe)]
    support = largest(np.concatenate(energy), sparsity)
    return sparse_component(sums_of(support)[0], support, features, equal_weights)


def _aligned_total(
    adder: _SampleAdder, gauge: Mapping[str, Any], gauge_path: str, sparsity: int
) -> tuple[Floats, list[str]]:
    sources = adder.samples.sources.values
    if missing := sorted(set(sources) - gauge["signs"].keys()):
        raise InputError(
            f"{gauge_path} has no sign for the source {listing(missing)} of "
            f"{adder.path}. Add edges for it and run `corestack gauge sync` again."
        )
    groups = _free_groups(adder.samples, gauge, gauge_path)
    signs = np.array([gauge["signs"][name] for name in sources], float)
    sums, squares = adder.sums(groups, signs, slice(None))
    total = join_components(sums, sparsity)

    warnings = []
    if gauge.get("verdict") == "random":
        warnings.append(f"{gauge_path} is no better than random, so the direction means little.")
    if len(sums) > 1:
        warnings.append(
            f"The sources lie in separate components of {gauge_path}, whose relative signs were guessed "
            "from the samples. Add edges between them, or an anchor in each."
        )
    # Under random signs each total is normal with variance `squares`; the largest of d rarely passes this.
    if (total**2 <= squares * 2 * np.log(2 * len(total))).all():
        warnings.append("No feature stands out from the noise: too few samples, or the wrong gauge.")
    return total, warnings


def _free_groups(samples: Samples, gauge: Mapping[str, Any], gauge_path: str) -> Ints:
    """Each source's group, within which signs are tied: the anchored one first, then the largest."""
    components = from_plain(gauge.get("components") or [{}], list[_Component], f"{gauge_path}, components")
    numbers = [-1 if component.anchored else index for index, component in enumerate(components)]
    listed_in = {
        source: n for n, component in zip(numbers, components, strict=True) for source in component.sources
    }
    labels, groups = np.unique(
        [listed_in.get(name, numbers[0]) for name in samples.sources.values], return_inverse=True
    )
    sizes = np.where(labels < 0, np.inf, np.bincount(groups[samples.sources.codes]))
    ranks = inverse_order(np.argsort(-sizes, kind="stable"))
    most = max(2, min(_MOST_COMPONENTS, _MOST_SUMS // samples.features.shape[1]))
    return np.asarray(np.minimum(ranks, most - 1)[groups])
