"""Working out a report: the same steps for every task."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from corestack_cli.core.arrays import Floats
from corestack_cli.core.pool import Pool
from corestack_cli.core.report import (
    BEST_SINGLE,
    BLEND,
    FurtherTable,
    LearnerWeight,
    Model,
    Report,
    Scored,
)
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.stages.inputs import labelled_pool
from corestack_cli.stages.report import stress
from corestack_cli.stages.report.against import compare
from corestack_cli.stages.report.case import Case
from corestack_cli.stages.report.judgement import Judgement, defined
from corestack_cli.stages.report.nested import allowance_of, nested_trial
from corestack_cli.stages.report.opening import Opener
from corestack_cli.stages.report.overlap import overlap
from corestack_cli.stages.report.refits import Refits
from corestack_cli.stages.report.trials import (
    cross_fitted_trial,
    held_out_trial,
    relative_cost,
    with_models,
)
from corestack_cli.stages.report.verdict import beaten_by, caveat, verdict
from corestack_cli.tasks.assessor import Field, Study, Trial

_FEWEST_UNITS = 20
"""With fewer independent rows, images or groups, a bootstrap's interval is rough."""
_CHANCE_MATCHES = 20
"""Fewer items than this may match between two pools by chance."""


def examine(case: Case, runtime: Runtime, stack: ExitStack) -> tuple[Report, Mapping[str, Floats]]:
    """The report, and each method's loss on each item that it rests on."""
    blend, settings, pool = case.blend, case.settings, labelled_pool(case.pool_store)
    # What the user may have got wrong comes first, ahead of the long work.
    study = _study(case, pool, runtime)
    opener = Opener(settings, runtime, stack)
    tests = {name: opener.test(blend, source, pool) for name, source in case.tests.items()}
    ood = opener.pool(blend, settings.ood) if settings.ood else None
    against = compare(case, case.earlier, pool, tests, opener) if case.earlier else None

    field = case.assessor.field(study)
    new_pools = [*tests.values(), *([ood] if ood else [])]
    shared = [name for name in pool.models if all(name in other.models for other in new_pools)]
    new_field = field if len(shared) == len(pool.models) else case.assessor.field(_narrowed(study, shared))
    strange = _doubts_of(new_field, held_out_trial(blend, ood, case.seed)) if ood else None
    refitted = _refitted_tables(case, pool, field, runtime)
    own = _out_of_fold(case, pool, field, runtime)
    headline = own
    scored_tests: dict[str, Scored] = {}
    for name, test in reversed(tests.items()):
        headline = Judgement.of(case, pool, new_field, held_out_trial(blend, test, case.seed), f"on {name}")
        scored_tests = {name: headline.scored, **scored_tests}

    tables = dict(headline.scores.tables)
    if len(tests) > 1:
        error = case.assessor.error_metric
        tables["test_errors"] = stress.errors_by_test(scored_tests, error, case.assessor.measures[error])
    if strange is not None:
        beside = f"the test pool {next(iter(tests))}" if tests else "the out-of-fold rows"
        familiar = _doubts_of(new_field, headline.trial)
        tables["ood"] = stress.out_of_distribution(familiar, strange, headline.scored.about, beside)
    scored, manifest = headline.scored, blend.manifest
    metrics = {name: case.assessor.measures[name] for name in scored.methods[BLEND]}
    comparisons = headline.over_baselines()
    own_warnings = _warnings(case, pool, tests, shared, headline.trial) + beaten_by(comparisons, scored.about)
    report = Report(
        verdict=verdict(scored.gain, metrics[case.metric], scored.about[BEST_SINGLE].models[0]),
        gain=scored.gain,
        basis=scored.basis,
        caveat=caveat(scored.basis, case.assessor.item_name, next(iter(tests), None)),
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
        warnings=list(dict.fromkeys([*manifest["oof"].get("warnings", ()), *opener.warnings, *own_warnings])),
        against=against,
    )
    return report, headline.scores.losses


def _study(case: Case, pool: Pool, runtime: Runtime) -> Study:
    class_counts = None
    if case.settings.class_counts is not None:
        from corestack_cli.readers.auxiliary.class_counts import read_class_counts

        class_counts = read_class_counts(case.settings.class_counts, pool.classes)
    blend = case.blend
    singles = blend.manifest["oof"]["scores"] if case.metric == blend.task.metrics[0] else None
    return Study(
        pool, blend.predictor.folds, blend.retained, case.metric, case.seed, runtime, class_counts, singles
    )


def _narrowed(study: Study, models: Sequence[str]) -> Study:
    singles = study.singles and {name: study.singles[name] for name in models}
    return replace(study, pool=with_models(study.pool, models), singles=singles)


def _out_of_fold(case: Case, pool: Pool, field: Field, runtime: Runtime) -> Judgement:
    if not case.settings.nested:
        return Judgement.of(case, pool, field, cross_fitted_trial(case.blend, pool, case.seed), "out of fold")
    trial = nested_trial(case, pool, runtime)
    return Judgement.of(
        case, pool, field, trial, "out of fold", allowance_of(case, trial, field.singles, runtime)
    )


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


def _warnings(
    case: Case, pool: Pool, tests: Mapping[str, Pool], shared: Sequence[str], trial: Trial
) -> list[str]:
    warnings, items = [], case.assessor.item_name
    if len(shared) < len(pool.models):
        warnings.append(
            f"The new predictions lack some of the pool's {len(pool.models):,} models, so on them the "
            f"baselines, the best single model included, use only {len(shared):,}."
        )
    for name, test in tests.items():
        if (seen := overlap(test, pool)) and len(seen.first) >= _CHANCE_MATCHES:
            warnings.append(
                f"{len(seen.first):,} {items} of {name} match ones that the blend was fitted on, in label "
                "and in id or position. If they are the same, its score there flatters it."
            )
    if trial.units.count < _FEWEST_UNITS:
        warnings.append(f"The intervals rest on only {trial.units.count} independent {items} or groups.")
    return warnings
