"""Applying a blend to the blocks of a pool, while watching for shift."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import GateError, InputError
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.settings.predict import PredictSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.sampling import rows_within, sample_rows
from corestack_cli.methods.shift import ROWS_AN_ITEM_IS_WORTH, Rebalanced, Spread, judge
from corestack_cli.storage.blocks import Journal, map_pool
from corestack_cli.tasks.task import Predictor, Task, Watch
from corestack_cli.writers.writer import Predicted

_WATCHED_ROWS = 8192
_WATCHED_VALUES = 2**22


@dataclass(frozen=True)
class _Done:
    predicted: Predicted
    disagreement: Spread
    """Of the block's watched rows."""


@dataclass(frozen=True)
class _Blocks:
    done: Iterable[_Done]

    def __iter__(self) -> Iterator[Predicted]:
        return (block.predicted for block in self.done)


@dataclass(frozen=True)
class Application:
    task: Task
    predictor: Predictor
    retained: Sequence[str]
    settings: PredictSettings
    runtime: Runtime

    def apply(
        self, pool: Pool, journal: Journal | None, clean: Pool | None = None, cross_fitted: bool = False
    ) -> tuple[Iterable[Predicted], dict[str, Any]]:
        """The blend of every block, and a summary for the manifest. Without a journal they stay in memory.

        Shift is judged against `clean`, or else the out-of-fold rows. Raises `GateError` as `on_shift` says.
        """
        size: dict[str, Any] = {"rows": pool.n_rows} | (
            {} if pool.offsets is None else {"images": pool.n_items}
        )
        job = self._job(pool, clean)
        if job.watch is None or cross_fitted:
            return self._run(replace(job, cross_fitted=cross_fitted), pool, journal, "Predicting")[0], size
        blocks, batch = self._run(self._watching(job, pool), pool, journal, "Predicting")
        familiar = (
            None if clean is None else self._run(self._watching(job, clean), clean, journal, "Comparing")[1]
        )
        shift = self._judge(job.watch, batch, familiar, pool.classes) | {"models": len(job.models)}
        if shift["hedge"]:
            blocks = self._run(replace(job, hedge=shift["hedge"]), pool, journal, "Hedging")[0]
        return blocks, size | {"shift": shift}

    def _job(self, pool: Pool, clean: Pool | None) -> "_Job":
        """On all the models, where each has its file and shift can be told from them; else the retained."""
        usable = self.predictor.watch(pool.models) is not None and (clean or pool).models == pool.models
        models = list(pool.models if usable else self.retained)
        if len(models) == 1 and self.settings.on_shift == "fail":
            raise InputError(
                f"--on-shift fail compares models with each other, and only {models[0]} was read. "
                "Give the files of all the pool's models."
            )
        retained = [models.index(name) for name in self.retained]
        return _Job(self.predictor, models, retained, self.predictor.watch(models), self.settings.uncertainty)

    def _watching(self, job: "_Job", pool: Pool) -> "_Job":
        wanted = min(_WATCHED_ROWS, _WATCHED_VALUES // len(pool.classes))
        if pool.n_rows <= wanted:
            return replace(job, watched=np.arange(pool.n_rows))
        return replace(job, watched=sample_rows(pool, wanted / pool.n_rows, self.settings.seed or 0))

    def _run(
        self, job: "_Job", pool: Pool, journal: Journal | None, description: str
    ) -> tuple[Iterable[Predicted], "_Batch"]:
        spans = self.task.ensembler.spans(pool)
        done: Iterable[_Done] = map_pool(
            job,
            pool,
            self.runtime,
            description,
            models=pool.indices_of(job.models),
            per_item={"folds": self.predictor.folds} if job.cross_fitted else None,
            spans=spans,
            labels=False,
            journal=journal,
            result=_Done,
        )
        done = list(done) if journal is None else done
        spread, values = Spread(), [np.zeros((0, len(pool.classes)), pool.dtype)]
        for span, block in zip(spans, done, strict=True):
            if len(rows := rows_within(job.watched, span)):
                spread += block.disagreement
                values.append(block.predicted.values[rows])
        spread = replace(spread, count=min(spread.count, ROWS_AN_ITEM_IS_WORTH * pool.n_items))
        blocks = _Blocks(done if journal is None else journal.entries(description, _Done))
        return blocks, _Batch(spread, np.concatenate(values))

    def _judge(
        self, watch: Watch, batch: "_Batch", familiar: "_Batch | None", classes: Sequence[str]
    ) -> dict[str, Any]:
        """Raises `GateError` as `on_shift` says."""
        reference = watch.reference if familiar is None else familiar.disagreement
        rebalanced = batch.rebalanced(watch)
        if rebalanced and familiar and (own := familiar.rebalanced(watch)):
            rebalanced = replace(rebalanced, factor=rebalanced.factor / own.factor)
        shift, balance = judge(batch.disagreement, reference, rebalanced), {}
        if rebalanced and rebalanced.column is not None and not shift.shifted:
            name = classes[rebalanced.column]
            balance = {"balance": {"class": name, "before": rebalanced.before, "now": rebalanced.now}}
        action = self.settings.on_shift or ("hedge" if watch.knows_balance else "warn")
        if shift.shifted and action == "fail":
            raise GateError(f"{_disagreeing(shift.ratio)} Nothing was written.")
        return {
            "ratio": float(shift.ratio),
            "standard_error": float(shift.standard_error),
            "shifted": bool(shift.shifted),
            "hedge": float(shift.hedge if action == "hedge" else 0),
            **balance,
        }


def shift_warning(summary: dict[str, Any]) -> str | None:
    shift = summary.get("shift")
    if not shift or not shift["shifted"]:
        return None
    remedy = (
        f"The result was moved {shift['hedge']:.0%} of the way to that mean."
        if shift["hedge"]
        else "--on-shift hedge moves the result towards that mean."
    )
    return f"{_disagreeing(shift['ratio'])} {remedy}"


@dataclass(frozen=True)
class _Batch:
    """A sample of a pool's rows."""

    disagreement: Spread
    blended: Floats

    def rebalanced(self, watch: Watch) -> Rebalanced | None:
        return watch.rebalanced(self.blended, self.disagreement.count)


@dataclass(frozen=True)
class _Job:
    predictor: Predictor
    models: list[str]
    retained: list[int]
    """Their positions in `models`."""
    watch: Watch | None
    uncertainty: bool
    cross_fitted: bool = False
    watched: Ints = field(default_factory=lambda: np.zeros(0, np.intp))
    """The rows whose disagreement is measured."""
    hedge: float = 0.0

    def __call__(self, block: Block) -> _Done:
        as_read = self.retained == list(range(len(block.predictions)))
        own = block if as_read else replace(block, predictions=block.predictions[self.retained])
        predicted = self.predictor.cross_fitted(own) if self.cross_fitted else self.predictor.predict(own)
        if not np.isfinite(predicted.values).all():
            raise FloatingPointError(
                f"the blend is not finite in rows {block.rows.start} to {block.rows.stop}"
            )
        if self.watch is None:
            return _Done(predicted, Spread())
        if self.hedge:
            predicted = self.watch.hedge(predicted, block.predictions, self.hedge)
        if self.uncertainty:
            predicted = replace(predicted, columns=self.watch.uncertainty(predicted, block.predictions))
        rows = rows_within(self.watched, block.rows)
        return _Done(
            predicted,
            Spread.of(self.watch.disagreement(block.predictions[:, rows])) if len(rows) else Spread(),
        )


def _disagreeing(ratio: float) -> str:
    return (
        f"Shift: the models disagree {ratio:.2f} times as much as on familiar rows. On such rows their plain "
        "mean tends to beat a blend."
    )
