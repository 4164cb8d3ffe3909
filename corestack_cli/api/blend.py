"""A blend in memory."""

import os
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from corestack_cli.api.arguments import by_model, is_blank, named_shares, plain_array, share_of
from corestack_cli.core.arrays import Array, Bools, Floats
from corestack_cli.core.caching import cached
from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.feedback import log
from corestack_cli.core.pool import Block
from corestack_cli.core.repairs import announce
from corestack_cli.core.settings.keywords import refuse_unknown, settings_from
from corestack_cli.core.settings.predict import ESTIMATE, PredictSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.targets import Classes, Values
from corestack_cli.inputs.auxiliary.prior import prior_of
from corestack_cli.inputs.oof_plan import OofPlan
from corestack_cli.inputs.reader import ArrayReader
from corestack_cli.inputs.tabular.wanted import filling_note
from corestack_cli.methods.forward.serving import ServedBlend
from corestack_cli.methods.numerics.operations import joined
from corestack_cli.pipeline import steps
from corestack_cli.pipeline.applying import BlendApplier, BlockBlender, shift_warning
from corestack_cli.pipeline.inheritance import with_seed
from corestack_cli.pipeline.serving import served
from corestack_cli.stages.refusals import refuse_lacking, refuse_unwritable
from corestack_cli.storage.commit import produce
from corestack_cli.storage.draft import Draft
from corestack_cli.tasks import task_named
from corestack_cli.tasks.rows.extra_outputs import SET
from corestack_cli.writers.tabular import array_of
from corestack_cli.writers.writer import Predicted

Prior = str | Mapping[Any, float]
"""`"estimate"`, or a count or share for each class."""

_OF_FILES = ("seed", "template", "uncertainty", "raw_text", "reference")
_FEWEST_CHECKED_ROWS = 100
"""A smaller batch says little of a slip or a shift, and to look takes many times as long as to blend."""


@dataclass(frozen=True)
class _Request:
    """What a call's keywords come to."""

    applier: BlendApplier
    job: BlockBlender | None
    """For rows that are blended as they come, with no look at the batch."""


class Blend:
    """A fitted blend, as `ensemble` and `load` return it. Safe to share between threads."""

    def __init__(self, step: steps.Step) -> None:
        self._step = step
        self._predictor = step.predictor()
        self._request = lru_cache(maxsize=32, typed=True)(self._new_request)

    def __reduce__(self) -> tuple[type["Blend"], tuple[steps.Step]]:
        return Blend, (steps.Step(self._step.manifest, self._step.state),)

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
        prior: Prior | None = None,
        fill_missing: bool = False,
    ) -> Array:
        """`(N,)` for binary and one regression target, else `(N, C)`. Keywords are as in `corestack predict`.

        A row's result never depends on the others, unless `align`, `on_shift` or `prior="estimate"` asks
        for a look at the batch.
        """
        options = {"write": write, "on_shift": on_shift, "align": align, "trust": trust, "top": top}
        blocks, settings = self._blend(predictions, prior=prior, fill_missing=fill_missing, **options)
        return joined([array_of(block, self._served.output, settings) for block in blocks])

    def predict_set(self, predictions: Mapping[str, ArrayLike], coverage: float, **options: Any) -> Bools:
        """`(N, C)`: the classes that hold the label in about that share of rows. Options are `predict`'s."""
        if not isinstance(self._step.target, Classes):
            raise InputError(f"predict_set applies to binary and multiclass, not to {self.task}.")
        blocks, _ = self._blend(predictions, coverage=share_of(coverage), **options)
        return np.concatenate([block.columns[SET] for block in blocks])

    def predict_interval(
        self, predictions: Mapping[str, ArrayLike], coverage: float, **options: Any
    ) -> Floats:
        """`(N, 2)` lower and upper ends, or `(N, T, 2)` for several targets. Options are `predict`'s."""
        if not isinstance(target := self._step.target, Values):
            raise InputError(f"predict_interval applies to regression, not to {self.task}.")
        blocks, _ = self._blend(predictions, coverage=share_of(coverage), **options)
        ends = np.concatenate([np.column_stack(list(block.columns.values())) for block in blocks])
        return ends if target.is_scalar else ends.reshape(len(ends), -1, 2)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a store for `load` and `corestack predict`, with its manifest beside it."""

        def build(draft: Draft) -> Mapping[str, Any]:
            draft.write_bytes(steps.STATE, self._step.state)
            return self._step.manifest

        produce(os.fspath(path), "blend", None, build, force=True)

    @cached
    def _served(self) -> ServedBlend:
        return served(self._step, self._predictor)

    def _blend(
        self, predictions: Any, prior: Prior | None = None, trust: Any = (), **options: Any
    ) -> tuple[Iterable[Predicted], PredictSettings]:
        trusted = (trust,) if isinstance(trust, str) else tuple(trust or ())
        request = self._request(prior=named_shares(prior), trust=trusted, **options)
        applier, settings = request.applier, request.applier.settings
        given = {
            name: values
            for name, values in by_model(predictions).items()
            if not (settings.fill_missing and is_blank(values))
        }
        if request.job and (stacked := self._read_directly(given, applier)) is not None:
            rows = np.arange(stacked.shape[1])
            return [request.job.predict(Block(slice(0, len(rows)), stacked, None, rows, {}))], settings
        expected = Expected.by(
            self._step.sections,
            align=settings.align,
            trust=settings.trust,
            row_by_row=settings.on_shift == "warn" and not settings.align,
            may_lack=settings.fill_missing,
        )
        reading = array_reader(self.task).read_new(given, expected)
        applied = applier.apply(reading.pool, journal=None)
        announce(reading.understood["gauge"], filter(None, (*reading.warnings, shift_warning(applied.shift))))
        return applied.blocks, settings

    def _new_request(self, prior: str | tuple[tuple[str, float], ...] | None, **options: Any) -> _Request:
        array_reader(self.task)
        refuse_unknown(options, PredictSettings, but=_OF_FILES)
        step, sections, is_known = self._step, self._step.sections, isinstance(prior, tuple)
        options |= {"on_shift": options.get("on_shift") or "warn", "prior": "known" if is_known else prior}
        settings = with_seed(settings_from(options, PredictSettings), sections.blend)
        # Every task can do as the default does.
        refuse_lacking(
            step.task, replace(settings, on_shift=None) if settings.on_shift == "warn" else settings
        )
        refuse_unwritable(sections.oof, sections.fit.metric, settings)
        shares = None
        if isinstance(prior, tuple):
            numbers = np.array([number for _, number in prior])
            shares = prior_of([name for name, _ in prior], numbers, OofPlan.of(sections.oof).classes, "prior")
        applier = BlendApplier(step.task, self._predictor, step.retained, settings, Runtime(), prior=shares)
        is_repaired = any(model.repair for model in self._served.inputs)
        if settings.on_shift != "warn" or settings.align or prior == ESTIMATE or is_repaired:
            return _Request(applier, None)
        job = BlockBlender(self._predictor, step.retained, list(range(len(step.retained))), detector=None)
        return _Request(applier, applier.at_prior(job, shares))

    def _read_directly(self, given: Mapping[str, Any], applier: BlendApplier) -> Floats | None:
        """A few rows that are laid out as they were out of fold. Any others are for the reader."""
        names, fills = self._served.names, applier.settings.fill_missing
        arrays = {name: plain_array(given[name]) for name in names if name in given}
        sizes = [0 if own is None else len(own) for own in arrays.values()]
        if not (0 < min(sizes, default=0) < _FEWEST_CHECKED_ROWS and (fills or len(arrays) == len(names))):
            return None
        reader = self._served
        if len(arrays) < len(names):
            reader = replace(reader, inputs=tuple(model for model in reader.inputs if model.name in arrays))
        try:
            present = reader.read([own for own in arrays.values() if own is not None])
        except ValueError:
            return None
        if len(arrays) == len(names):
            return present
        stacked = np.full((len(names), *present.shape[1:]), np.nan, present.dtype)
        stacked[[name in arrays for name in names]] = present
        filled = applier.options.filler.filled(stacked, self._served.output.target)
        log.warning(filling_note({name: sizes[0] for name in names if name not in arrays}, sizes[0]))
        return filled


def array_reader(task: str) -> ArrayReader:
    """Classes and regression share theirs, which tells them apart."""
    if (load_reader := task_named(task).array_reader) is None:
        raise InputError(
            f"Arrays in memory cannot hold {task}. Use the functions on files, such as `predict`."
        )
    return load_reader()
