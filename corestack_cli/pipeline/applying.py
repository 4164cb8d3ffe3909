"""Applying a blend to the blocks of a pool, and checking them for shift."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import GateError, InputError
from corestack_cli.core.manifest import ChangedBalance, Shift
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.settings.predict import ESTIMATE, PredictSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.balance import at_balance
from corestack_cli.methods.sampling import rows_within, sample_rows
from corestack_cli.methods.shift import ROWS_AN_ITEM_IS_WORTH, Rebalanced, Spread, judge
from corestack_cli.pipeline.filling import with_gaps_filled
from corestack_cli.storage.blocks import map_pool
from corestack_cli.storage.journal import Journal
from corestack_cli.tasks.rows.extra_outputs import ExtraOutput
from corestack_cli.tasks.rows.options import RowOptions
from corestack_cli.tasks.rows.shift_detector import ShiftDetector
from corestack_cli.tasks.task import Predictor, Task
from corestack_cli.writers.writer import Predicted

_SAMPLED_ROWS = 8192
_SAMPLED_VALUES = 2**22
_TOO_OLD_TO_ESTIMATE = (
    "This blend was fitted by an earlier release, and cannot tell a new balance from a shift, as --prior "
    "estimate must. Run `corestack prune`, `fit` and `blend` again."
)


@dataclass(frozen=True)
class _ShiftSample:
    """What a sample of the rows showed."""

    disagreement: Spread
    blended: Floats

    @classmethod
    def joined(cls, parts: Iterable["_ShiftSample | None"], pool: Pool) -> "_ShiftSample":
        present = list(filter(None, parts))
        total = sum((part.disagreement for part in present), Spread())
        count = min(total.count, ROWS_AN_ITEM_IS_WORTH * pool.n_items)
        blended = np.concatenate([part.blended for part in present]) if present else np.zeros((0, 0))
        return cls(replace(total, count=count), blended)

    def rebalanced(self, detector: ShiftDetector) -> Rebalanced | None:
        return detector.rebalanced(self.blended, self.disagreement.count)


@dataclass(frozen=True)
class _BlockResult:
    predicted: Predicted
    sampled: _ShiftSample | None


@dataclass(frozen=True)
class _Blocks:
    done: Iterable[_BlockResult]

    def __iter__(self) -> Iterator[Predicted]:
        return (block.predicted for block in self.done)


@dataclass(frozen=True)
class BlockBlender:
    """What is done to each block of `models`. Picklable, so that workers can do it."""

    predictor: Predictor
    models: tuple[str, ...]
    retained: list[int]
    """Their positions in `models`."""
    detector: ShiftDetector | None
    extra_outputs: Sequence[ExtraOutput] = ()
    factors: Floats | None = None
    """By which the balance of classes is changed."""
    cross_fitted: bool = False
    hedge: float = 0.0
    sampled: Ints = field(default_factory=lambda: np.zeros(0, np.intp))
    """The rows of the pool that are looked at for shift."""

    def __call__(self, block: Block) -> _BlockResult:
        predicted, rows = self.predict(block), rows_within(self.sampled, block.rows)
        if self.detector is None or not len(rows):
            return _BlockResult(predicted, None)
        disagreement = Spread.of(self.detector.disagreement(block.predictions[:, rows]))
        return _BlockResult(predicted, _ShiftSample(disagreement, predicted.values[rows]))

    def predict(self, block: Block) -> Predicted:
        as_read = self.retained == list(range(len(block.predictions)))
        own = block if as_read else replace(block, predictions=block.predictions[self.retained])
        predicted = self.predictor.cross_fitted(own) if self.cross_fitted else self.predictor.predict(own)
        if not np.isfinite(predicted.values).all():
            raise FloatingPointError(
                f"the blend is not finite in rows {block.rows.start} to {block.rows.stop}"
            )
        if self.detector is not None and self.hedge:
            predicted = self.detector.hedge(predicted, block.predictions, self.hedge)
        if self.factors is not None and (equation := self.predictor.equation):
            values = at_balance(predicted.values, self.factors)
            predicted = Predicted(values, equation.labels(values))
        for output in self.extra_outputs:
            columns = output.columns(predicted.values, own.predictions, block.predictions)
            predicted = replace(predicted, columns={**predicted.columns, **columns})
        return predicted

    def sample(self, block: Block) -> _ShiftSample | None:
        """Blend the sampled rows alone."""
        predictions = block.predictions[:, rows_within(self.sampled, block.rows)]
        if self.detector is None or not predictions.size:
            return None
        blended = self.predict(replace(block, predictions=predictions)).values
        return _ShiftSample(Spread.of(self.detector.disagreement(predictions)), blended)


@dataclass(frozen=True)
class Applied:
    blocks: Iterable[Predicted]
    extra_outputs: Sequence[ExtraOutput]
    shift: Shift | None = None
    prior: Floats | None = None
    """The shares of the classes that the probabilities were moved to."""


@dataclass(frozen=True)
class BlendApplier:
    """Shift is judged against the pool `clean`, or else the out-of-fold rows, as `settings.on_shift` says."""

    task: Task
    predictor: Predictor
    retained: Sequence[str]
    settings: PredictSettings
    runtime: Runtime
    clean: Pool | None = None
    prior: Floats | None = None
    """The `(L, C)` shares of the classes in the new rows, if they are known."""

    def apply(self, pool: Pool, journal: Journal | None, cross_fitted: bool = False) -> Applied:
        """Without a journal the blocks stay in memory."""
        if self.settings.fill_missing:
            pool = with_gaps_filled(pool, self.retained, self.options.filler)
        job, prior = self._job(pool), self.prior
        if job.detector is None or cross_fitted:
            job = replace(self.at_prior(job, prior), cross_fitted=cross_fitted)
            return Applied(self._run(job, pool, journal, "Predicting")[0], job.extra_outputs)
        if self.settings.prior == ESTIMATE and not job.detector.knows_balance:
            raise InputError(_TOO_OLD_TO_ESTIMATE)
        # Most batches are not shifted, and then this one pass is all.
        job = self.at_prior(job, None)
        blocks, sampled = self._run(self._sampling(job, pool), pool, journal, "Predicting")
        shift, estimated = self._judge(job, sampled, pool.classes)
        prior = estimated if self.settings.prior == ESTIMATE else prior
        if shift.hedge or prior is not None:
            job = replace(self.at_prior(job, prior), hedge=shift.hedge)
            blocks = self._run(job, pool, journal, "Adjusting")[0]
        return Applied(blocks, job.extra_outputs, shift, prior)

    def at_prior(self, job: BlockBlender, prior: Floats | None) -> BlockBlender:
        """The job for that balance of classes, with the columns that the settings add."""
        factors = None if prior is None else self.options.balance.factors_for(prior)
        extras = self.options.extra_outputs(self.settings, factors) if self.settings.adding_columns else ()
        return replace(job, factors=factors, extra_outputs=extras)

    def job_for(self, pool: Pool) -> tuple[BlockBlender, Shift | None]:
        """What `apply` would do to each block of the pool, and the finding on shift that says why."""
        job = self._job(pool)
        if job.detector is None:
            return job, None
        shift, _ = self._judge(job, self._sample(job, pool), pool.classes)
        return replace(job, hedge=shift.hedge), shift

    @property
    def options(self) -> RowOptions:
        assert self.predictor.options is not None, "a task without them refuses the options"
        return self.predictor.options

    def _job(self, pool: Pool) -> BlockBlender:
        """On all the models, where each has its file and shift can be told from them; else the retained."""
        known = self.predictor.shift_detector(pool.models) is not None
        usable = known and (self.clean or pool).models == pool.models
        models = tuple(pool.models if usable else self.retained)
        if len(models) == 1 and self.settings.on_shift == "fail":
            raise InputError(
                f"--on-shift fail compares models with each other, and only {models[0]} was read. "
                "Give the files of all the pool's models."
            )
        retained = [models.index(name) for name in self.retained]
        return BlockBlender(self.predictor, models, retained, self.predictor.shift_detector(models))

    def _sampling(self, job: BlockBlender, pool: Pool) -> BlockBlender:
        wanted = min(_SAMPLED_ROWS, _SAMPLED_VALUES // len(pool.classes))
        if pool.n_rows <= wanted:
            return replace(job, sampled=np.arange(pool.n_rows))
        rows = sample_rows(replace(pool, weights=None), wanted / pool.n_rows, self.settings.seed or 0)
        return replace(job, sampled=rows)

    def _sample(self, job: BlockBlender, pool: Pool) -> _ShiftSample:
        sample, models = self._sampling(job, pool).sample, pool.indices_of(job.models)
        parts = map_pool(sample, pool, self.runtime, "Looking for shift", models=models, labels=False)
        return _ShiftSample.joined(parts, pool)

    def _run(
        self, job: BlockBlender, pool: Pool, journal: Journal | None, description: str
    ) -> tuple[Iterable[Predicted], _ShiftSample]:
        done: Iterable[_BlockResult] = map_pool(
            job,
            pool,
            self.runtime,
            description,
            models=pool.indices_of(job.models),
            per_item={"folds": self.predictor.folds} if job.cross_fitted else None,
            spans=self.task.ensembler.spans(pool),
            labels=False,
            journal=journal,
            result=_BlockResult,
        )
        done = list(done) if journal is None else done
        sampled = _ShiftSample.joined((block.sampled for block in done), pool)
        return _Blocks(done if journal is None else journal.entries(description, _BlockResult)), sampled

    def _judge(
        self, job: BlockBlender, batch: _ShiftSample, classes: Sequence[str]
    ) -> tuple[Shift, Floats | None]:
        """With the classes' new shares, if they explain the batch. `--on-shift fail` may raise."""
        assert job.detector is not None
        reference, rebalanced = job.detector.reference.disagreement, batch.rebalanced(job.detector)
        if self.clean is not None:
            clean = self._sample(job, self.clean)
            own = clean.rebalanced(job.detector)
            # As it would be at the out-of-fold balance, from which the batch's is reckoned.
            reference = clean.disagreement.scaled(1 / own.factor if own and own.factor else 1)
        shift = judge(batch.disagreement, reference, rebalanced)
        action = self.settings.on_shift or ("hedge" if job.detector.knows_balance else "warn")
        if shift.shifted and action == "fail":
            raise GateError(f"{_disagreeing(shift.ratio)} Nothing was written.")
        balance, shares = None, None
        if not shift.shifted and rebalanced is not None and rebalanced.column is not None:
            balance = ChangedBalance(classes[rebalanced.column], rebalanced.before, rebalanced.now)
            shares = rebalanced.shares
        finding = Shift(
            ratio=float(shift.ratio),
            standard_error=float(shift.standard_error),
            shifted=bool(shift.shifted),
            hedge=float(shift.hedge if action == "hedge" else 0),
            models=len(job.models),
            balance=balance,
        )
        return finding, shares


def shift_warning(shift: Shift | None) -> str | None:
    if shift is None or not shift.shifted:
        return None
    remedy = (
        f"The result was moved {shift.hedge:.0%} of the way to that mean."
        if shift.hedge
        else "--on-shift hedge moves the result towards that mean."
    )
    return f"{_disagreeing(shift.ratio)} {remedy}"


def _disagreeing(ratio: float) -> str:
    return (
        f"Shift: the models disagree {ratio:.2f} times as much as on familiar rows. On such rows their plain "
        "mean tends to beat a blend."
    )
