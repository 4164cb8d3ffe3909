"""Working out a report: the same steps for every task."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from typing import Any

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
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
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.reporting import robustness
from corestack_cli.reporting.advice import Advice, within_limits
from corestack_cli.reporting.against import AgainstEarlier, refuse_unlike
from corestack_cli.reporting.comparison import Comparison
from corestack_cli.reporting.evaluation_sets import held_out_set, relative_cost
from corestack_cli.reporting.evaluator import BaselineData, Baselines, EvaluationSet
from corestack_cli.reporting.held_out import HeldOutReader
from corestack_cli.reporting.inputs import ReportInputs
from corestack_cli.reporting.nested import needs_nesting, out_of_fold_set
from corestack_cli.reporting.recorded import ScoreRecord
from corestack_cli.reporting.refits import Refits, pruning_of
from corestack_cli.reporting.verdict import caveat, verdict
from corestack_cli.stages.inputs import labelled_pool


def build_report(
    inputs: ReportInputs, runtime: Runtime, stack: ExitStack
) -> tuple[Report, ScoreRecord, Mapping[str, Floats]]:
    """The report, what later releases need of it, and each method's loss on each item that it rests on."""
    blend, settings, pool = inputs.blend, inputs.settings, labelled_pool(inputs.pool_store)
    # What the user may have got wrong comes first, ahead of the long work.
    data = _baseline_data(inputs, pool, runtime)
    if inputs.earlier:
        refuse_unlike(blend, inputs.earlier)
    held_out = HeldOutReader(settings, runtime, stack)
    tests = {name: held_out.test(blend, source, pool) for name, source in inputs.tests.items()}
    ood = held_out.read(blend, settings.ood).pool if settings.ood else None
    allows = partial(within_limits, pool, pruning_of(blend))

    @cache
    def baselines_of(models: tuple[str, ...]) -> Baselines:
        return inputs.evaluator.fit_baselines(data if models == pool.models else _narrowed(data, models))

    baselines = baselines_of(pool.models)
    allowed = (name for name in inputs.best_first(baselines.singles) if allows([name]))
    _refuse_lacking_best_single(inputs, tests, next(allowed))
    test_baselines = baselines_of(_models_in_all(pool, *tests.values()))
    refitted = _refitted_tables(inputs, pool, baselines, runtime)
    own = _out_of_fold(inputs, pool, baselines, runtime)
    on_tests = {
        name: Comparison.of(
            inputs, pool, test_baselines, held_out.as_predicted(blend, test, name), f"on {name}", runtime
        )
        for name, test in tests.items()
    }
    headline = next(iter(on_tests.values()), own)
    scored_tests = {name: compared.scored for name, compared in on_tests.items()}
    against = None
    if inputs.earlier:
        test_set = headline.evaluation if tests else None
        against = AgainstEarlier(inputs, inputs.earlier, pool, own.evaluation, test_set, runtime).outcome()

    tables = dict(headline.scores.tables)
    if len(tests) > 1:
        error = inputs.evaluator.error_metric
        tables["test_errors"] = robustness.errors_by_test(
            scored_tests, error, inputs.evaluator.measures[error]
        )
    if ood is not None:
        ood_baselines = baselines_of(given := _models_in_all(pool, *tests.values(), ood))
        beside = f"the test pool {next(iter(tests))}" if tests else "the out-of-fold rows"
        familiar = _uncertainties(ood_baselines, headline.evaluation)
        strange = _uncertainties(ood_baselines, held_out_set(blend, ood, inputs.seed))
        tables["ood"] = robustness.out_of_distribution(familiar, strange, headline.scored.about, beside)
        if given != pool.models:
            title = f"{tables['ood'].title}, with {len(given):,} of the {len(pool.models):,} models"
            tables["ood"] = replace(tables["ood"], title=title)
    scored, manifest = headline.scored, blend.manifest
    metrics = {name: inputs.evaluator.measures[name] for name in scored.methods[BLEND]}
    comparisons = headline.over_baselines()
    advice = Advice.of(comparisons | {BEST_SINGLE: scored.gain}, scored.about, allows)
    formula = None if advice.method == BLEND else test_baselines.by_key[advice.method].formula
    report = Report(
        verdict=verdict(advice, metrics[inputs.metric]),
        recommendation=Recommendation(
            advice.method, scored.about[advice.method].models, advice.proven, formula
        ),
        gain=scored.gain,
        basis=scored.basis,
        caveat=caveat(scored, inputs.evaluator.item_name, next(iter(tests), None), len(pool.models)),
        methods=scored.methods,
        comparisons=comparisons,
        gains=headline.on_each_metric(),
        metrics=metrics,
        about=scored.about,
        task=pool.task,
        recipe=manifest["fit"]["recipe"],
        items=scored.items,
        item_name=inputs.evaluator.item_name,
        has_costs=pool.costs is not None,
        models=_models(inputs, pool, baselines.singles),
        learners=_learners(manifest),
        calibration=dict(headline.scores.calibration),
        out_of_fold=own.scored,
        tests=scored_tests,
        tables=tables | refitted,
        evidence=baselines.evidence(),
        warnings=list(dict.fromkeys([*manifest["oof"].get("warnings", ()), *held_out.warnings])),
        against=against,
    )
    record = ScoreRecord(own.recorded(), tuple(compared.recorded() for compared in on_tests.values()))
    return report, record, headline.scores.losses


def _baseline_data(inputs: ReportInputs, pool: Pool, runtime: Runtime) -> BaselineData:
    class_counts = None
    if inputs.settings.class_counts is not None:
        from corestack_cli.inputs.auxiliary.class_counts import read_class_counts

        class_counts = read_class_counts(inputs.settings.class_counts, pool.classes)
    blend = inputs.blend
    singles = blend.manifest["oof"]["scores"] if inputs.metric == blend.task.metrics[0] else None
    return BaselineData(
        pool,
        blend.predictor.folds,
        blend.retained,
        inputs.metric,
        inputs.seed,
        runtime,
        class_counts,
        singles,
    )


def _narrowed(data: BaselineData, models: Sequence[str]) -> BaselineData:
    singles = data.singles and {name: data.singles[name] for name in models}
    return replace(data, pool=data.pool.with_models(models), singles=singles)


def _models_in_all(pool: Pool, *others: Pool) -> tuple[str, ...]:
    return tuple(name for name in pool.models if all(name in other.models for other in others))


def _refuse_lacking_best_single(inputs: ReportInputs, tests: Mapping[str, Pool], best_single: str) -> None:
    """A gain over a weaker model would pass for one over the best."""
    for name, test in tests.items():
        if best_single not in test.models:
            raise InputError(
                f"--test {inputs.tests[name]} has only some of the pool's models, so the blend cannot be "
                f"compared with the best single one, {best_single}. Give the test predictions of them all."
            )


def _out_of_fold(inputs: ReportInputs, pool: Pool, baselines: Baselines, runtime: Runtime) -> Comparison:
    nested = inputs.settings.nested
    if nested is None:
        # With a test pool, the verdict and the gates do not rest on these rows.
        nested = not inputs.tests and needs_nesting(inputs.blend, pool)
    evaluation = out_of_fold_set(inputs.blend, pool, nested, inputs.seed, runtime)
    return Comparison.of(inputs, pool, baselines, evaluation, "out of fold", runtime)


def _uncertainties(baselines: Baselines, evaluation: EvaluationSet) -> dict[str, Floats]:
    return {
        method: values[evaluation.pool.counted]
        for method, values in baselines.uncertainty(evaluation).items()
    }


def _refitted_tables(
    inputs: ReportInputs, pool: Pool, baselines: Baselines, runtime: Runtime
) -> dict[str, FurtherTable]:
    tables = {}
    if inputs.settings.ablation and (ablation := baselines.ablation()):
        tables["ablation"] = ablation
    if inputs.settings.tau_sweep:
        measure = inputs.evaluator.measures[inputs.metric]
        tables["tau_sweep"] = Refits(inputs.blend, runtime).tau_sweep(pool, inputs.metric, measure)
    return tables


def _models(inputs: ReportInputs, pool: Pool, singles: Mapping[str, float]) -> dict[str, Model]:
    shares, dropped = inputs.blend.manifest["blend"]["shares"], inputs.blend.manifest["prune"]["dropped"]
    return {
        name: Model(
            score=defined(singles[name]),
            retained=name not in dropped,
            relative_cost=relative_cost(pool, [name]),
            share=shares.get(name),
            reason=dropped[name]["reason"] if name in dropped else None,
        )
        for name in inputs.best_first(singles)
    }


def _learners(manifest: Mapping[str, Any]) -> dict[str, LearnerWeight]:
    fitted = manifest["fit"]["learners"]
    return {
        name: LearnerWeight(weight, fitted.get(name, {}).get("log_evidence"))
        for name, weight in manifest["blend"]["weights"].items()
    }
