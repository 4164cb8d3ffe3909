"""`gauge sync`: from a table of relative signs to a sign for each source."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from corestack_cli.core.arrays import Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.settings.gauge import SyncSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.wording import listing
from corestack_cli.inputs.gauge.edges import read_anchors, read_edges
from corestack_cli.methods.gauge.sync import synchronise
from corestack_cli.methods.gauge.trust import assess
from corestack_cli.methods.numerics.operations import positions_of_each
from corestack_cli.stages.result import Result
from corestack_cli.storage.address import join, split
from corestack_cli.storage.files import produce_file
from corestack_cli.storage.fingerprint import fingerprint_sources
from corestack_cli.storage.gauge_file import dump_gauge, load_gauge
from corestack_cli.storage.journal import Journal
from corestack_cli.storage.memory import require_memory

_BYTES_AN_EDGE = 220


def run(edges: str, output: str | None, settings: SyncSettings, runtime: Runtime) -> Result:
    """The result's manifest is the gauge, as its file has it."""
    folder, name = split(edges)
    output = output or join(folder, name.partition(".")[0] + ".gauge.yaml")
    anchors = read_anchors(settings.anchor, settings.anchors)
    gauge: dict[str, Any] = {}

    def build(path: Path, _journal: Journal) -> dict[str, Any]:
        gauge.update(_solve(edges, anchors, settings.seed or 0, runtime))
        path.write_bytes(dump_gauge(gauge).encode())
        return {}

    identity = ["gauge sync", fingerprint_sources([edges]), sorted(anchors.items()), settings.seed or 0]
    inputs = [edges, *filter(None, [settings.anchors])]
    _, up_to_date = produce_file(output, identity, build, runtime.force, inputs, kind="gauge")
    gauge = gauge or load_gauge(output)
    _warn(gauge)
    return Result(output, gauge, up_to_date)


def _solve(path: str, anchors: Mapping[str, int], seed: int, runtime: Runtime) -> dict[str, Any]:
    sources, edges = read_edges(path)
    require_memory(runtime, _BYTES_AN_EDGE * len(edges.weights), "Synchronising")
    known = {index: anchors[source] for index, source in enumerate(sources) if source in anchors}
    if len(known) < len(anchors):
        unknown = sorted(anchors.keys() - set(sources))
        raise InputError(f"No edge of {path} has the anchored source {listing(unknown)}.")
    found = synchronise(edges, known, seed)
    trust = assess(edges, found, seed)
    return {
        "format": 1,
        "verdict": trust.verdict,
        "sources": len(sources),
        "edges": len(edges.weights),
        "violated": round(trust.violated, 6),
        "seed": seed,
        "anchors": dict(sorted(anchors.items())),
        "contested_anchors": [sources[index] for index in found.contested],
        "doubtful": [sources[index] for index in trust.doubtful.tolist() if index not in known],
        "components": _components(found.components, sources, list(known)),
        "signs": dict(zip(sources, found.signs.tolist(), strict=True)),
    }


def _components(labels: Ints, sources: Sequence[str], anchors: Sequence[int]) -> list[dict[str, Any]]:
    """Largest first. That one has all the sources that the others do not list."""
    members = positions_of_each(labels, int(labels.max()) + 1)
    members.sort(key=lambda indices: (-len(indices), indices[0]))
    anchored = set(labels[anchors].tolist()) if anchors else set()
    return [
        {"size": len(indices), "anchored": int(labels[indices[0]]) in anchored}
        | ({"sources": [sources[index] for index in indices.tolist()]} if rank else {})
        for rank, indices in enumerate(members)
    ]


def _warn(gauge: Mapping[str, Any]) -> None:
    if gauge["verdict"] == "random":
        log.warning(
            "The metadata is no better than random: random signs on the same edges can be satisfied as well. "
            "Do not rely on this gauge."
        )
    if contested := gauge["contested_anchors"]:
        log.warning(
            f"The edges and the other anchors contradict the anchor of {listing(contested)}, which was kept."
        )
