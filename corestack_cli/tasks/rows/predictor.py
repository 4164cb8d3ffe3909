"""Applying a row task's blend."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.pool import Block
from corestack_cli.methods.blending.mixing import Rule
from corestack_cli.methods.layout import Layout
from corestack_cli.methods.learners.crossfit import predict_in_pieces
from corestack_cli.methods.learners.family import FittedFamily
from corestack_cli.tasks.rows.extra_outputs import ExtraOutput, extra_outputs_for
from corestack_cli.tasks.rows.shift_detector import ShiftDetector
from corestack_cli.tasks.rows.state import Blended
from corestack_cli.tasks.rows.tail import tail_guide
from corestack_cli.writers.writer import Predicted


@dataclass(frozen=True)
class RowPredictor:
    layout: Layout
    blended: Blended

    @property
    def folds(self) -> Ints:
        return self.blended.fits.folds

    @cached_property
    def learners(self) -> FittedFamily:
        """As fitted on all the rows."""
        fits = self.blended.fits
        return fits.family(self.layout.target).unpack(fits.final)

    @cached_property
    def learners_by_fold(self) -> list[FittedFamily | None]:
        family = self.blended.fits.family(self.layout.target)
        return [None if packed is None else family.unpack(packed) for packed in self.blended.fits.by_fold]

    @property
    def extra_outputs(self) -> dict[str, ExtraOutput]:
        kinds, fitted = extra_outputs_for(type(self.layout.target)), self.blended.extra_outputs
        return {name: kind(self.layout, fitted.get(name, {})) for name, kind in kinds.items()}

    def predict(self, block: Block) -> Predicted:
        return self._apply(self.learners, self.blended.final, block.predictions)

    def cross_fitted(self, block: Block) -> Predicted:
        folds = block.per_item["folds"]
        parts = [
            self._apply(
                self.learners_by_fold[fold], self.blended.by_fold[fold], block.predictions[:, folds == fold]
            )
            for fold in np.unique(folds).tolist()
        ]
        order = np.argsort(np.argsort(folds, kind="stable"))
        decisions = [part.decisions for part in parts if part.decisions is not None]
        return Predicted(
            _joined([part.values for part in parts], order), _joined(decisions, order) if decisions else None
        )

    def shift_detector(self, models: Sequence[str]) -> ShiftDetector | None:
        for reference in self.blended.fits.familiar:
            if reference.models == tuple(models):
                return ShiftDetector(self.layout, reference, self.blended.final, self.blended.balance)
        return None

    def _apply(self, learners: FittedFamily | None, rule: Rule, predictions: Floats) -> Predicted:
        table = self.layout.table(predictions, self.blended.fits.width)
        outputs = {} if learners is None else predict_in_pieces(learners, table, rule.mix.active)
        guide = tail_guide(learners.basis if learners else None, table, predictions)
        values = self.layout.restore(rule.bounded(rule.mix.apply(outputs, table)), table, guide)
        # Binary output is one column, whose complement float32 would round to 0.
        values = values.astype(np.float64 if len(table.target.names) <= 2 else table.target.dtype, copy=False)
        return Predicted(values, self.layout.decide(values, rule.thresholds))


def _joined(parts: Sequence[Array], order: Ints) -> Array:
    return np.concatenate(parts)[order]
