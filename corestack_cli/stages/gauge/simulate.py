"""`gauge simulate`: the paper's synthetic experiments, as tables and a plot."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.gauge import SimulateSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.gauge.simulation import EXPERIMENTS, FEATURES, SPARSITY, Score, Setting, run_draws
from corestack_cli.render.gauge_plot import plot_simulation
from corestack_cli.stages.result import Result
from corestack_cli.storage.blocks import map_ordered
from corestack_cli.storage.files import produce_file
from corestack_cli.storage.journal import Journal

_DRAWS_A_JOB = 10
_SUCCESS = 0.9


def run(output: str, settings: SimulateSettings, runtime: Runtime) -> Result:
    """The output is the plot, and the manifest has the tables."""
    if PurePath(output).suffix.lower() != ".svg":
        raise InputError(f"-o {output}: the plot's name must end in .svg.")

    def build(path: Path, _journal: Journal) -> dict[str, Any]:
        results = simulate(settings, runtime)
        path.write_bytes(plot_simulation(results).encode())
        return results

    results, up_to_date = produce_file(
        output, ["gauge simulate", settings], build, runtime.force, kind="plot"
    )
    return Result(output, results, up_to_date)


def simulate(settings: SimulateSettings, runtime: Runtime) -> dict[str, Any]:
    """Each experiment's rows: a setting, and every method's scores over the draws."""
    names = list(EXPERIMENTS) if settings.experiment is None else [settings.experiment]
    chosen = [setting for name in names for setting in EXPERIMENTS[name]]
    batches = [range(settings.seeds)[at : at + _DRAWS_A_JOB] for at in range(0, settings.seeds, _DRAWS_A_JOB)]
    jobs = [(setting, draws) for setting in chosen for draws in batches]
    job_bytes = 5 * FEATURES * max(setting.sources for setting in chosen)
    scores: dict[Setting, list[dict[str, Score]]] = {setting: [] for setting in chosen}
    finished = map_ordered(partial(_run_job, settings.seed or 0), jobs, runtime, "Simulating", job_bytes)
    for (setting, _), draws in zip(jobs, finished, strict=True):
        scores[setting] += draws
    return {
        "features": FEATURES,
        "sparsity": SPARSITY,
        "seeds": settings.seeds,
        "seed": settings.seed or 0,
        "experiments": {
            name: [_row(setting, scores[setting]) for setting in EXPERIMENTS[name]] for name in names
        },
    }


def _run_job(seed: int, job: tuple[Setting, Sequence[int]]) -> list[dict[str, Score]]:
    return run_draws(*job, seed)


def _row(setting: Setting, draws: Sequence[Mapping[str, Score]]) -> dict[str, Any]:
    return {
        "strength": setting.strength,
        "source_size": setting.source_size,
        "sources": setting.sources,
        "samples": setting.sources * setting.source_size,
        "methods": {method: _summarise([draw[method] for draw in draws]) for method in setting.methods},
    }


def _summarise(scores: Sequence[Score]) -> dict[str, float | None]:
    correlations = np.array([score.correlation for score in scores])
    masses = [score.aligned_mass for score in scores if score.aligned_mass is not None]
    return {
        "correlation": round(float(correlations.mean()), 4),
        "standard_error": round(float(correlations.std(ddof=1) / np.sqrt(len(scores))), 4),
        "success": round(float(np.mean(correlations >= _SUCCESS - 1e-9)), 4),
        "f1": round(float(np.mean([score.f1 for score in scores])), 4),
        "aligned_mass": round(float(np.mean(masses)), 6) if masses else None,
    }
