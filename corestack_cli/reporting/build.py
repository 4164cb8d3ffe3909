"""Working out a report: the same steps for every task."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.manifest import Sections
from corestack_cli.core.pool import Pool
from corestack_cli.core.report import (
    BEST_SINGLE,
    BLEND,
    FurtherTable,
    LearnerWeight,
    Model,
    Recommendation,
    Report,
    defined,
)
from corestack_cli.inputs.oof_plan import OofPlan
from corestack_cli.reporting import robustness
from corestack_cli.reporting.advice import Advice
from corestack_cli.reporting.against import AgainstEarlier, refuse_unlike
from corestack_cli.reporting.comparison import Comparison
from corestack_cli.reporting.evaluation_sets import held_out_set, relative_cost
from corestack_cli.reporting.evaluator import BaselineData, Baselines
from corestack_cli.reporting.held_out import HeldOutReader
from corestack_cli.reporting.inputs import ReportInputs
from corestack_cli.reporting.nested import needs_nesting, out_of_fold_set
from corestack_cli.reporting.recorded import ScoreRecord
from corestack_cli.reporting.rows.covered import covered
from corestack_cli.reporting.tau_sweep import tau_sweep
from corestack_cli.reporting.verdict import TOO_FEW_ROUNDS, caveat, is_mostly_unfitted, verdict
from corestack_cli.tasks.limits import within_limits

_BaselinesFor = Callable[[Collection[Pool]], Baselines]
"""The baselines of those models that all the given pools have too."""


def build_report(inputs: ReportInputs) -> tuple[Report, ScoreRecord, Mapping[str, Floats]]:
    """The report, what later releases need of it, and each method's loss on each item that it rests on."""
    blend, settings, pool = inputs.blend, inputs.settings, inputs.pool
    with ExitStack() as stack:
        # What the user may have got wrong comes first, ahead of the long work.
        baselines_for = _baseline_fitter(inputs)
        if inputs.earlier:
            refuse_unlike(blend, inputs.earlier)
        held_out = HeldOutReader(settings, inputs.runtime, stack)
        tests = {name: held_out.test(blend, source, pool) for name, source in inputs.tests.items()}
        ood = held_out.read(blend, settings.ood).pool if settings.ood else None
        baselines = baselines_for([])
        _refuse_lacking_best_single(inputs, tests, baselines.singles)

        test_baselines = baselines_for(tests.values())
        refitted = _refitted_tables(inputs, baselines)
        own = _out_of_fold(inputs, baselines)
        on_tests = {
            name: Comparison.of(
                inputs, test_baselines, held_out.as_predicted(blend, test, name), f"on {name}"
            )
            for name, test in tests.items()
        }
        headline = next(iter(on_tests.values()), own)
        report = _report(inputs, own, on_tests, baselines, test_baselines)
        tables = dict(headline.scores.tables)
        if len(tests) > 1:
            error = inputs.evaluator.error_metric
            tables["test_errors"] = robustness.errors_by_test(report.tests, error, report.metrics[error])
        if ood is not None:
            tables["ood"] = _ood_table(inputs, baselines_for([*tests.values(), ood]), headline, ood)
        report = replace(report, covered=covered(inputs, headline.evaluation))
        against = None
        if inputs.earlier:
            test_set = headline.evaluation if tests else None
            against = AgainstEarlier(inputs, inputs.earlier, own.evaluation, test_set).outcome()
        record = ScoreRecord(own.recorded(), tuple(compared.recorded() for compared in on_tests.values()))
    warnings = list(dict.fromkeys([*blend.sections.oof.warnings, *held_out.warnings]))
    report = replace(report, tables=tables | refitted, warnings=warnings, against=against)
    return report, record, headline.scores.losses


def _report(
    inputs: ReportInputs,
    own: Comparison,
    on_tests: Mapping[str, Comparison],
    baselines: Baselines,
    test_baselines: Baselines,
) -> Report:
    """What every report has. Its verdict rests on the first test pool, or else on the out-of-fold rows."""
    headline = next(iter(on_tests.values()), own)
    scored, comparisons = headline.scored, headline.over_baselines()
    pool, evaluator = inputs.pool, inputs.evaluator
    allows = partial(within_limits, pool, inputs.pipeline.pruning)
    advice = Advice.of(comparisons | {BEST_SINGLE: scored.gain}, scored.about, allows)
    words = verdict(advice, inputs.measure)
    if not on_tests and advice.method != BLEND and is_mostly_unfitted(pool):
        advice, words = replace(advice, method=BLEND, proven=False, barred=None), TOO_FEW_ROUNDS
    formula = None if advice.method == BLEND else test_baselines.by_key[advice.method].formula
    return Report(
        verdict=words,
        recommendation=Recommendation(
            advice.method, scored.about[advice.method].models, advice.proven, formula
        ),
        gain=scored.gain,
        basis=scored.basis,
        caveat=caveat(scored, evaluator.item_name, next(iter(on_tests), None), pool),
        methods=scored.methods,
        comparisons=comparisons,
        gains=headline.on_each_metric(),
        metrics={name: evaluator.measure(name) for name in scored.methods[BLEND]},
        about=scored.about,
        task=pool.task,
        recipe=inputs.blend.sections.fit.recipe,
        items=scored.items,
        item_name=evaluator.item_name,
        has_costs=pool.costs is not None,
        models=_models(inputs, baselines, own.scored.methods[BLEND][inputs.metric]),
        learners=_learners(inputs.blend.sections),
        calibration=dict(headline.scores.calibration),
        chances=dict(headline.scores.chances),
        out_of_fold=own.scored,
        tests={name: compared.scored for name, compared in on_tests.items()},
        tables={},
        evidence=baselines.evidence(),
        warnings=[],
        coverage=headline.scores.coverage,
    )


def _baseline_fitter(inputs: ReportInputs) -> _BaselinesFor:
    data, models = _baseline_data(inputs), inputs.pool.models

    @cache
    def fitted(chosen: tuple[str, ...]) -> Baselines:
        return inputs.evaluator.fit_baselines(data if chosen == models else _narrowed(data, chosen))

    return lambda pools: fitted(tuple(name for name in models if all(name in of.models for of in pools)))


def _baseline_data(inputs: ReportInputs) -> BaselineData:
    blend, pool, class_counts = inputs.blend, inputs.pool, None
    if inputs.settings.class_counts is not None:
        from corestack_cli.inputs.auxiliary.class_counts import by_class, read_class_counts

        path, classes = inputs.settings.class_counts, OofPlan.of(blend.sections.oof).classes
        class_counts = by_class(*read_class_counts(path), classes, f"--class-counts {path}")
    singles = blend.sections.oof.scores if inputs.metric == blend.task.metrics[0] else None
    folds = blend.predictor.folds
    return BaselineData(
        pool, folds, blend.retained, inputs.metric, inputs.seed, inputs.runtime, class_counts, singles
    )


def _narrowed(data: BaselineData, models: Sequence[str]) -> BaselineData:
    singles = data.singles and {name: data.singles[name] for name in models}
    return replace(data, pool=data.pool.with_models(models), singles=singles)


def _refuse_lacking_best_single(
    inputs: ReportInputs, tests: Mapping[str, Pool], singles: Mapping[str, float]
) -> None:
    """A gain over a weaker model would pass for one over the best."""
    limits = inputs.pipeline.pruning
    best = next(name for name in inputs.best_first(singles) if within_limits(inputs.pool, limits, [name]))
    for name, test in tests.items():
        if best not in test.models:
            raise InputError(
                f"--test {inputs.tests[name]} has only some of the pool's models, so the blend cannot be "
                f"compared with the best single one, {best}. Give the test predictions of them all."
            )


def _out_of_fold(inputs: ReportInputs, baselines: Baselines) -> Comparison:
    nested = inputs.settings.nested
    if nested is None:
        # With a test pool, the verdict and the gates do not rest on these rows.
        nested = not inputs.tests and needs_nesting(inputs.blend, inputs.pool)
    evaluation = out_of_fold_set(inputs.blend, inputs.pool, nested, inputs.seed, inputs.runtime)
    return Comparison.of(inputs, baselines, evaluation, "out of fold")


def _ood_table(inputs: ReportInputs, baselines: Baselines, headline: Comparison, ood: Pool) -> FurtherTable:
    usual, unusual = (
        {method: values[rows.pool.counted] for method, values in baselines.uncertainty(rows).items()}
        for rows in (headline.evaluation, held_out_set(inputs.blend, ood, inputs.seed))
    )
    beside = f"the test pool {next(iter(inputs.tests))}" if inputs.tests else "the out-of-fold rows"
    table = robustness.out_of_distribution(usual, unusual, headline.scored.about, beside)
    given, every = len(baselines.singles), len(inputs.pool.models)
    if given < every:
        return replace(table, title=f"{table.title}, with {given:,} of the {every:,} models")
    return table


def _refitted_tables(inputs: ReportInputs, baselines: Baselines) -> dict[str, FurtherTable]:
    tables = {}
    if inputs.settings.ablation and (ablation := baselines.ablation()):
        tables["ablation"] = ablation
    if inputs.settings.tau_sweep:
        tables["tau_sweep"] = tau_sweep(inputs)
    return tables


def _models(inputs: ReportInputs, baselines: Baselines, score: float | None) -> dict[str, Model]:
    singles, worth = baselines.singles, {} if score is None else baselines.worth(score)
    shares, dropped = inputs.blend.sections.blend.shares, inputs.blend.sections.prune.dropped
    return {
        name: Model(
            score=defined(singles[name]),
            retained=name not in dropped,
            relative_cost=relative_cost(inputs.pool, [name]),
            share=shares.get(name),
            reason=dropped[name].reason if name in dropped else None,
            worth=worth.get(name),
        )
        for name in inputs.best_first(singles)
    }


def _learners(sections: Sections) -> dict[str, LearnerWeight]:
    fitted = sections.fit.learners
    return {
        name: LearnerWeight(weight, fitted[name].log_evidence if name in fitted else None)
        for name, weight in sections.blend.weights.items()
    }
