"""The assessor of every task whose models predict the same rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.evidence import PaperEvidence
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.report import BLEND, Formula, FurtherTable, Measure
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.assessment.bootstrap import Statistic
from corestack_cli.methods.metrics.confusion import sum_by
from corestack_cli.methods.numerics.probabilities import entropy
from corestack_cli.methods.recipes import RECIPES
from corestack_cli.storage.memory import release_freed_memory
from corestack_cli.tasks.assessor import Baseline, Scores, Study, Trial
from corestack_cli.tasks.rows.assessment.contest import Contest
from corestack_cli.tasks.rows.assessment.evidence import gather_evidence
from corestack_cli.tasks.rows.assessment.marking import mark
from corestack_cli.tasks.rows.assessment.rivals import LABELS, fit_rivals, fold_equations
from corestack_cli.tasks.rows.assessment.scoring import Scoring, ValueScoring
from corestack_cli.tasks.rows.assessment.tallies import Confidence, Tally
from corestack_cli.tasks.rows.draw import draw
from corestack_cli.tasks.rows.layout import Layout, ValueLayout
from corestack_cli.tasks.rows.scores import as_score, model_losses
from corestack_cli.writers.writer import Predicted


@dataclass(frozen=True)
class RowAssessor:
    layout: Layout
    scoring: Scoring

    @property
    def item_name(self) -> str:
        return self.scoring.item_name

    @property
    def measures(self) -> Mapping[str, Measure]:
        return self.scoring.measures

    @property
    def error_metric(self) -> str:
        return self.scoring.error_metric

    def measured(self, n_classes: int, metric: str) -> list[str]:
        names = set(self.scoring.rankings(n_classes, metric))
        for tally in self.scoring.tallies(n_classes, metric, None).values():
            names.update(_metrics_of(tally))
        return [name for name in self.measures if name in names]

    def field(self, study: Study) -> "RowField":
        return RowField(self.layout, self.scoring, study)

    def image_digests(self, pool: Pool) -> Floats:
        assert pool.labels is not None
        assert pool.offsets is not None
        totals = sum(sum_by(pool.items_of(rows), pool.labels[rows], pool.n_items) for rows in pool.spans())
        return np.asarray(totals / np.diff(pool.offsets))

    def alone(self, block: Block) -> Predicted:
        return Predicted(block.predictions[0], self.layout.decide(block.predictions[0], None))

    def score_blend(self, trial: Trial, metric: str, runtime: Runtime) -> Statistic:
        models = tuple(dict.fromkeys(name for part in trial.blend for name in part.models))
        n_classes, contest = len(trial.pool.classes), Contest(self.layout, models, trial.blend)
        every = self.scoring.tallies(n_classes, metric, None)
        tallies = {key: tally for key, tally in every.items() if metric in _metrics_of(tally)}
        rankings = [name for name in self.scoring.rankings(n_classes, metric) if name == metric]
        marks = mark(contest, self.scoring, tallies, rankings, trial, metric, runtime)
        return marks.statistics[BLEND][metric]


CLASS_ASSESSOR = RowAssessor(Layout(), Scoring())
REGRESSION_ASSESSOR = RowAssessor(ValueLayout(), ValueScoring())


class RowField:
    def __init__(self, layout: Layout, scoring: Scoring, study: Study) -> None:
        self._layout, self._scoring, self._study = layout, scoring, study
        pool = study.pool
        drawing = partial(draw, pool, layout, range(len(pool.models)), seed=study.seed, runtime=study.runtime)
        self._drawn = drawing(RECIPES["auto"].shortlist)[0]
        # A temperature, a ridge and CKA need every class of a row, though fewer rows.
        self._unabridged = self._drawn if self._drawn.true_probabilities is None else drawing(None)[0]
        self.singles = study.singles or {
            name: as_score(loss, study.metric)
            for name, loss in zip(pool.models, model_losses(self._drawn, study.metric), strict=True)
        }
        sign = -1 if scoring.measures[study.metric].higher_is_better else 1
        self._ranking = pool.indices_of(sorted(pool.models, key=lambda name: sign * self.singles[name]))
        self._equations = fold_equations(study, self._unabridged)
        self._rivals = fit_rivals(study, self._drawn, self._unabridged, self._equations, self._ranking[0])
        self._tiers = scoring.tiers(study)
        self.baselines = {key: self._baseline(key) for key in self._rivals.final}

    def score(self, trial: Trial) -> Scores:
        study = self._study
        tallies = self._scoring.tallies(len(study.pool.classes), study.metric, self._tiers)
        rankings = self._scoring.rankings(len(study.pool.classes), study.metric)
        marks = mark(
            self._contest(trial), self._scoring, tallies, rankings, trial, study.metric, study.runtime
        )
        calibration = {
            method: tally.calibration(totals)
            for key, tally in tallies.items()
            if isinstance(tally, Confidence)
            for method, totals in marks.totals[key].items()
        }
        tables = self._scoring.tables(study, tallies, marks.totals, {BLEND: BLEND, **LABELS})
        return Scores(marks.statistics, marks.losses, calibration, tables)

    def uncertainty(self, trial: Trial) -> Mapping[str, Floats]:
        """The entropy of each method's output, averaged over an item's rows."""
        if self._drawn.sample.table.is_regression:
            return {}
        contest, pool = self._contest(trial), trial.pool
        totals = {method: np.zeros(pool.n_items) for method in (BLEND, *self.baselines)}
        for rounds in contest.over(
            trial, partial(_entropies, contest), self._study.runtime, "Measuring doubt"
        ):
            for method, items, sums in rounds:
                totals[method][items] += sums
        sizes = 1 if pool.offsets is None else np.diff(pool.offsets)
        return {method: total / sizes for method, total in totals.items()}

    def evidence(self) -> PaperEvidence:
        release_freed_memory()
        whole = self._unabridged.sample.table.predictions
        return gather_evidence(self._study, self._drawn.sample, whole, self._equations, self._ranking)

    def ablation(self) -> FurtherTable:
        from corestack_cli.tasks.rows.assessment.ablation import ablation

        return ablation(self._study, self._unabridged, self._ranking)

    def _contest(self, trial: Trial) -> Contest:
        return Contest(self._layout, self._study.pool.models, trial.blend, self._rivals)

    def _baseline(self, key: str) -> Baseline:
        stack = self._rivals.final[key].stack
        # A ridge that explains nothing still stands for all the models.
        used = np.flatnonzero(stack.weights).tolist() or self._ranking
        weights = {self._study.pool.models[model]: float(stack.weights[model]) for model in used}
        intercept = None if stack.intercept is None else float(stack.intercept)
        power = None if stack.temperature is None else stack.temperature.inverse_temperature
        return Baseline(LABELS[key], tuple(weights), Formula(weights, intercept, power))


def _metrics_of(tally: Tally) -> list[str]:
    return list(tally.statistics(np.ones((1, tally.width))))


def _entropies(contest: Contest, block: Block) -> list[tuple[str, Ints, Floats]]:
    found = []
    for _, part, fold in contest.rounds(block, block.per_item["weights"] > 0):
        items, item_of_row = np.unique(part.items, return_inverse=True)
        for method, output in contest.outputs(part, fold):
            candidates = contest.layout.table(output.values[None], None).predictions[0]
            by_row = entropy(candidates).reshape(len(item_of_row), -1).mean(axis=1)
            found.append((method, items, sum_by(item_of_row, by_row, len(items))))
    return found
