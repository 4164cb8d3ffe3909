"""Applying a blend to the blocks of a pool, while watching for shift."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from corestack_cli.core.errors import GateError, InputError
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.settings.predict import PredictSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.sampling import pick_rows
from corestack_cli.methods.shift import Shift, Spread, judge
from corestack_cli.storage.blocks import Journal, map_pool
from corestack_cli.tasks.task import Predictor, Task, Watch
from corestack_cli.writers.writer import Predicted

_WATCHED_ROWS = 8192
_ROWS_AN_ITEM_IS_WORTH = 20
"""At most: the pixels of one image rise and fall together."""
_CAUSES = (
    "Either the rows are unlike the out-of-fold ones, where the models' plain mean tends to beat a blend, "
    "or the balance of classes has changed, where the blend is still the better."
)


@dataclass(frozen=True)
class _Done:
    predicted: Predicted
    disagreement: Spread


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
        models = self._models(pool, clean)
        watch = self._watch(models)
        job = _Job(self.predictor, [models.index(name) for name in self.retained], watch, self.settings)
        if watch is None or cross_fitted:
            blocks, _ = self._run(replace(job, cross_fitted=cross_fitted), pool, models, journal)
            return blocks, size

        reference = watch.reference if clean is None else self._measure(watch, clean, models)
        if self.settings.on_shift == "warn":
            blocks, spread = self._run(replace(job, rate=_rate(pool)), pool, models, journal)
            shift, hedge = judge(spread, reference), 0.0
        else:
            shift = judge(self._measure(watch, pool, models), reference)
            if shift.shifted and self.settings.on_shift == "fail":
                raise GateError(f"{_disagreeing(shift.ratio)} {_CAUSES} Nothing was written.")
            blocks, _ = self._run(replace(job, hedge=(hedge := shift.hedge)), pool, models, journal)
        return blocks, size | {"shift": _summary(shift, hedge, len(models))}

    def _models(self, pool: Pool, clean: Pool | None) -> list[str]:
        """All the models, where each has its file and shift can be told from them; else the retained."""
        usable = self.predictor.watch(pool.models) is not None and (clean or pool).models == pool.models
        return list(pool.models if usable else self.retained)

    def _watch(self, models: Sequence[str]) -> Watch | None:
        watch, settings = self.predictor.watch(models), self.settings
        if len(models) == 1 and settings.on_shift != "warn":
            raise InputError(
                f"--on-shift {settings.on_shift} compares models with each other, and only {models[0]} was "
                "read. Give the files of all the pool's models."
            )
        return watch

    def _measure(self, watch: Watch, pool: Pool, models: Sequence[str]) -> Spread:
        measure = partial(_disagreement, watch, _rate(pool), self.settings.seed or 0)
        indices = pool.indices_of(models)
        spreads = map_pool(measure, pool, self.runtime, "Looking for shift", models=indices, labels=False)
        return _total(spreads, pool)

    def _run(
        self, job: "_Job", pool: Pool, models: Sequence[str], journal: Journal | None
    ) -> tuple[Iterable[Predicted], Spread]:
        done: Iterable[_Done] = map_pool(
            job,
            pool,
            self.runtime,
            "Predicting",
            models=pool.indices_of(models),
            per_item={"folds": self.predictor.folds} if job.cross_fitted else None,
            spans=self.task.ensembler.spans(pool),
            labels=False,
            journal=journal,
            result=_Done,
        )
        done = list(done) if journal is None else done
        spread = _total((block.disagreement for block in done), pool)
        return _Blocks(done if journal is None else journal.entries("Predicting", _Done)), spread


def shift_warning(summary: dict[str, Any]) -> str | None:
    shift = summary.get("shift")
    if not shift or not shift["shifted"]:
        return None
    remedy = (
        f"The result was moved {shift['hedge']:.0%} of the way to the mean."
        if shift["hedge"]
        else "--on-shift hedge moves the result towards the mean."
    )
    return f"{_disagreeing(shift['ratio'])} {_CAUSES} {remedy}"


@dataclass(frozen=True)
class _Job:
    predictor: Predictor
    retained: list[int]
    """Their positions in the block."""
    watch: Watch | None
    settings: PredictSettings
    cross_fitted: bool = False
    rate: float = 0.0
    """The share of rows whose disagreement is measured."""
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
        if self.settings.uncertainty:
            predicted = replace(predicted, columns=self.watch.uncertainty(predicted, block.predictions))
        return _Done(predicted, _disagreement(self.watch, self.rate, self.settings.seed or 0, block))


def _disagreement(watch: Watch, rate: float, seed: int, block: Block) -> Spread:
    picked = pick_rows(block.rows, rate, seed)
    return Spread.of(watch.disagreement(block.predictions[:, picked])) if picked.any() else Spread()


def _total(spreads: Iterable[Spread], pool: Pool) -> Spread:
    total = sum(spreads, Spread())
    return replace(total, count=min(total.count, _ROWS_AN_ITEM_IS_WORTH * pool.n_items))


def _rate(pool: Pool) -> float:
    return _WATCHED_ROWS / max(pool.n_rows, 1)


def _summary(shift: Shift, hedge: float, n_models: int) -> dict[str, Any]:
    return {
        "ratio": float(shift.ratio),
        "standard_error": float(shift.standard_error),
        "shifted": bool(shift.shifted),
        "hedge": float(hedge),
        "models": n_models,
    }


def _disagreeing(ratio: float) -> str:
    return f"Shift: the models disagree {ratio:.2f} times as much as on familiar rows."
