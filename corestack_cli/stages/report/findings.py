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
)
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.stages.inputs import labelled_pool
from corestack_cli.stages.report import stress
from corestack_cli.stages.report.advice import Advice, within_limits
from corestack_cli.stages.report.against import Comparison, refuse_unlike
from corestack_cli.stages.report.case import Case
from corestack_cli.stages.report.judgement import Judgement, defined
from corestack_cli.stages.report.nested import needs_nesting, out_of_fold_trial
from corestack_cli.stages.report.opening import Opener
from corestack_cli.stages.report.refits import Refits, pruning_of
from corestack_cli.stages.report.standings import Standings
from corestack_cli.stages.report.trials import held_out_trial, relative_cost
from corestack_cli.stages.report.verdict import caveat, verdict
from corestack_cli.tasks.assessor import Field, Study, Trial


def examine(case: Case, runtime: Runtime, stack: ExitStack) -> tuple[Report, Standings, Mapping[str, Floats]]:
    """The report, what later releases need of it, and each method's loss on each item that it rests on."""
    blend, settings, pool = case.blend, case.settings, labelled_pool(case.pool_store)
    # What the user may have got wrong comes first, ahead of the long work.
    study = _study(case, pool, runtime)
    if case.earlier:
        refuse_unlike(blend, case.earlier)
    opener = Opener(settings, runtime, stack)
    tests = {name: opener.test(blend, source, pool) for name, source in case.tests.items()}
    ood = opener.read(blend, settings.ood).pool if settings.ood else None
    allows = partial(within_limits, pool, pruning_of(blend))

    @cache
    def field_of(models: tuple[str, ...]) -> Field:
        return case.assessor.field(study if models == pool.models else _narrowed(study, models))

    field = field_of(pool.models)
    allowed = (name for name in case.best_first(field.singles) if allows([name]))
    _refuse_lacking_rival(case, tests, next(allowed))
    test_field = field_of(_models_in_all(pool, *tests.values()))
    refitted = _refitted_tables(case, pool, field, runtime)
    own = _out_of_fold(case, pool, field, runtime)
    on_tests = {
        name: Judgement.of(
            case, pool, test_field, opener.as_predicted(blend, test, name), f"on {name}", runtime
        )
        for name, test in tests.items()
    }
    headline = next(iter(on_tests.values()), own)
    scored_tests = {name: judged.scored for name, judged in on_tests.items()}
    against = None
    if case.earlier:
        test_trial = headline.trial if tests else None
        against = Comparison(case, case.earlier, pool, own.trial, test_trial, runtime).outcome()

    tables = dict(headline.scores.tables)
    if len(tests) > 1:
        error = case.assessor.error_metric
        tables["test_errors"] = stress.errors_by_test(scored_tests, error, case.assessor.measures[error])
    if ood is not None:
        ood_field = field_of(given := _models_in_all(pool, *tests.values(), ood))
        beside = f"the test pool {next(iter(tests))}" if tests else "the out-of-fold rows"
        familiar = _doubts_of(ood_field, headline.trial)
        strange = _doubts_of(ood_field, held_out_trial(blend, ood, case.seed))
        tables["ood"] = stress.out_of_distribution(familiar, strange, headline.scored.about, beside)
        if given != pool.models:
            title = f"{tables['ood'].title}, with {len(given):,} of the {len(pool.models):,} models"
            tables["ood"] = replace(tables["ood"], title=title)
    scored, manifest = headline.scored, blend.manifest
    metrics = {name: case.assessor.measures[name] for name in scored.methods[BLEND]}
    comparisons = headline.over_baselines()
    advice = Advice.of(comparisons | {BEST_SINGLE: scored.gain}, scored.about, allows)
    formula = None if advice.method == BLEND else test_field.baselines[advice.method].formula
    report = Report(
        verdict=verdict(advice, metrics[case.metric]),
        recommendation=Recommendation(
            advice.method, scored.about[advice.method].models, advice.proven, formula
        ),
        gain=scored.gain,
        basis=scored.basis,
        caveat=caveat(scored, case.assessor.item_name, next(iter(tests), None), len(pool.models)),
        methods=scored.methods,
        comparisons=comparisons,
        gains=headline.on_each_metric(),
        metrics=metrics,
        about=scored.about,
        task=pool.task,
        recipe=manifest["fit"]["recipe"],
        items=scored.items,
        item_name=case.assessor.item_name,
        has_costs=pool.costs is not None,
        models=_models(case, pool, field.singles),
        learners=_learners(manifest),
        calibration=dict(headline.scores.calibration),
        out_of_fold=own.scored,
        tests=scored_tests,
        tables=tables | refitted,
        evidence=field.evidence(),
        warnings=list(dict.fromkeys([*manifest["oof"].get("warnings", ()), *opener.warnings])),
        against=against,
    )
    standings = Standings(own.standing(), tuple(judged.standing() for judged in on_tests.values()))
    return report, standings, headline.scores.losses


def _study(case: Case, pool: Pool, runtime: Runtime) -> Study:
    class_counts = None
    if case.settings.class_counts is not None:
        from corestack_cli.inputs.auxiliary.class_counts import read_class_counts

        class_counts = read_class_counts(case.settings.class_counts, pool.classes)
    blend = case.blend
    singles = blend.manifest["oof"]["scores"] if case.metric == blend.task.metrics[0] else None
    return Study(
        pool, blend.predictor.folds, blend.retained, case.metric, case.seed, runtime, class_counts, singles
    )


def _narrowed(study: Study, models: Sequence[str]) -> Study:
    singles = study.singles and {name: study.singles[name] for name in models}
    return replace(study, pool=study.pool.with_models(models), singles=singles)


def _models_in_all(pool: Pool, *others: Pool) -> tuple[str, ...]:
    return tuple(name for name in pool.models if all(name in other.models for other in others))


def _refuse_lacking_rival(case: Case, tests: Mapping[str, Pool], best_single: str) -> None:
    """A gain over a weaker model would pass for one over the best."""
    for name, test in tests.items():
        if best_single not in test.models:
            raise InputError(
                f"--test {case.tests[name]} has only some of the pool's models, so the blend cannot be "
                f"compared with the best single one, {best_single}. Give the test predictions of them all."
            )


def _out_of_fold(case: Case, pool: Pool, field: Field, runtime: Runtime) -> Judgement:
    nested = case.settings.nested
    if nested is None:
        # With a test pool, the verdict and the gates do not rest on these rows.
        nested = not case.tests and needs_nesting(case.blend, pool)
    trial = out_of_fold_trial(case.blend, pool, nested, case.seed, runtime)
    return Judgement.of(case, pool, field, trial, "out of fold", runtime)


def _doubts_of(field: Field, trial: Trial) -> dict[str, Floats]:
    return {method: values[trial.pool.counted] for method, values in field.uncertainty(trial).items()}


def _refitted_tables(case: Case, pool: Pool, field: Field, runtime: Runtime) -> dict[str, FurtherTable]:
    tables = {}
    if case.settings.ablation and (ablation := field.ablation()):
        tables["ablation"] = ablation
    if case.settings.tau_sweep:
        measure = case.assessor.measures[case.metric]
        tables["tau_sweep"] = Refits(case.blend, runtime).tau_sweep(pool, case.metric, measure)
    return tables


def _models(case: Case, pool: Pool, singles: Mapping[str, float]) -> dict[str, Model]:
    shares, dropped = case.blend.manifest["blend"]["shares"], case.blend.manifest["prune"]["dropped"]
    return {
        name: Model(
            score=defined(singles[name]),
            retained=name not in dropped,
            relative_cost=relative_cost(pool, [name]),
            share=shares.get(name),
            reason=dropped[name]["reason"] if name in dropped else None,
        )
        for name in case.best_first(singles)
    }


def _learners(manifest: Mapping[str, Any]) -> dict[str, LearnerWeight]:
    fitted = manifest["fit"]["learners"]
    return {
        name: LearnerWeight(weight, fitted.get(name, {}).get("log_evidence"))
        for name, weight in manifest["blend"]["weights"].items()
    }
