"""The default basis and interval, and the one recommendation."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from corestack_cli.core.report import Gain, Measure, Method
from corestack_cli.reporting.advice import Advice
from corestack_cli.reporting.verdict import verdict
from tests.stages.report.jobs import OOF, TEST, make_blend, make_pool
from tests.support import simulate

ABOUT = {
    "best_single": Method("best single model", ("a",), 1 / 3),
    "mean": Method("plain mean", ("a", "b", "c"), 1),
    "greedy": Method("greedy selection", ("a", "b"), 2 / 3),
}


def test_among_many_noisy_copies_of_the_truth_the_default_nests_and_covers_the_fresh_gain(corestack, report):
    rng = np.random.default_rng(3)
    signal = 2 * rng.normal(size=5200)
    labels = 1 * (rng.logistic(size=5200) < signal)
    views = [signal, *(0.8 * (signal + rng.normal(size=(40, 5200))))]
    predictions = {f"m{k}": expit(view) for k, view in enumerate(views)}
    blend = make_blend(make_pool("preds.zarr", predictions, labels, slice(200)))
    found, flattered = (report(blend, "--json", *flag).json for flag in ([], ["--no-nested"]))
    assert (found["basis"], flattered["basis"]) == ("nested", "cross-fitted")
    assert found["gain"]["estimate"] < flattered["gain"]["estimate"]

    test = make_pool("test.zarr", predictions, labels, slice(200, None))
    corestack("predict", blend, test, "-o", "fresh.npy")
    single = predictions[found["about"]["best_single"]["models"][0]]
    fresh = log_loss(labels[200:], single[200:]) - log_loss(labels[200:], np.load("fresh.npy"))
    for low, high in (found["gain"]["interval"], flattered["gain"]["interval"]):
        assert low < fresh < high
    assert report(blend, "--test", test, "--json").json["out_of_fold"]["basis"] == "cross-fitted"


def test_a_nested_report_is_the_same_on_any_threads_and_in_any_order_of_the_rows(report):
    predictions, labels = simulate("binary", models=4, rows=120)
    found = []
    for jobs, rows in ((1, np.arange(120)), (3, np.random.default_rng(0).permutation(120))):
        blend = make_blend(make_pool(f"{jobs}.zarr", predictions, labels, rows, rows), "--max-models", 2)
        found.append(report(blend, "--json", "--jobs", jobs).json)
    assert found[0]["basis"] == "nested"
    assert found[0]["gain"]["interval"] == pytest.approx(found[1]["gain"]["interval"], rel=1e-5)


def test_the_default_nests_though_a_fold_holds_every_positive(report):
    predictions, _ = simulate("binary", models=4, rows=60)
    labels = 1 * np.isin(np.arange(60), np.argsort(predictions["m0"])[[-2, -4, -9]])
    folds = np.where(labels, 0, np.arange(60) % 3)
    pool = make_pool("p.zarr", predictions, labels, ids=range(60), options=["--fold-col", "f"], f=folds)
    assert report(make_blend(pool, "--metric", "auc", "--max-models", 2), "--json").json["basis"] == "nested"


def gain_of(estimate, reach):
    finding = "better" if estimate > reach else "worse" if estimate < -reach else "unclear"
    return Gain("log_loss", estimate, (estimate - reach, estimate + reach), estimate, 0.5, finding, 1000)


@pytest.mark.parametrize(
    ("over_single", "over_mean", "over_greedy", "most_models", "method", "words"),
    [
        (3, 2, -0.5, 3, "blend", "beats the best single model"),
        (0.5, -0.5, 0, 3, "blend", "probably better, not proven"),
        (-0.5, 2, -0.6, 3, "best_single", "No clear gain: ship the single model, a"),
        (-0.1, -0.5, 0, 3, "mean", "No clear gain: ship a simpler blend, plain mean"),
        (3, -2, -3, 3, "greedy", "The blend is worse: ship a simpler blend, greedy"),
        (3, -2, 0, 2, "blend", "rule out what would serve better: plain mean"),
        (-2, -3, 0, 2, "best_single", "The blend is worse: ship the single model"),
    ],
)
def test_the_recommendation_weighs_every_baseline(
    over_single, over_mean, over_greedy, most_models, method, words
):
    gains = {
        key: gain_of(gain, 1) for key, gain in zip(ABOUT, (over_single, over_mean, over_greedy), strict=True)
    }
    advice = Advice.of(gains, ABOUT, lambda models: len(models) <= most_models)
    assert advice.method == method
    assert words in verdict(advice, Measure("log loss", False))


def test_a_simpler_blend_that_wins_is_recommended_in_every_rendering_and_can_be_rebuilt(report):
    predictions, labels = simulate("regression", models=4, rows=440)
    test = make_pool("test.zarr", predictions, labels, TEST)
    blend = make_blend(make_pool("preds.zarr", predictions, labels, OOF), "--tau", 0.1)
    shown = report(blend, "--test", test, "--html", "r.html", "--markdown", "r.md")
    found = report(blend, "--test", test, "--json").json
    advice = found["recommendation"]
    assert advice["method"] not in ("blend", "best_single")
    formula = advice["formula"]
    rebuilt = sum(weight * predictions[name] for name, weight in formula["weights"].items())
    errors = (rebuilt + (formula["intercept"] or 0) - labels)[TEST]
    assert found["methods"][advice["method"]]["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    for text in (shown.out, Path("r.html").read_text("utf-8"), Path("r.md").read_text("utf-8")):
        assert "ship a simpler blend" in text
        assert "a simpler blend, " in text
        assert "The blend does not need" not in text
    assert "warning" not in shown.err
