"""Making a blend in memory: fitted on arrays in a notebook, or loaded for serving."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from corestack_cli.api.arguments import by_model, costs_of, unmasked
from corestack_cli.api.blend import Blend, array_reader
from corestack_cli.api.cascade import Cascade
from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.manifest import Sections
from corestack_cli.core.repairs import repairs_in
from corestack_cli.core.settings.ensemble import BlendSettings, FitSettings, PruneSettings
from corestack_cli.core.settings.keywords import refuse_unknown, settings_from
from corestack_cli.core.settings.oof import COLUMN_SETTINGS, OofSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.guards import refuse_one_label
from corestack_cli.pipeline import steps
from corestack_cli.pipeline.cascade import OpenCascade
from corestack_cli.pipeline.inheritance import with_recipe, with_seed
from corestack_cli.pipeline.stores import OpenBlend
from corestack_cli.stages.oof import summarise
from corestack_cli.storage.record import FORMAT

_OF_FILES = (*COLUMN_SETTINGS, "hub_target", "compress", "force")
"""Options that would do nothing for arrays."""


def load(path: str | os.PathLike[str]) -> Blend | Cascade:
    """Open a blend's store, or a cascade's. It is read whole, so the files are not needed afterwards."""
    opened = OpenBlend.at(os.fspath(path), or_cascade=True)
    return (
        Cascade(OpenCascade.of(opened.store))
        if opened.is_cascade
        else Blend(steps.Step.stored_in(opened.store))
    )


def ensemble(
    predictions: Mapping[str, ArrayLike],
    labels: ArrayLike,
    *,
    folds: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    costs: Mapping[str, float] | None = None,
    **options: Any,
) -> Blend:
    """Prune, fit and blend `{name: out-of-fold predictions}` in memory, with those commands' options."""
    refuse_unknown(options, OofSettings, PruneSettings, BlendSettings, Runtime, but=_OF_FILES)
    runtime, gathering = settings_from(options, Runtime), with_seed(settings_from(options, OofSettings), None)
    reader = array_reader(gathering.task or ("quantile" if gathering.quantiles else "regression"))
    given = {"folds": folds, "groups": groups, "weights": weights}
    by_row = {name: unmasked(values) for name, values in given.items() if values is not None}
    if not (models := by_model(predictions)):
        raise InputError("Give the predictions of at least one model, as {name: array}.")
    reading = reader.read_oof(models, unmasked(labels), by_row, gathering)
    pool = (
        reading.pool if costs is None else replace(reading.pool, costs=costs_of(costs, reading.pool.models))
    )
    if pool.labels is None:
        raise InputError("A blend is fitted on labels, and none were given.")
    refuse_one_label(pool)
    manifest: dict[str, Any] = {"format": FORMAT, "oof": summarise(reading, gathering, runtime)}
    sections = Sections(manifest)
    for repair in repairs_in(sections.oof.gauge):
        log.info(repair)
    for warning in sections.oof.warnings:
        log.warning(warning)
    pipeline = steps.Pipeline(
        manifest,
        with_recipe(settings_from(options, PruneSettings), sections),
        with_recipe(settings_from(options, FitSettings), sections),
        with_seed(settings_from(options, BlendSettings), sections.oof),
        runtime,
    )
    return Blend(pipeline.run(pool))
