"""The `gauge` commands in the terminal."""

from collections.abc import Mapping
from typing import Any

from rich.console import Group, RenderableType

from corestack_cli.render.terminal import counted, line, listed, table

METHOD_LABELS = {
    "oracle": "Oracle",
    "sync": "Synchronised",
    "none": "No metadata",
    "random": "Random metadata",
    "shuffled": "Shuffled metadata",
    "pca": "Sparse PCA",
}
EXPERIMENT_TITLES = {
    "phase": "Phase transition",
    "micro": "Small sources",
    "reuse": "One gauge for many tasks",
}

_MOST_FEATURES = 30
_VERDICTS = {
    "informative": ("The metadata is far more consistent than random signs would be.", "green"),
    "random": ("The metadata is no better than random.", "bold red"),
    "unverifiable": (
        "The edges form too few cycles to check each other: a wrong one would go unseen.",
        "yellow",
    ),
}


def render_sync(gauge: Mapping[str, Any]) -> RenderableType:
    components = gauge["components"]
    free = sum(not component["anchored"] for component in components)
    flipped = sum(sign < 0 for sign in gauge["signs"].values())
    doubtful = f": {listed(gauge['doubtful'])}" if gauge["doubtful"] else ""
    sizes = f" (sizes {listed([str(part['size']) for part in components])})" if len(components) > 1 else ""
    return Group(
        line(f"{counted(gauge['sources'], 'source')}, {counted(gauge['edges'], 'edge')}", "bold"),
        line(*_VERDICTS[gauge["verdict"]]),
        line(f"Sign -1: {counted(flipped, 'source')}"),
        line(f"Violated: {gauge['violated']:.1%} of the edges, by weight"),
        line(f"Doubtful: {counted(len(gauge['doubtful']), 'source')}{doubtful}"),
        line(f"Components: {len(components):,}{sizes}, {free:,} with a free sign"),
    )


def render_recover(summary: Mapping[str, Any]) -> RenderableType:
    method = "Sparse mean" if summary["method"] == "sparse_mean" else "Sparse PCA"
    samples = counted(summary["samples"], "labelled sample" if summary["labelled"] else "sample")
    support = summary["support"]
    rows = [
        (entry["feature"], entry["index"], f"{entry['weight']:+.4f}") for entry in support[:_MOST_FEATURES]
    ]
    return Group(
        line(f"{method} of {samples} from {counted(summary['sources'], 'source')}", "bold"),
        line(f"{len(support):,} of {counted(summary['features'], 'feature')} kept"),
        table(["feature", "index", "weight"], rows, "lrr"),
        *([line(f"... and {len(support) - len(rows):,} more", "dim")] if len(support) > len(rows) else []),
    )


def render_simulation(results: Mapping[str, Any]) -> RenderableType:
    parts: list[RenderableType] = [
        line(f"d = {results['features']:,}, k = {results['sparsity']}, {results['seeds']:,} draws each")
    ]
    headers = ["ρ", "source size", "samples", "method", "correlation", "≥ 0.9", "F1", "AlignedMass / n"]
    for name, settings in results["experiments"].items():
        rows = [row for setting in settings for row in _simulation_rows(setting)]
        parts += [line(""), line(EXPERIMENT_TITLES[name], "bold"), table(headers, rows, "rrrlrrrr")]
    return Group(*parts)


def _simulation_rows(setting: Mapping[str, Any]) -> list[list[str]]:
    described = [f"{setting['strength']:g}", str(setting["source_size"]), f"{setting['samples']:,}"]
    return [
        [
            *(["", "", ""] if position else described),
            METHOD_LABELS[method],
            f"{score['correlation']:.3f} ± {score['standard_error']:.3f}",
            f"{score['success']:.0%}",
            f"{score['f1']:.3f}",
            "" if score["aligned_mass"] is None else f"{score['aligned_mass']:.4f}",
        ]
        for position, (method, score) in enumerate(setting["methods"].items())
    ]
