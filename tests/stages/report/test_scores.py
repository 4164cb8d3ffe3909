"""Every figure of the report, against scikit-learn or a dense formula."""

from pathlib import Path

import numpy as np
import pytest
import zarr
from scipy import optimize, stats
from scipy.special import expit, softmax
from sklearn import metrics

from corestack_cli.core import pool as pool_module
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.reporting import evaluator_for
from corestack_cli.reporting.evaluation_sets import units_of
from corestack_cli.reporting.evaluator import BaselineData, EvaluationSet
from corestack_cli.storage.pools import load_pool
from corestack_cli.storage.store import open_store
from corestack_cli.tasks import task_named
from tests.stages.report.jobs import OOF, QUICKLY, ROWS, TEST, folds_of, make_blend, make_pool, write_csv
from tests.support import SAMPLES, read_manifest, save_models, simulate

TASKS = ["binary", "multiclass", "regression"]


def oracle(values, labels, weights=None):
    weighted = {"sample_weight": weights}
    if labels.dtype.kind == "f":
        return {
            "rmse": metrics.root_mean_squared_error(labels, values, **weighted),
            "mae": metrics.mean_absolute_error(labels, values, **weighted),
        }
    binary = values.ndim == 1
    full = np.column_stack([1 - values, values]) if binary else values / values.sum(axis=1, keepdims=True)
    chosen, confidence = full.argmax(axis=1), full.max(axis=1)
    shares = np.ones(len(labels)) if weights is None else weights
    gaps = np.bincount(
        np.minimum(15 * confidence, 14).astype(int), shares * (confidence - (chosen == labels))
    )
    scores = {
        "log_loss": metrics.log_loss(labels, full, **weighted),
        "brier": metrics.brier_score_loss(labels, values if binary else full, **weighted),
        "accuracy": metrics.accuracy_score(labels, chosen, **weighted),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, chosen, **weighted),
        "f1": metrics.f1_score(labels, chosen, average="binary" if binary else "macro", **weighted),
        "mcc": metrics.matthews_corrcoef(labels, chosen, **weighted),
        "roc_auc": metrics.roc_auc_score(labels, values if binary else full, multi_class="ovr", **weighted),
        "ece": np.abs(gaps).sum() / shares.sum(),
    }
    if binary:
        return scores | {"average_precision": metrics.average_precision_score(labels, values, **weighted)}
    return scores | {"top5_accuracy": metrics.top_k_accuracy_score(labels, full, k=5, **weighted)}


def assert_scores(found, values, labels, weights=None):
    assert found == pytest.approx(oracle(values, labels, weights), abs=2e-5)


def losses_of(method, address="out.report.zarr"):
    store = zarr.open_group(address, mode="r")
    return store["losses"][store["method"][:].tolist().index(method)]


@pytest.mark.parametrize("task", TASKS)
def test_cross_fitted_scores(corestack, job_for, task):
    job = job_for(task)
    (models, labels), metric = job.of(OOF), "rmse" if task == "regression" else "log_loss"
    corestack("predict", job.blend, "--oof", "-o", "oof.npy")
    found = job.report
    best = min(models, key=lambda values: oracle(values, labels)[metric])
    assert_scores(found["methods"]["blend"], np.load("oof.npy"), labels)
    assert_scores(found["methods"]["best_single"], best, labels)
    assert_scores(found["methods"]["mean"], models.mean(axis=0), labels)
    gain = found["methods"]["best_single"][metric] - found["methods"]["blend"][metric]
    assert found["gain"]["interval"][0] < found["gain"]["estimate"] == pytest.approx(gain)
    assert found["basis"] == "cross-fitted"
    assert found["verdict"] == read_manifest(job.report_manifest)["report"]["verdict"]
    stored = losses_of("blend", job.report_store).mean()
    assert (stored**0.5 if task == "regression" else stored) == pytest.approx(
        found["methods"]["blend"][metric]
    )


@pytest.mark.parametrize("task", TASKS)
def test_scores_on_a_test_pool(corestack, report, job_for, task):
    job = job_for(task)
    models, labels = job.of(TEST)
    corestack("predict", job.blend, job.test, "-o", "test.npy")
    found = report(job.blend, "--test", job.test, "--json").json
    assert (found["basis"], found["items"], found["out_of_fold"]["items"]) == ("test", len(labels), ROWS)
    assert_scores(found["methods"]["blend"], np.load("test.npy"), labels)
    assert_scores(found["methods"]["mean"], models.mean(axis=0), labels)


def test_the_baselines_predict_each_fold_from_the_others(job_for):
    job = job_for("multiclass")
    (models, labels), folds = job.of(OOF), folds_of(job.blend)
    losses = losses_of("weighted_mean", job.report_store)
    truth = models[:, np.arange(ROWS), labels]
    for fold in range(5):
        weights = 1 / -np.log(truth[:, folds != fold]).mean(axis=1)
        expected = -np.log(weights @ truth[:, folds == fold] / weights.sum())
        assert losses[folds == fold] == pytest.approx(expected, abs=1e-4)


def test_temperature_mends_an_overconfident_pool_of_many_classes(report):
    predictions, labels = simulate(models=1, rows=900, classes=40)
    logits = 2 * np.log(predictions["m0"])
    sharp = softmax(logits, axis=1)
    found = report(make_blend(make_pool("preds.zarr", {"sharp": sharp}, labels), *QUICKLY), "--json").json[
        "methods"
    ]
    best = optimize.minimize_scalar(lambda b: metrics.log_loss(labels, softmax(b * logits, axis=1)), (0.1, 1))
    assert found["greedy"]["log_loss"] > 1.2 * best.fun
    assert found["greedy_temperature"]["log_loss"] == pytest.approx(best.fun, rel=0.01)


def test_weights_count_and_blocks_and_threads_do_not(report, monkeypatch):
    monkeypatch.setattr(pool_module, "_CHUNK_BYTES", 400)
    predictions, labels = simulate("binary", models=2, rows=160)
    weights = np.arange(160) % 4
    options = ["--weight-col", "w"]
    blend = make_blend(
        make_pool("preds.zarr", predictions, labels, ids=range(160), options=options, w=weights)
    )
    found = report(blend, "--json", "--jobs", 1).json
    assert_scores(found["methods"]["mean"], np.mean(list(predictions.values()), axis=0), labels, weights)
    assert found["items"] == 120
    assert report(blend, "--json", "--jobs", 3, "--force").json == found


def test_intervals_go_by_group(report):
    predictions, labels = simulate("regression", models=2, rows=40)
    copies = np.arange(40).repeat(9)
    widths = []
    for name, options in (
        ("grouped", ["--group-col", "g"]),
        ("loose", ["--group-col", "none", "--no-time-ordered"]),
    ):
        pool = make_pool(f"{name}.zarr", predictions, labels, copies, range(360), options=options, g=copies)
        widths.append(np.ptp(report(make_blend(pool, *QUICKLY), "--json").json["gain"]["interval"]))
    assert widths[0] / widths[1] == pytest.approx(3, rel=0.3)


@pytest.mark.parametrize("metric", ["f1", "roc_auc"])
def test_the_gain_is_in_the_metric_that_the_blend_was_fitted_for(report, metric):
    predictions, labels = simulate("binary", models=2, rows=150)
    found = report(
        make_blend(make_pool("preds.zarr", predictions, labels), "--metric", metric), "--json"
    ).json
    ahead = found["methods"]["blend"][metric] - found["methods"]["best_single"][metric]
    assert (found["gain"]["metric"], found["gain"]["estimate"]) == (metric, pytest.approx(ahead))


@pytest.mark.parametrize("time_ordered", [False, True])
def test_nested_scores_a_fold_by_a_blend_made_without_it(corestack, report, time_ordered):
    predictions, labels = simulate("regression", models=6, rows=150)
    folds, ids = np.arange(150) // 50, range(150)
    options = ["--fold-col", "fold", *["--time-ordered"] * time_ordered]
    blend = make_blend(
        make_pool("all.zarr", predictions, labels, ids=ids, options=options, fold=folds), "--tau", 0.6
    )
    found = report(blend, "--nested", "--json").json
    nested = losses_of("blend")
    assert (found["basis"], found["items"]) == ("nested", 100 if time_ordered else 150)

    options += ["--weight-col", "w"]
    rest = make_pool(
        "rest.zarr", predictions, labels, ids=ids, options=options, fold=folds, w=1 * (folds < 2)
    )
    corestack("predict", make_blend(rest, "--tau", 0.6), "all.zarr", "-o", "rest.npy")
    assert nested[100:] == pytest.approx((np.load("rest.npy") - labels)[100:] ** 2, rel=1e-4)


@pytest.mark.parametrize(
    ("task", "labels"), [("detection", "train.json"), ("multilabel", "train.csv"), ("segmentation", "masks")]
)
def test_a_model_on_its_own_scores_what_oof_measured(corestack, task, labels):
    sample = SAMPLES / task
    scores = corestack("oof", sample / "oof", "--labels", sample / labels, "-o", "p.zarr", "--json").json[
        "oof"
    ]["scores"]
    pool, evaluator = load_pool(open_store("p.zarr")), evaluator_for(task)
    data = BaselineData(
        pool, np.arange(pool.n_items) % 2, pool.models, task_named(task).metrics[0], 0, Runtime()
    )
    evaluation = EvaluationSet(pool, (), units_of(pool, seed=0))
    (found,) = evaluator.fit_baselines(data).score_singles(evaluation, pool.models[:1])
    assert found.value == pytest.approx(scores[pool.models[0]], rel=1e-4)


def test_long_tail_corruption_and_out_of_distribution_tables(report, job_for):
    job = job_for("multiclass")
    models, labels = job.of(TEST)
    rng = np.random.default_rng(0)
    noisy = softmax(np.log(models) / 2 + rng.normal(size=models.shape), axis=2)
    make_pool("noisy.zarr", dict(zip(job.predictions, noisy, strict=True)), labels)
    save_models("strange", dict(zip(job.predictions, noisy, strict=True)))
    write_csv("counts.csv", name=range(5, -1, -1), count=[3, 19, 20, 100, 101, 900])
    options = ["--test", job.test, "--test", "noisy.zarr", "--ood", "strange", "--class-counts", "counts.csv"]
    found = report(job.blend, *options, "--json").json
    tables, best = found["tables"], list(job.predictions).index(found["about"]["best_single"]["models"][0])

    right = models.mean(axis=0).argmax(axis=1) == labels
    tiers = {tier: right[labels // 2 == index].mean() for index, tier in enumerate(["head", "mid", "tail"])}
    assert tables["long_tail"]["rows"]["mean"] == pytest.approx(tiers)

    errors = np.array(
        [[(v.argmax(axis=1) != labels).mean() for v in (p.mean(axis=0), p[best])] for p in (models, noisy)]
    )
    assert tables["test_errors"]["rows"]["noisy"]["mean"] == pytest.approx(errors[1, 0])
    assert tables["test_errors"]["rows"]["mCE"]["mean"] == pytest.approx((errors[:, 0] / errors[:, 1]).mean())

    doubts = np.concatenate([stats.entropy(pool.mean(axis=0), axis=1) for pool in (models, noisy)])
    familiar = np.arange(len(doubts)) < len(labels)
    false_rates, true_rates, _ = metrics.roc_curve(familiar, -doubts, drop_intermediate=False)
    expected = {
        "auroc": metrics.roc_auc_score(familiar, -doubts),
        "fpr_at_95": false_rates[true_rates >= 0.95][0],
    }
    assert tables["ood"]["rows"]["mean"] == pytest.approx(expected, abs=1e-4)


def test_the_evidence_agrees_with_dense_formulas_and_the_manifest(job_for):
    job = job_for("multiclass")
    evidence, manifest = job.report["evidence"], read_manifest(job.report_manifest)
    flat = [job.predictions[name][OOF].ravel() for name in evidence["similarity"]["models"]]
    assert np.array(evidence["similarity"]["pearson"]) == pytest.approx(np.corrcoef(flat), abs=1e-4)
    assert evidence["before_pruning"]["condition_number"] == pytest.approx(
        np.linalg.cond(np.corrcoef(flat)), 1e-4
    )
    assert evidence["penalty"]["lambda_star"] == pytest.approx(manifest["fit"]["lambda_star"])
    assert sum(evidence["pac_bayes"]["terms"].values()) == pytest.approx(evidence["pac_bayes"]["total"])
    assert len(evidence["attention"]) == 12


def test_the_ablation_and_the_sweep_end_at_the_blends_own_scores(report):
    predictions, labels = simulate("regression", models=3, rows=100)
    blend = make_blend(make_pool("preds.zarr", predictions, labels), "--recipe", "paper")
    found = report(blend, "--ablation", "--tau-sweep", "--json").json
    ablation, sweep = (found["tables"][name]["rows"] for name in ("ablation", "tau_sweep"))
    own = pytest.approx(found["methods"]["blend"]["rmse"], rel=1e-3)
    assert (ablation["laplace"]["rmse"], sweep["0.85"]["rmse"]) == (own, own)
    prototype = report(make_blend("preds.zarr", "--recipe", "prototype"), "--json").json
    assert ablation["prototype"]["rmse"] == pytest.approx(prototype["methods"]["blend"]["rmse"], rel=1e-3)


def test_a_test_pool_may_lack_models_but_not_the_best_single_one(report, job_for):
    job = job_for("regression")
    pool = make_pool("preds.zarr", job.predictions, job.labels, OOF)
    kept = {name: job.predictions[name] for name in ("m1", "m2")}
    test = make_pool("test.zarr", kept, job.labels, TEST)
    found = report(make_blend(pool, *QUICKLY, "--drop", "m0"), "--test", test, "--json").json
    assert_scores(found["methods"]["mean"], np.mean(list(kept.values()), axis=0)[TEST], job.labels[TEST])
    assert "2 of 3 models" in found["caveat"]
    without_the_best = make_blend(pool, *QUICKLY, "--keep", "m1", "--keep", "m2", "--max-models", 2)
    assert "best single one, m0" in report(without_the_best, "--test", test, status=2).err


def test_test_rows_that_the_blend_was_fitted_on_are_not_scored(report):
    predictions, labels = simulate("binary", models=2, rows=400)
    ids = [f"row{index}" for index in range(400)]
    blend = make_blend(make_pool("preds.zarr", predictions, labels, slice(200), ids[:200]), *QUICKLY)
    test = make_pool("test.zarr", predictions, labels, slice(150, 400), ids[150:])
    found = report(blend, "--test", test, "--json").json
    assert found["items"] == 200
    assert_scores(found["methods"]["mean"], np.mean(list(predictions.values()), axis=0)[200:], labels[200:])


def test_without_ids_the_training_rows_are_told_from_others_with_the_same_sorted_labels(report):
    rng, labels = np.random.default_rng(0), np.arange(200) // 100

    def pool_of(name, signal):
        views = {model: expit(2 * labels - 1 + signal + rng.normal(size=200) / 2) for model in "ab"}
        return make_pool(name, views, labels)

    own, other = rng.normal(size=(2, 200))
    blend = make_blend(pool_of("preds.zarr", own), *QUICKLY)
    assert "was fitted on" in report(blend, "--test", pool_of("refitted.zarr", own), status=2).err
    assert report(blend, "--test", pool_of("test.zarr", other), "--json").json["items"] == 200


@pytest.mark.parametrize(
    ("scale", "rows", "extra"),
    [(1e9, 60, "copy"), (1e-9, 60, "constant"), (1, 4, "copy"), (1, 60, "perfect")],
)
def test_hard_pools_give_finite_scores_in_every_rendering(report, scale, rows, extra):
    predictions, labels = simulate("regression", models=2, rows=rows)
    predictions[extra] = {"copy": predictions["m0"], "constant": np.ones(rows), "perfect": labels}[extra]
    scaled = {name: scale * (5 + values) for name, values in predictions.items()}
    blend = make_blend(make_pool("preds.zarr", scaled, scale * (5 + labels), options=["--trust", extra]))
    found = report(blend, "--json", "--html", "r.html", "--markdown", "r.md").json
    assert np.isfinite([scores["rmse"] for scores in found["methods"].values()]).all()
    assert not any(
        word in Path(name).read_text("utf-8") for word in ("nan%", "inf%") for name in ("r.html", "r.md")
    )
    assert extra != "perfect" or found["gain"]["finding"] != "better"
