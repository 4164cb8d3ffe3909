"""Holding a blend to an earlier one. Each is scored on its own models' predictions, on held-out rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool
from corestack_cli.core.report import Against, Gain
from corestack_cli.core.targets import Values, target_of
from corestack_cli.methods.assessment.bootstrap import FEWEST_UNITS, Adjustment, Bootstrap, Statistic, Units
from corestack_cli.pipeline.stores import OpenBlend
from corestack_cli.reporting.adjustments import fitting_adjustment
from corestack_cli.reporting.evaluation_sets import units_of
from corestack_cli.reporting.evaluator import EvaluationSet
from corestack_cli.reporting.inputs import ReportInputs
from corestack_cli.reporting.nested import needs_nesting, out_of_fold_set
from corestack_cli.reporting.overlap import overlap
from corestack_cli.reporting.recorded import KEPT_RESAMPLES, RecordedScores, digest_of_rows
from corestack_cli.reporting.verdict import gain_over, verdict_against
from corestack_cli.storage.pools import load_pool

_ENOUGH_TO_PAIR = 0.25
"""The share of the smaller pool that two must have in common. With less, all their rows tell more."""

Pair = tuple[RecordedScores, RecordedScores]
"""The new blend's, and the earlier one's."""


def refuse_unlike(blend: OpenBlend, earlier: OpenBlend) -> None:
    new, old = blend.sections.oof, earlier.sections.oof
    target = target_of(new.task, new.classes)
    has_classes = not isinstance(target, Values) or len(new.classes + old.classes) > 2
    if new.task != old.task or (has_classes and new.classes != old.classes):
        raise InputError(
            f"--against {earlier.store.address}: its pool and this blend's differ in their "
            f"{'task' if new.task != old.task else 'columns or their order'}, so they cannot be compared."
        )


@dataclass(frozen=True)
class AgainstEarlier:
    inputs: ReportInputs
    earlier: OpenBlend
    own: EvaluationSet
    """The new blend out of fold."""
    test: EvaluationSet | None

    def outcome(self) -> Against:
        gains = [(self._gain(*pair), pair) for pair in self._pairs()]
        gain, (new, old) = next((found for found in gains if found[0].finding != "unclear"), gains[0])
        metric, blend, earlier = self.inputs.metric, self.inputs.blend, self.earlier
        before, now = earlier.sections.blend, blend.sections.blend
        return Against(
            verdict=verdict_against(gain, self.inputs.measure),
            rows=self._described(new, old),
            paired=new.rows == old.rows,
            basis=new.basis,
            items=new.items,
            new=new.scores[metric],
            old=old.scores[metric],
            gain=gain,
            added=[name for name in blend.retained if name not in earlier.retained],
            removed=[name for name in earlier.retained if name not in blend.retained],
            weights=_side_by_side(before.weights, now.weights),
            shares=_side_by_side(before.shares, now.shares),
        )

    def _pairs(self) -> Iterator[Pair]:
        """Scores on the same rows come first: on different rows, harder ones pass for a worse blend."""
        tests = [of for of in self.inputs.earlier_record.tests if self.inputs.metric in of.scores]
        if self.test is None or not tests:
            yield self._out_of_fold()
            return
        rows = digest_of_rows(self.test.pool)
        old = next((of for of in tests if of.rows == rows), tests[0])
        on_tests = self._recorded(self.test, old.seed), old
        if old.rows != rows and (own := self._out_of_fold())[0].rows == own[1].rows:
            yield own
            # A report that did not record its rows may have had these very ones.
            if old.rows is not None or old.items != on_tests[0].items:
                return
        yield on_tests

    def _out_of_fold(self) -> Pair:
        """From the earlier blend's pool if that is still there, or else from what was kept of its scores."""
        inputs, seed = self.inputs, self.inputs.seed
        if inputs.earlier_pool_store is None:
            old = inputs.earlier_record.out_of_fold
            if inputs.metric not in old.scores:
                raise self._refusal(
                    f"its pool is gone or has changed, and its {inputs.metric} was not recorded. Keep the "
                    "whole folder of each run, or fit this blend for the same --metric."
                )
            return self._recorded(self._own_set(nested=old.basis == "nested"), old.seed), old
        old_pool, nested = load_pool(inputs.earlier_pool_store), inputs.settings.nested
        if nested is None:
            nested = needs_nesting(inputs.blend, self.inputs.pool) or needs_nesting(self.earlier, old_pool)
        ours = self._own_set(nested)
        theirs = out_of_fold_set(self.earlier, old_pool, nested, seed, self.inputs.runtime)
        shared = _shared_items(ours.pool, theirs.pool)
        if shared is None:
            return self._recorded(ours, seed), self._recorded(theirs, seed)
        new, old = (self._recorded(evaluation) for evaluation in _paired(ours, theirs, *shared, seed))
        return new, replace(old, rows=new.rows)

    def _own_set(self, nested: bool) -> EvaluationSet:
        if nested == (self.own.basis == "nested"):
            return self.own
        return out_of_fold_set(
            self.inputs.blend, self.inputs.pool, nested, self.inputs.seed, self.inputs.runtime
        )

    def _recorded(self, evaluation: EvaluationSet, seed: int | None = None) -> RecordedScores:
        """With a `seed`, the units are dealt afresh by it."""
        inputs, metric = self.inputs, self.inputs.metric
        if seed is not None:
            evaluation = replace(evaluation, units=units_of(evaluation.pool, seed))
        self._refuse_few(evaluation.units.count)
        statistic = inputs.evaluator.score_blend(evaluation, metric, self.inputs.runtime)
        bootstrap = Bootstrap(evaluation.units.count, inputs.seed if seed is None else seed, KEPT_RESAMPLES)
        adjustment = fitting_adjustment(inputs, evaluation)
        return RecordedScores.of(evaluation, {metric: statistic}, bootstrap, {metric: adjustment})

    def _gain(self, new: RecordedScores, old: RecordedScores) -> Gain:
        metric, measure = self.inputs.metric, self.inputs.measure
        self._refuse_few(units := min(of.units or of.items for of in (new, old)))
        draws, ours = new.draws[metric], new.allowances[metric]
        if metric in old.draws:
            old_draws, theirs = old.draws[metric], old.allowances.get(metric, ours)
        else:
            # Were the two blends as good as each other, their scores would vary alike.
            variance = (ours.variance + float(np.nanvar(draws))) * new.items / old.items
            old_draws, theirs = np.full(len(draws), old.scores[metric]), replace(ours, variance=variance)
        flattery = ours.excess - theirs.excess
        gain = gain_over(
            Statistic.replayed(old.scores[metric], old_draws),
            Statistic.replayed(new.scores[metric], draws),
            metric,
            measure,
            Bootstrap(units, new.seed, KEPT_RESAMPLES),
            adjustment=Adjustment(ours.variance + theirs.variance, max(-flattery, 0), max(flattery, 0)),
        )
        if gain is None:
            raise self._refusal(f"the labels leave {measure.label} undefined. Score on more of them.")
        return gain

    def _described(self, new: RecordedScores, old: RecordedScores) -> str:
        items = self.inputs.evaluator.item_name
        kind = f"test {items}" if new.basis == "test" else f"out-of-fold {items} ({new.basis})"
        if new.rows == old.rows:
            text = f"Compared on the same {new.items:,} {kind}, each with its own models."
        else:
            text = (
                f"Compared on {new.items:,} {kind} and the earlier blend's {old.items:,}. They could not be "
                f"paired, so the interval is wider, and takes them to be equally hard."
            )
        if self.test is not None and new.basis != "test":
            text += f" The earlier blend's report cannot be paired on these test {items}."
        return text

    def _refuse_few(self, units: int) -> None:
        if units < FEWEST_UNITS:
            raise self._refusal(
                f"a comparison needs {FEWEST_UNITS} independent {self.inputs.evaluator.item_name} or groups, "
                f"and there are {units}. Score on more, or set a limit on the score with --require."
            )

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"--against {self.earlier.store.address}: {cause}")


def _shared_items(new: Pool, old: Pool) -> tuple[Ints, Ints] | None:
    """Those that count in both pools, by their index in each, if they are enough to compare on."""
    shared = overlap(new, old)
    if shared is None:
        return None
    in_both = new.counted[shared.first] & old.counted[shared.second]
    if in_both.sum() < _ENOUGH_TO_PAIR * min(new.counted.sum(), old.counted.sum()):
        return None
    return shared.first[in_both], shared.second[in_both]


def _paired(
    new: EvaluationSet, old: EvaluationSet, ours: Ints, theirs: Ints, seed: int
) -> tuple[EvaluationSet, EvaluationSet]:
    """Narrow both sets to the same items, with the new pool's weights and units."""
    wanted = np.zeros(new.pool.n_items, bool)
    wanted[ours] = True
    pool = new.pool.fitting_only(wanted)
    units = units_of(pool, seed)
    assert pool.weights is not None
    old_weights, old_units = np.zeros(old.pool.n_items), np.zeros(old.pool.n_items, np.int32)
    old_weights[theirs], old_units[theirs] = pool.weights[ours], units.of_item[ours]
    return (
        replace(new, pool=pool, units=units),
        replace(old, pool=replace(old.pool, weights=old_weights), units=Units(old_units, units.count)),
    )


def _side_by_side(before: Mapping[str, float], now: Mapping[str, float]) -> dict[str, tuple[float, float]]:
    return {name: (before.get(name, 0.0), now.get(name, 0.0)) for name in {**now, **before}}
