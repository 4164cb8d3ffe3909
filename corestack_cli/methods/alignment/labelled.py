"""Diagnosing out-of-fold predictions, where the labels say which way is up.

Each model is first held against the labels alone, which no majority of faulty models can sway. The models
that then predict the labels form a consensus, which is far less noisy and finds the finer faults.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.alignment.agreement import (
    FEWEST_ROWS,
    Agreement,
    comparable,
    critical_t,
    pairwise,
    spread,
    t_statistic,
    with_the_others,
)
from corestack_cli.methods.alignment.consensus import (
    ROUNDS,
    Consensus,
    Cutoffs,
    Diagnosis,
    Fault,
    Finding,
    best_gauge,
    unsure_classes,
)
from corestack_cli.methods.alignment.gauges import Gauge, Scale
from corestack_cli.methods.alignment.orders import least_gain
from corestack_cli.methods.numerics.probabilities import are_hard

_LEAST_HONEST = 0.4
"""Working models of real pools agree at least this much with the rest."""
_ROWS_TO_CALL_SHUFFLED = 50
_ANY_SKILL = 3.3
"""The t-statistic of the models' mean that shuffled labels reach once in 2,000 pools."""
_CRITICAL_FOR_A_GOOD_MODEL = 3.5
"""Its honest folds lie far above zero, so chance has further to go."""
_CROSS_VALIDATION_INFLATION = 1.4
"""Folds train on each other's labels, which doubles the variance of a useless model's correlation."""

Folds = dict[int, Ints]
"""The rows of each fold that has enough of them."""
Gauges = dict[int | None, Gauge]
"""By fold. `None` serves the folds that have no entry."""


@dataclass(frozen=True)
class Labelled:
    predictions: Floats
    """`(K, n, C)`."""
    truth: Floats
    """`(n, C)` the labels, laid out as a perfect model would predict them."""
    scale: Scale
    folds: Sequence[Folds]
    """For each model."""
    units: int
    """How many independent rows, groups or images there are."""
    dependent: bool
    """Whether rows come in groups or in time, so that chance correlations with the labels run larger."""
    known: Mapping[int, Gauge]
    """The gauges already found on more rows than these."""


def diagnose_labelled(sample: Labelled, trusted: Sequence[int]) -> tuple[Diagnosis, Consensus]:
    """What is wrong with each model, and the pool with its faults mended."""
    check = _LabelledAlignmentCheck(sample, trusted)
    check.align()
    flat = [model for model in range(len(sample.predictions)) if model not in check.varied]
    return Diagnosis(list(check.faults()), list(check.findings()), flat), check.consensus


class _LabelledAlignmentCheck:
    def __init__(self, sample: Labelled, trusted: Sequence[int]) -> None:
        self.sample = sample
        self.truth = comparable(sample.truth, sample.scale)
        self.consensus = Consensus(sample.predictions, sample.scale, np.zeros(len(sample.predictions)))
        self.given = list(self.consensus.compared)
        self.truth_spread = spread(sample.truth)
        self.spreads = [spread(model) for model in sample.predictions]
        self.varied = [model for model in range(len(self.given)) if not self._is_flat(model)]
        self.to_check = [model for model in self.varied if model not in trusted]
        self.critical = critical_t(sum(1 + len(folds) for folds in sample.folds))
        self.least_gain = least_gain(sample.units)
        self.gauges: dict[int, Gauges] = {}
        self.skills: dict[int, Agreement] = {}

    def align(self) -> None:
        by_labels = self._label_cutoffs()
        for model in self.to_check:
            self._adopt(model, self._search(model, self.truth, by_labels))
        for model in self.varied:
            self._admit(model)
        for _ in range(ROUNDS):
            before = dict(self.gauges)
            cutoffs = self._consensus_cutoffs()
            for model in self.to_check:
                if (reference := self._reference(model)) is not self.truth:
                    self._adopt(model, self._search(model, reference, cutoffs))
            if self.gauges == before:
                break

    def faults(self) -> Iterator[Fault]:
        for model, gauges in sorted(self.gauges.items()):
            compared, reference = self.consensus.compared[model], self._reference(model)
            for fold, gauge in gauges.items():
                rows = slice(None) if fold is None else self.sample.folds[model][fold]
                yield Fault(model, fold, gauge, unsure_classes(gauge, compared[rows], reference[rows]))

    def findings(self) -> Iterator[Finding]:
        skilled = np.flatnonzero(self.consensus.weights).tolist()
        if not skilled:
            yield from self._when_none_is_skilled()
            return
        whole, by_fold = {}, {}
        for model in self.varied:
            compared, reference = self.consensus.compared[model], self._reference(model)
            whole[model] = Agreement.between(compared, reference)
            by_fold[model] = {
                fold: Agreement.between(compared[rows], reference[rows])
                for fold, rows in self.sample.folds[model].items()
            }
        usual = float(np.median([whole[model].value for model in skilled]))
        usual_spread = float(np.median([self.spreads[model] for model in skilled]))
        usual_by_fold = {
            fold: float(np.median([by_fold[peer][fold].value for peer in skilled if fold in by_fold[peer]]))
            for fold in {fold for peer in skilled for fold in by_fold[peer]}
        }
        for model in self.to_check:
            finding = self._judge_model(model, whole[model], usual, self.spreads[model] / usual_spread)
            folds = (
                [] if finding and finding.certain else self._judge_folds(model, by_fold[model], usual_by_fold)
            )
            yield from folds or ([finding] if finding else [])

    def _is_flat(self, model: int) -> bool:
        """Constant, or as good as: a training mean moves against the labels that it leaves out."""
        values, truth = self.sample.predictions[model], self.sample.truth
        noise = self.truth_spread / len(truth) ** 0.5
        if self.spreads[model] >= 1.5 * noise:
            return False
        offset = np.linalg.norm(values.mean(axis=0) - truth.mean(axis=0))
        return bool(self.spreads[model] == 0 or offset < 4 * noise)

    def _label_cutoffs(self) -> Cutoffs:
        floor = 0.4 if self.sample.dependent else 0.25
        if self.sample.scale == "binary":
            # Untied ranks correlate with a rare label at most this much.
            floor *= 6**0.5 / 2 * self.truth_spread
        return Cutoffs(_CROSS_VALIDATION_INFLATION * self.critical, self.least_gain, floor, floor, floor)

    def _consensus_cutoffs(self) -> Cutoffs:
        skills = [skill.value for model, skill in self.skills.items() if self.consensus.weights[model]]
        floor = (
            0.3 if self.sample.dependent or not skills else float(np.clip(np.median(skills) / 2, 0.08, 0.25))
        )
        return Cutoffs(self.critical, self.least_gain, floor, floor, floor)

    def _reference(self, model: int) -> Floats:
        others = self.consensus.without(model)
        return self.truth if others is None else (2 * others + self.truth) / 3

    def _admit(self, model: int) -> None:
        """Only a model that predicts the labels may vouch for others."""
        self.skills[model] = Agreement.between(self.consensus.compared[model], self.truth)
        self.consensus.weigh(model, float(self.skills[model].t >= min(self.critical, 4)))

    def _search(self, model: int, reference: Floats, cutoffs: Cutoffs) -> Gauges:
        """The gauge of the whole model, and of each fold that departs from it."""
        scale, folds, compared = self.sample.scale, self.sample.folds[model], self.given[model]
        if self.consensus.weights[model]:
            cutoffs = replace(cutoffs, t=min(cutoffs.t, _CRITICAL_FOR_A_GOOD_MODEL + 0.5))
        whole = self.sample.known.get(model) or self._gauge(compared, reference, self.truth, cutoffs)
        if whole is not None:
            compared = comparable(whole.apply(self.sample.predictions[model], scale), scale)
        gauges: Gauges = {} if whole is None else {None: whole}
        if not folds:
            return gauges
        # A fault mirrors what the model does elsewhere. A fold that is merely bad does not.
        usual = float(
            np.median([abs(Agreement.between(compared[r], reference[r]).value) for r in folds.values()])
        )
        cutoffs = replace(cutoffs, negated=max(cutoffs.negated, 0.5 * usual))
        if usual >= 0.6:
            cutoffs = replace(cutoffs, t=min(cutoffs.t, _CRITICAL_FOR_A_GOOD_MODEL))
        for fold, rows in folds.items():
            if gauge := self._gauge(compared[rows], reference[rows], self.truth[rows], cutoffs):
                gauges[fold] = gauge if whole is None else whole.then(gauge)
        return gauges

    def _gauge(self, compared: Floats, reference: Floats, truth: Floats, cutoffs: Cutoffs) -> Gauge | None:
        """The best gauge, unless the labels speak against it."""
        gauge = best_gauge(compared, reference, self.sample.scale, cutoffs)
        if gauge is None:
            return None
        mended = -compared if compared.shape[1] == 1 else gauge.apply(compared, self.sample.scale)
        gain = Agreement.between(mended, truth).terms - Agreement.between(compared, truth).terms
        return gauge if t_statistic(gain) > -1 else None

    def _adopt(self, model: int, gauges: Gauges) -> None:
        if not gauges or gauges == self.gauges.get(model):
            return
        self.gauges[model] = gauges
        given, scale = self.sample.predictions[model], self.sample.scale
        mended = np.array(gauges[None].apply(given, scale) if None in gauges else given)
        for fold, rows in self.sample.folds[model].items():
            if fold in gauges:
                mended[rows] = gauges[fold].apply(given[rows], scale)
        self.consensus.replace(model, mended)
        self._admit(model)

    def _judge_model(
        self, model: int, agreement: Agreement, usual: float, spread_ratio: float
    ) -> Finding | None:
        """A weak model hedges. One that is as bold as its peers yet knows nothing has its rows astray."""
        finding = Finding("shuffled", (model,), agreement=agreement.value, expected=usual)
        if agreement.value < -0.1 and agreement.t < -self.critical:
            return replace(finding, doubt="contrary")
        if spread_ratio < 0.3 or agreement.value > min(0.2, usual / 3) or agreement.ceiling > 0.75 * usual:
            return None
        if not agreement.is_chance:
            return replace(finding, doubt="stray") if usual >= _LEAST_HONEST else None
        # Hard labels are bold however little they know, and so is an overfitted model in a weak pool.
        limit = min(0.45 * usual, 0.15 if are_hard(self.sample.predictions[model]) else _LEAST_HONEST)
        if usual < _LEAST_HONEST and (usual < 0.15 or spread_ratio > 1.5):
            limit = 0
        elif np.count_nonzero(self.consensus.weights) > 1:
            # The less the peers agree with each other, the less a weak model can be asked to.
            limit = min(limit, usual**2 / 2)
        enough_rows = len(self.truth) >= _ROWS_TO_CALL_SHUFFLED
        return replace(finding, certain=enough_rows and agreement.ceiling < limit)

    def _judge_folds(self, model: int, folds: dict[int, Agreement], peers: dict[int, float]) -> list[Finding]:
        findings = []
        values = self.consensus.predictions[model]
        for fold, agreement in folds.items():
            rows = self.sample.folds[model][fold]
            if len(folds) < 2 or len(rows) < _ROWS_TO_CALL_SHUFFLED or agreement.value > 0.3:
                continue
            elsewhere = float(np.median([other.value for key, other in folds.items() if key != fold]))
            expected = min(elsewhere, peers.get(fold, 0))
            unrelated = abs(agreement.value) < 3.3 * agreement.standard_error
            bold = spread(values[rows]) >= 0.6 * spread(values)
            if unrelated and bold and expected >= 0.3 and agreement.ceiling < 0.7 * expected:
                findings.append(Finding("shuffled", (model,), True, fold, agreement.value, elsewhere))
        return findings

    def _are_soft(self, models: Sequence[int]) -> bool:
        """Whether their spread_ratio is a claim. That of hard labels, or of noisy values, is not."""
        return self.sample.scale != "values" and not any(are_hard(self.sample.predictions[m]) for m in models)

    def _when_none_is_skilled(self) -> Iterator[Finding]:
        """Near chance is no fault, unless the models are too sure of themselves for that to be true."""
        to_check, sample = self.to_check, self.sample
        # Rows of the commonest class alone can show no skill.
        telling = 1 if sample.scale == "values" else min(2 * self.truth_spread**2, 1)
        if not to_check or telling * len(self.truth) < 4 * FEWEST_ROWS:
            return
        models = [self.consensus.predictions[model] for model in to_check]
        skill = Agreement.between(sum(models[1:], models[0]), sample.truth)
        # A calibrated model correlates with the labels by this ratio, but an overfitted one is bold for less.
        claimed = min(float(np.median([self.spreads[model] for model in to_check])) / self.truth_spread, 1)
        compared = [self.consensus.compared[model] for model in to_check]
        shared = float(np.median(with_the_others(pairwise(compared)))) if len(to_check) > 1 else _LEAST_HONEST
        is_too_sure = skill.ceiling < claimed * shared or (claimed >= 0.9 and self._are_soft(to_check))
        is_unrelated = (skill.t < _ANY_SKILL and is_too_sure) or skill.ceiling < claimed * shared / 2
        certain = is_unrelated and to_check == self.varied
        if certain or max(self.skills[model].ceiling for model in to_check) < _LEAST_HONEST:
            yield Finding("chance", tuple(to_check), certain)
