"""Opening the pools of `--test` and `--ood`."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.predict import PredictSettings
from corestack_cli.core.settings.report import ReportSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.inputs.reader import Reading
from corestack_cli.pipeline.applying import BlendApplier, shift_warning
from corestack_cli.pipeline.stores import OpenBlend
from corestack_cli.reporting import evaluator_for
from corestack_cli.reporting.evaluation_sets import held_out_set
from corestack_cli.reporting.evaluator import BlendPart, EvaluationSet
from corestack_cli.reporting.inputs import short_names
from corestack_cli.reporting.overlap import fitted_items


@dataclass(frozen=True)
class HeldOutReader:
    """Its pools can be read until `stack` closes."""

    settings: ReportSettings
    runtime: Runtime
    stack: ExitStack
    warnings: list[str] = field(default_factory=list)
    """The readers' doubts so far, and what was left out."""

    def read(self, blend: OpenBlend, source: str) -> Reading:
        reader = blend.read_new([source], self.runtime, align=self.settings.align, trust=self.settings.trust)
        reading = self.stack.enter_context(reader)
        self.warnings.extend(reading.warnings)
        return reading

    def test(self, blend: OpenBlend, source: str, fitted_on: Pool) -> Pool:
        """A labelled pool, in which the items that the blend was fitted on do not count."""
        reading = self.read(blend, source)
        if reading.label_fault is not None:
            raise InputError(f"--test {source}: {reading.label_fault}")
        pool = reading.pool
        if pool.labels is None:
            raise InputError(
                f"--test {source} has no labels. Make a labelled pool of it with "
                "`corestack oof FILES --labels FILE -o test.zarr`, and give that."
            )
        fitted = fitted_items(pool, fitted_on)
        if fitted_on.time_ordered:
            # Later rows of the same series are no more independent than the earlier ones.
            pool = replace(pool, time_ordered=True)
        if not fitted.any():
            return pool
        if fitted[pool.counted].all():
            raise InputError(
                f"--test {source} holds only rows that {blend.store.address} was fitted on, so its score "
                "there would flatter it. Give other rows, or leave --test out for out-of-fold scores."
            )
        count = f"{fitted.sum():,} {evaluator_for(blend.task.name).item_name}"
        self.warnings.append(
            f"The test scores on {short_names([source])[0]} leave out {count} that the blend was fitted on."
        )
        return pool.fitting_only(~fitted)

    def as_predicted(self, blend: OpenBlend, pool: Pool, name: str) -> EvaluationSet:
        """The evaluation of what `predict` would write for the pool, which it hedges if it is shifted."""
        settings = self.settings
        clean = None if settings.reference is None else self.read(blend, settings.reference).pool
        predicting = PredictSettings(settings.seed, on_shift=settings.on_shift)
        applier = BlendApplier(blend.task, blend.predictor, blend.retained, predicting, self.runtime, clean)
        job, shift = applier.job_for(pool)
        if warning := shift_warning(shift):
            self.warnings.append(f"On {name}: {warning}")
        evaluation = held_out_set(blend, pool, settings.seed or 0)
        return replace(evaluation, blend=(BlendPart(job.models, job.predict),)) if job.hedge else evaluation
