"""Diagnosing new predictions without labels, against how the models agreed out of fold.

The models are synchronised with each other, which leaves one global choice. The class balance makes it,
or failing that the majority. A gauge is believed only if it restores the agreement that the model had out
of fold: shifted inputs lower agreement too, but no gauge brings that back.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.gauge.agreement import (
    FEWEST_ROWS,
    Agreement,
    comparable,
    critical_t,
    pairwise,
    spread,
    with_the_others,
)
from corestack_cli.methods.gauge.balance import Habit, likeliest_by_balance, looks_mirrored, looks_permuted
from corestack_cli.methods.gauge.consensus import (
    ROUNDS,
    Bar,
    Consensus,
    Diagnosis,
    Fault,
    Finding,
    best_gauge,
    unsure_classes,
)
from corestack_cli.methods.gauge.gauges import Gauge, Scale

_LEAST_EXPECTED = 0.15
"""Models that agreed less than this out of fold say nothing about each other."""


@dataclass(frozen=True)
class Unlabelled:
    predictions: Floats
    """`(K, n, C)`. A model with a file for each fold appears once for each."""
    scale: Scale
    habits: Sequence[Habit]
    pairs: Floats
    """`(K, K)` agreement out of fold."""
    votes: Floats
    """`(K,)`. The files of one model share one vote."""
    repaired: Sequence[Gauge]
    """What each model needed out of fold, and is presumed to need until the evidence says otherwise."""


def diagnose_unlabelled(sample: Unlabelled, trusted: Sequence[int]) -> tuple[Diagnosis, Consensus]:
    """What is wrong with each model, and the pool with its faults mended."""
    jury = _Jury(sample, trusted)
    findings = []
    if len(sample.predictions[0]) >= FEWEST_ROWS:
        jury.synchronise()
        findings += [*jury.orient(), *jury.strays()]
    faults = list(jury.faults())
    unchecked = [model for model in jury.models if model not in jury.checked]
    if presumed := tuple(fault.model for fault in faults if jury.is_presumed(fault.model)):
        findings.append(Finding("as_oof", presumed))
    return Diagnosis(faults, findings, unchecked), jury.consensus


class _Jury:
    def __init__(self, sample: Unlabelled, trusted: Sequence[int]) -> None:
        self.sample = sample
        self.models = range(len(sample.predictions))
        self.identity = Gauge.identity(sample.predictions.shape[2])
        self.boldness = np.array(
            [spread(sample.predictions[m]) / (sample.habits[m].spread or np.inf) for m in self.models]
        )
        self.varied = [model for model in self.models if self.boldness[model] > 0]
        self.accused = [model for model in self.varied if model not in trusted]
        self.trusted = trusted
        self.consensus = Consensus(sample.predictions, sample.scale, sample.votes * (self.boldness > 0))
        self.critical = critical_t(len(self.models))
        self.gauges = [self.identity for _ in self.models]
        self.checked: set[int] = set()
        self.starts = [self.identity if m in trusted else sample.repaired[m] for m in self.models]
        for model in self.models:
            self._adopt(model, self.starts[model])

    def synchronise(self) -> None:
        if not self.accused:
            return
        if self.sample.scale in ("binary", "values"):
            self._synchronise_signs()
        for _ in range(ROUNDS):
            before = list(self.gauges)
            agreement, expected = with_the_others(pairwise(self.consensus.compared)), self._expected()
            # The worst first, so that a faulty model is mended before it can outvote an honest one.
            for model in sorted(self.accused, key=lambda m: agreement[m] - expected[m]):
                self._adopt(model, self._search(model, float(expected[model])))
            if self.gauges == before:
                break

    def orient(self) -> Iterator[Finding]:
        """Make the one choice that synchronising leaves open."""
        sample, voters = self.sample, sorted(self.checked | (set(self.varied) & set(self.trusted)))
        voters = voters or self.varied
        turns = {self.identity: 0.0}
        for model in voters:
            for innocent in {self.identity, self.starts[model]}:
                turn = self.gauges[model].inverse().then(innocent)
                turns[turn] = turns.get(turn, 0) + sample.votes[model] + len(voters) * (model in self.trusted)
        mended = [self.consensus.predictions[model] for model in voters]
        habits = [sample.habits[model] for model in voters]
        if len(turns) == 1:
            yield from self._check_balance(voters, mended, habits)
            return
        chosen = likeliest_by_balance(list(turns), mended, habits, sample.scale)
        if chosen is None or set(voters) & set(self.trusted):
            chosen = self._by_majority(turns, voters)
        if chosen is None:
            yield Finding("undecided", tuple(voters), certain=True)
            chosen = self.identity
        for model in voters:
            self._adopt(model, self.gauges[model].then(chosen))

    def strays(self) -> Iterator[Finding]:
        """Models that agree with nothing, though their predictions are spread as they were out of fold."""
        expected, found = self._expected(), {}
        for model in self.checked:
            if (others := self.consensus.without(model)) is not None:
                found[model] = Agreement.between(self.consensus.compared[model], others)
        sound = [model for model in found if found[model].value >= 0.6 * expected[model]]
        for model, agreement in sorted(found.items()):
            value, usual = agreement.value, float(expected[model])
            if value < -0.2 and agreement.t < -self.critical:
                yield Finding("contrary", (model,), False, None, value, usual)
            elif usual >= 0.3 and agreement.ceiling < 0.75 * usual:
                typical = self.sample.habits[model].is_kept_by(self.consensus.predictions[model])
                unrelated = abs(value) < max(3.5 * agreement.standard_error, 0.08)
                if unrelated and (
                    typical or (len(sound) >= max(2, len(found) / 2) and self.boldness[model] >= 0.6)
                ):
                    yield Finding("shuffled", (model,), True, None, value, usual)
                elif typical and value < usual / 3:
                    yield Finding("stray", (model,), False, None, value, usual)

    def faults(self) -> Iterator[Fault]:
        for model, gauge in enumerate(self.gauges):
            if not gauge.is_identity:
                others = None if gauge == self.starts[model] else self.consensus.without(model)
                yield Fault(model, None, gauge, unsure_classes(gauge, self.consensus.compared[model], others))

    def is_presumed(self, model: int) -> bool:
        """Whether the model has its out-of-fold repair without any untouched model to confirm it."""
        witnessed = model in self.checked and any(self.gauges[other].is_identity for other in self.checked)
        return self.gauges[model] == self.starts[model] and not witnessed

    def _expected(self) -> Floats:
        weights = self.consensus.weights
        scaled = with_the_others(self.sample.pairs * weights * weights[:, None])
        expected: Floats = scaled / np.where(weights > 0, weights, np.inf)
        return expected

    def _synchronise_signs(self) -> None:
        """A start for the search: a pair that agrees against its habit is an edge with sign −1."""
        edges = pairwise(self.consensus.compared) * np.maximum(self.sample.pairs, 0)
        if edges.min() > -(_LEAST_EXPECTED**2) or len(self.sample.predictions[0]) < self.critical**2:
            return
        from corestack_cli.methods.gauge.sync import Edges, synchronise

        first, second = np.triu_indices(len(edges), 1)
        signs = synchronise(Edges(len(edges), first, second, edges[first, second])).signs
        for model in self.accused:
            if signs[model] < 0:
                self._adopt(model, self.gauges[model].then(Gauge.negation(len(self.identity.order))))

    def _search(self, model: int, expected: float) -> Gauge:
        start, others, scale = self.starts[model], self.consensus.without(model), self.sample.scale
        if others is None or expected < _LEAST_EXPECTED:
            return start
        self.checked.add(model)
        # Rows that a model barely tells apart, as in a batch of one class, can agree either way.
        negated = 0.6 * expected if self.boldness[model] >= 0.5 or scale == "classes" else np.inf
        bar = Bar(self.critical, negated, 0.85 * expected, 0.6 * expected)
        given = self.sample.predictions[model]
        started = self.consensus.compared[model]
        if self.gauges[model] != start:
            started = comparable(start.apply(given, scale), scale)
        extra = best_gauge(started, others, scale, bar)
        if extra is None:
            return start
        if not start.is_identity and best_gauge(comparable(given, scale), others, scale, bar) is None:
            return self.identity
        return start.then(extra)

    def _by_majority(self, turns: dict[Gauge, float], voters: Sequence[int]) -> Gauge | None:
        """The turn that accuses the fewest models of something new, then the one most like out of fold."""

        def support(turn: Gauge) -> tuple[float, int]:
            return round(turns[turn], 6), sum(self.gauges[m].then(turn) == self.starts[m] for m in voters)

        best, second = sorted(turns, key=support, reverse=True)[:2]
        return best if support(best) > support(second) else None

    def _check_balance(
        self, voters: list[int], mended: list[Floats], habits: list[Habit]
    ) -> Iterator[Finding]:
        """The models agree with each other, but may all be wrong in the same way."""
        if not voters or set(voters) & set(self.trusted):
            return
        if self.sample.scale == "classes":
            if looks_permuted(mended, habits):
                yield Finding("balance", tuple(voters))
            return
        mirrored = looks_mirrored(mended, habits, self.sample.scale)
        if mirrored == "surely":
            for model in voters:
                self._adopt(model, self.gauges[model].then(Gauge.negation(len(self.identity.order))))
        elif mirrored == "perhaps":
            yield Finding("balance", tuple(voters))

    def _adopt(self, model: int, gauge: Gauge) -> None:
        if gauge != self.gauges[model]:
            self.gauges[model] = gauge
            self.consensus.replace(model, gauge.apply(self.sample.predictions[model], self.sample.scale))
