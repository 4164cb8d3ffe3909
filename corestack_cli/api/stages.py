"""The commands as functions. Each option is a keyword: `--max-models 5` is `max_models=5`."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.cascade import CascadeSettings
from corestack_cli.core.settings.ensemble import BlendSettings, FitSettings, PruneSettings
from corestack_cli.core.settings.folds import FoldsSettings
from corestack_cli.core.settings.keywords import refuse_unknown, settings_from
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.predict import PredictSettings
from corestack_cli.core.settings.report import ReportSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.stages import blend as blend_stage
from corestack_cli.stages import cascade as cascade_stage
from corestack_cli.stages import export as export_stage
from corestack_cli.stages import fit as fit_stage
from corestack_cli.stages import folds as folds_stage
from corestack_cli.stages import oof as oof_stage
from corestack_cli.stages import predict as predict_stage
from corestack_cli.stages import prune as prune_stage
from corestack_cli.stages import report as report_stage
from corestack_cli.stages import run as run_stage
from corestack_cli.stages.result import Result

T = TypeVar("T")

Address = str | os.PathLike[str]
"""A path, an `s3://` address, or the result of the stage before."""
Addresses = Address | Iterable[Address]


def oof(
    sources: Addresses, output: Address | None = None, *, dry_run: bool = False, **options: Any
) -> Result:
    """Gather files of out-of-fold predictions into a pool."""
    return oof_stage.run(_many(sources), _optional(output), *_split(options, OofSettings), dry_run)


def prune(
    pool: Address, output: Address | None = None, *, labels: Address | None = None, **options: Any
) -> Result:
    """Choose the models that are worth keeping."""
    return prune_stage.run(
        os.fspath(pool), _optional(output), *_split(options, PruneSettings), _optional(labels)
    )


def fit(pruned: Address, output: Address | None = None, **options: Any) -> Result:
    """Fit and cross-fit the learners."""
    return fit_stage.run(os.fspath(pruned), _optional(output), *_split(options, FitSettings))


def blend(fitted: Address, output: Address | None = None, **options: Any) -> Result:
    """Weight the learners."""
    return blend_stage.run(os.fspath(fitted), _optional(output), *_split(options, BlendSettings))


def cascade(blend: Address, output: Address | None = None, **options: Any) -> Result:
    """Order a blend's models, so that easy rows need only the first few."""
    return cascade_stage.run(os.fspath(blend), _optional(output), *_split(options, CascadeSettings))


def predict(
    blend: Address,
    sources: Addresses = (),
    output: Address | None = None,
    *,
    oof: bool = False,
    pending: Address | None = None,
    **options: Any,
) -> Result:
    """Blend files of new predictions or, with `oof`, write the cross-fitted ones.

    The default `output` is predictions.csv, which then never replaces a file of your own.
    """
    settings, runtime = _split(options, PredictSettings)
    address = "predictions.csv" if output is None else os.fspath(output)
    return predict_stage.run(
        os.fspath(blend),
        _many(sources),
        address,
        settings,
        runtime,
        oof,
        output is not None,
        _optional(pending),
    )


def export(blend: Address, output: Address = "blend.py", *, force: bool = False) -> Result:
    """Write a blend as a `.py` file that needs only NumPy, or as `.onnx`."""
    return export_stage.run(os.fspath(blend), os.fspath(output), force)


def report(blend: Address, output: Address | None = None, **options: Any) -> Result:
    """Assess a blend. The manifest's `report` is all that `report --json` prints."""
    result = report_stage.run(os.fspath(blend), _optional(output), *_split(options, ReportSettings))
    return run_stage.combined([result], result.output)


def run(
    sources: Addresses, output: Address = "out", *, like: Address | None = None, **options: Any
) -> Result:
    """Run every stage into the folder `output`. The result names the blend."""
    refuse_unknown(options, Runtime, *run_stage.STAGE_SETTINGS.values(), but=["pool"])
    paths = _many(sources)
    settings = run_stage.RunSettings.of(options, paths, _optional(like))
    return run_stage.run(paths, os.fspath(output), settings, settings_from(options, Runtime))


def folds(table: Address, output: Address | None = None, **options: Any) -> Result:
    """Write a stratified, grouped or time-ordered fold file. Default: folds.csv."""
    refuse_unknown(options, FoldsSettings)
    return folds_stage.run(os.fspath(table), _optional(output), settings_from(options, FoldsSettings))


def _optional(given: Address | None) -> str | None:
    return None if given is None else os.fspath(given)


def _many(given: Addresses) -> list[str]:
    if isinstance(given, Mapping):
        raise InputError("The stages take paths. For {name: array}, use `ensemble` and `Blend.predict`.")
    return [os.fspath(given)] if isinstance(given, str | os.PathLike) else [os.fspath(one) for one in given]


def _split(options: Mapping[str, Any], kind: type[T]) -> tuple[T, Runtime]:
    refuse_unknown(options, kind, Runtime)
    return settings_from(options, kind), settings_from(options, Runtime)
