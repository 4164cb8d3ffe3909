"""Applying a row task's blend."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.pool import Block, inverse_order
from corestack_cli.methods.forward.equation import Equation, Rule
from corestack_cli.methods.layout import Layout
from corestack_cli.tasks.rows.options import RowOptions
from corestack_cli.tasks.rows.shift_detector import ShiftDetector
from corestack_cli.tasks.rows.state import Blended
from corestack_cli.writers.writer import Predicted


@dataclass(frozen=True)
class RowPredictor:
    layout: Layout
    blended: Blended

    @property
    def folds(self) -> Ints:
        return self.blended.fits.folds

    @cached_property
    def equation(self) -> Equation:
        """As fitted on all the rows."""
        return self._equation(self.blended.fits.final, self.blended.final)

    @cached_property
    def equations_by_fold(self) -> list[Equation]:
        return list(map(self._equation, self.blended.fits.by_fold, self.blended.by_fold))

    @property
    def options(self) -> RowOptions:
        return RowOptions(self.layout, self.blended)

    def predict(self, block: Block) -> Predicted:
        return _apply(self.equation, block.predictions)

    def cross_fitted(self, block: Block) -> Predicted:
        folds = block.per_item["folds"]
        if not np.ptp(folds):
            return _apply(self.equations_by_fold[folds[0]], block.predictions)
        parts = [
            _apply(self.equations_by_fold[fold], block.predictions[:, folds == fold])
            for fold in np.unique(folds).tolist()
        ]
        order = inverse_order(np.argsort(folds, kind="stable"))
        values = np.concatenate([part.values for part in parts])[order]
        decisions = [part.decisions for part in parts if part.decisions is not None]
        return Predicted(values, np.concatenate(decisions)[order] if decisions else None)

    def shift_detector(self, models: Sequence[str]) -> ShiftDetector | None:
        for reference in self.blended.fits.familiar:
            if reference.models == tuple(models):
                return ShiftDetector(self.layout, reference, self.blended.final, self.blended.balance)
        return None

    def _equation(self, packed: bytes | None, rule: Rule) -> Equation:
        fits, learners = self.blended.fits, None
        if packed is not None:
            learners = fits.family(self.layout.target).unpack(packed).only(rule.mix.active)
        return Equation(self.layout, fits.width, learners, rule)


def _apply(equation: Equation, predictions: Floats) -> Predicted:
    values = equation.values(predictions)
    return Predicted(values, equation.labels(values))
