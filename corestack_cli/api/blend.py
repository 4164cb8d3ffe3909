"""A blend in memory: fitted on arrays in a notebook, or loaded for serving."""

import os
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from corestack_cli.api.arguments import by_model, costs_of, unmasked
from corestack_cli.api.cascade import Cascade
from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.feedback import log
from corestack_cli.core.manifest import Sections
from corestack_cli.core.repairs import announce, repairs_in
from corestack_cli.core.settings.ensemble import BlendSettings, FitSettings, PruneSettings
from corestack_cli.core.settings.keywords import refuse_unknown, settings_from
from corestack_cli.core.settings.oof import COLUMN_SETTINGS, OofSettings
from corestack_cli.core.settings.predict import PredictSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.guards import refuse_one_label
from corestack_cli.inputs.reader import ArrayReader
from corestack_cli.pipeline import steps
from corestack_cli.pipeline.applying import BlendApplier, shift_warning
from corestack_cli.pipeline.cascade import OpenCascade
from corestack_cli.pipeline.inheritance import with_recipe, with_seed
from corestack_cli.pipeline.stores import OpenBlend
from corestack_cli.stages.oof import summarise
from corestack_cli.stages.refusals import refuse_lacking, refuse_unwritable
from corestack_cli.storage.commit import produce
from corestack_cli.storage.draft import Draft
from corestack_cli.storage.record import FORMAT
from corestack_cli.tasks import task_named
from corestack_cli.writers.tabular import array_of
from corestack_cli.writers.writer import Export

_OF_FILES = (*COLUMN_SETTINGS, "hub_target", "compress", "force")
"""Options that would do nothing for arrays."""


class Blend:
    """A fitted blend, as `ensemble` and `load` return it. Safe to share between threads."""

    def __init__(self, step: steps.Step) -> None:
        self._step = step
        self._predictor = step.predictor()

    def __repr__(self) -> str:
        return f"Blend(task={self.task!r}, retained={self.retained!r})"

    @property
    def task(self) -> str:
        return self._step.task.name

    @property
    def classes(self) -> list[str]:
        """The names of the output's columns. Binary output is the probability of the last."""
        return list(self._step.sections.oof.classes)

    @property
    def retained(self) -> list[str]:
        """The models whose predictions `predict` needs."""
        return list(self._step.retained)

    @property
    def manifest(self) -> dict[str, Any]:
        return deepcopy(dict(self._step.manifest))

    def predict(
        self,
        predictions: Mapping[str, ArrayLike],
        *,
        write: str | None = None,
        on_shift: str = "warn",
        align: bool = False,
        trust: Sequence[str] = (),
        top: int | None = None,
    ) -> Array:
        """`(N,)` for binary and one regression target, else `(N, C)`. Keywords are as in `corestack predict`.

        A row's result never depends on the others, unless `align` or `on_shift` asks for a look at the batch.
        """
        reader, sections = _array_reader(self.task), self._step.sections
        options = {"write": write, "top": top, "on_shift": on_shift or "warn", "align": align, "trust": trust}
        settings = with_seed(settings_from(options, PredictSettings), sections.blend)
        # Every task can do as the default does.
        refuse_lacking(
            self._step.task, replace(settings, on_shift=None) if settings.on_shift == "warn" else settings
        )
        refuse_unwritable(sections.oof, sections.fit.metric, settings)
        row_by_row = settings.on_shift == "warn" and not settings.align
        expected = Expected.by(sections, align=settings.align, trust=settings.trust, row_by_row=row_by_row)
        reading = reader.read_new(by_model(predictions), expected)
        applier = BlendApplier(self._step.task, self._predictor, self.retained, settings, Runtime())
        blocks, shift = applier.apply(reading.pool, journal=None)
        announce(reading.understood["gauge"], filter(None, (*reading.warnings, shift_warning(shift))))
        export = Export(blocks, reading.pool, sections.oof, settings)
        return np.concatenate([array_of(block, export) for block in blocks])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a store for `load` and `corestack predict`, with its manifest beside it."""

        def build(draft: Draft) -> Mapping[str, Any]:
            draft.write_bytes(steps.STATE, self._step.state)
            return self._step.manifest

        produce(os.fspath(path), "blend", None, build, force=True)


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
    reader = _array_reader(gathering.task or ("quantile" if gathering.quantiles else "regression"))
    given = {"folds": folds, "groups": groups, "weights": weights}
    by_row = {name: unmasked(values) for name, values in given.items() if values is not None}
    reading = reader.read_oof(by_model(predictions), unmasked(labels), by_row, gathering)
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


def _array_reader(task: str) -> ArrayReader:
    """Classes and regression share theirs, which tells them apart."""
    if (load_reader := task_named(task).array_reader) is None:
        raise InputError(
            f"Arrays in memory cannot hold {task}. Use the functions on files, such as `predict`."
        )
    return load_reader()
