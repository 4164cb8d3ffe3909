"""Columns and files that look like models or labels and are not, and the other way round."""

import numpy as np
import pytest

from corestack_cli.inputs.tabular import new as new_pool
from tests.inputs.forms import (
    BINARY,
    BINARY_Y,
    FOLDS,
    IDS,
    MULTI,
    MULTI_Y,
    REGRESSION,
    REGRESSION_Y,
    ROWS,
    at,
    by_class,
    logit,
    read,
    read_new,
    refused,
    save_csv,
    save_npy,
    shuffled,
    torch_bytes,
    understand,
)
from tests.support import simulate

NOISE = np.random.default_rng(0).random(600)


def save_training_table(task, columns):
    models, labels = simulate(task, models=2, rows=600)
    save_csv("train.csv", {"id": np.arange(600), **columns(models["m0"], labels)})
    for name, values in models.items():
        save_npy(f"oof/{name}.npy", values)
    return models, labels


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("feature", ["y", "Class", "age"])
def test_the_label_is_the_only_column_that_the_models_could_predict(task, feature):
    values = np.where(NOISE < 0.1, "Eco", "Business") if feature == "Class" else 50 + NOISE
    models, labels = save_training_table(task, lambda _, labels: {"churn": labels, feature: values})
    read(labels="train.csv").check(models, labels)


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_a_feature_that_follows_the_models_better_than_the_label_is_not_taken_for_it(task):
    def columns(predictions, labels):
        return {
            "sold": labels,
            "last_week": predictions.round() if task == "binary" else predictions + NOISE / 9,
        }

    save_training_table(task, columns)
    refused("Which column", "--label-col", labels="train.csv")


@pytest.mark.parametrize("name", ["true_score", "actual_price", "price", "score"])
def test_a_regression_label_beside_predictions_in_different_orders(name):
    for seed, (model, values) in enumerate(REGRESSION.items()):
        save_csv(f"oof/{model}.csv", {"id": IDS, name: REGRESSION_Y, "pred": values}, shuffled(seed))
    found = read()
    found.check(REGRESSION, REGRESSION_Y, [IDS.tolist().index(one) for one in found.ids["id"]])


BESIDE_BINARY = {
    "logits": lambda p: {"logit": logit(p), "prob": p},
    "in sample": lambda p: {"train_pred": (p + BINARY_Y) / 2, "oof_pred": p},
    "a fold's score": lambda p: {"pred": p, "cv_score": 0.8 + FOLDS / 99},
    "from the label": lambda p: {"prob": p, "prob_true_class": np.where(BINARY_Y, p, 1 - p)},
    "the peak": lambda p: {"probs_0": 1 - p, "probs_1": p, "probability": np.maximum(p, 1 - p)},
    "an interval": lambda p: {"pred": p, "pred_lo": p / 2, "pred_hi": (1 + p) / 2},
    "confidence": lambda p: {"confidence": p},
    "confidence of a label": lambda p: {"pred_label": (p > 0.5) * 1, "confidence": np.maximum(p, 1 - p)},
    "positive first": lambda p: {"prob_pos": p, "prob_neg": 1 - p},
}


@pytest.mark.parametrize("form", BESIDE_BINARY)
def test_a_file_of_one_binary_model_is_one_model(form):
    for name, values in BINARY.items():
        save_csv(f"oof/{name}.csv", {"id": IDS, "true_label": BINARY_Y, **BESIDE_BINARY[form](values)})
    read().check(BINARY, BINARY_Y)


@pytest.mark.parametrize("extra", ["true_prob", "zeros", "logits"])
def test_another_column_is_no_further_class(extra):
    for name, values in MULTI.items():
        others = {
            "true_prob": {"true_prob": values[np.arange(ROWS), MULTI_Y]},
            "zeros": {"stratum": 0 * FOLDS},
            "logits": by_class(np.log(values) + 1, "logit_{}", range(3)),
        }
        pattern = "confidence.{}" if extra == "zeros" else "prob_{}"
        save_csv(f"oof/{name}.csv", {"y": MULTI_Y, **others[extra], **by_class(values, pattern, range(3))})
    read().check(MULTI, MULTI_Y)


def test_models_beside_the_only_column_that_is_named_like_a_prediction():
    mean = np.mean(list(BINARY.values()), axis=0)
    models = {name: (values + mean) / 2 for name, values in BINARY.items()}
    save_csv("oof.csv", {"id": IDS, "y": BINARY_Y, "rate": NOISE[:ROWS], **models, "mix_pred": mean})
    save_csv("test.csv", {"id": IDS, **models, "mix_pred": mean})
    read_new(understand("oof.csv"), "test.csv").check(models | {"mix": mean})


@pytest.mark.parametrize("suffix", ["npy", "csv"])
def test_probabilities_side_by_side_are_several_models(suffix):
    wide = np.hstack(list(MULTI.values()))
    save_npy("y.npy", MULTI_Y)
    for path, values in ((f"oof.{suffix}", wide), (f"test.{suffix}", wide[:40])):
        save_npy(path, values) if suffix == "npy" else save_csv(path, by_class(values, names=range(9)))
    named = {f"model_{index}": values for index, values in enumerate(MULTI.values())}
    read_new(understand(f"oof.{suffix}", labels="y.npy"), f"test.{suffix}").check(named, rows=slice(40))


@pytest.mark.parametrize(
    ("oof", "test"),
    [
        ("{}_oof_v1", "{}_test_v1"),
        ("exp_val_{}", "exp_sub_{}"),
        ("level1_train_pred_{}", "level1_test_pred_{}"),
        ("{}OOF", "{}TestPreds"),
        ("{}.val", "{}.tst"),
    ],
)
def test_role_words_inside_a_name_pair_the_files(oof, test):
    save_npy("y.npy", REGRESSION_Y)
    for name, values in REGRESSION.items():
        save_npy(f"{oof.format(name)}.npy", values)
        save_npy(f"{test.format(name)}.npy", values[:50])
    section = understand(".")
    read_new(section, ".").check(
        dict(zip(section["models"], REGRESSION.values(), strict=True)), rows=slice(50)
    )


@pytest.mark.parametrize("keys", [("oof", "pred"), ("arr_0", "arr_1")])
def test_test_rows_with_no_such_name_in_an_npz(keys):
    save_npy("y.npy", BINARY_Y)
    for name, values in BINARY.items():
        np.savez(name, **dict(zip(keys, (values, values[:50]), strict=True)))
    read_new(understand("."), ".").check(BINARY, rows=slice(50))


@pytest.mark.parametrize("pattern", ["{}_f{}", "{}/{}/oof", "{}_fold{}of3", "{0}_fold{1}_auc0.8{1}"])
def test_other_spellings_of_a_fold(pattern):
    for name, values in BINARY.items():
        for fold in range(3):
            save_csv(f"oof/{pattern.format(name, fold)}.csv", {"y": BINARY_Y, "pred": values}, fold == FOLDS)
            save_csv(f"test/{name}_f{fold}.csv", {"pred": values})
    read().check(BINARY, BINARY_Y, np.argsort(FOLDS, kind="stable"))
    read_new(understand()).check(BINARY)


def test_each_folds_indices_point_at_the_labels():
    save_npy("y.npy", BINARY_Y)
    for fold in range(3):
        save_npy(f"val_idx_fold{fold}.npy", np.flatnonzero(fold == FOLDS))
        for name, values in BINARY.items():
            save_npy(f"{name}_val_fold{fold}.npy", values[fold == FOLDS])
    read(".").check(BINARY, BINARY_Y)


@pytest.mark.parametrize("suffix", ["npy", "csv"])
def test_a_test_column_for_each_fold(suffix):
    for name, values in REGRESSION.items():
        save_csv(f"oof/{name}.csv", {"y": REGRESSION_Y, "pred": values})
        folds, path = values[:, None] + [-0.2, 0.05, 0.15], f"test/{name}.{suffix}"
        save_npy(path, folds) if suffix == "npy" else save_csv(path, by_class(folds, "pred_{}", range(3)))
    read_new(understand()).check(REGRESSION)


def test_the_rows_that_each_fold_was_trained_on_are_skipped():
    for fold in range(3):
        columns = {"id": IDS, "y": BINARY_Y, "pred": BINARY["m0"]}
        save_csv(f"m0/fold_{fold}/train_predictions.csv", columns, fold != FOLDS)
        save_csv(f"m0/fold_{fold}/test_predictions.csv", columns, fold == FOLDS)
    read(".").check({"m0": BINARY["m0"]}, BINARY_Y, np.argsort(FOLDS, kind="stable"))


def test_what_a_training_run_leaves_beside_its_predictions():
    for name, values in BINARY.items():
        save_csv(f"{name}/oof.csv", {"id": IDS, "y": BINARY_Y, "pred": values})
        save_csv(f"{name}/submission.csv", {"id": IDS, "y": values})
        save_csv(f"{name}/curve_fold0.csv", {"epoch": np.arange(600), "val_loss": NOISE, "val_score": NOISE})
        at(f"{name}/best_val_loss.pth").write_bytes(
            torch_bytes({"fc.weight": MULTI["m0"], "fc.bias": values})
        )
    read(".").check(BINARY, BINARY_Y)
    read_new(understand("."), ".").check(BINARY)


def test_a_submission_of_hard_labels_beside_the_same_models_probabilities():
    for name, values in BINARY.items():
        save_csv(f"oof_{name}.csv", {"id": IDS, "y": BINARY_Y, "pred": values})
        save_csv(f"sub_{name}.csv", {"id": IDS, "y": (values > 0.5) * 1})
        save_csv(f"test_{name}.csv", {"id": IDS, "y": values})
    read_new(understand("."), ".").check(BINARY)


def test_a_dropped_models_gap_is_found_in_a_pool_too_big_to_scan_whole(monkeypatch):
    monkeypatch.setattr(new_pool, "may_have_gaps", lambda members: False)
    for name, values in BINARY.items():
        save_csv(f"oof/{name}.csv", {"y": BINARY_Y, "pred": values})
        save_npy(f"test/{name}.npy", np.where((IDS == "r050") & (name == "m2"), np.nan, values))
    read_new(understand(), required=["m0"]).check({"m0": BINARY["m0"]})
    refused("'m2'", "row 51", action=read_new, args=[understand()])


def test_a_named_test_file_that_is_not_needed_is_said_to_be_skipped(caplog):
    for name, values in BINARY.items():
        save_csv(f"oof/{name}.csv", {"epoch": 0 * FOLDS, "loss": NOISE[:ROWS], "y": BINARY_Y, "out": values})
        save_npy(f"test/{name}.npy", values)
    save_npy("spare.npy", NOISE)
    with caplog.at_level("INFO"):
        read_new(understand(), "test", "spare.npy").check(BINARY)
    assert "Skipped 'spare.npy'" in caplog.text


@pytest.mark.parametrize("first", [True, False])
def test_labels_stacked_beside_the_probabilities_are_no_class(first):
    for name, values in MULTI.items():
        save_npy(f"oof/{name}.npy", np.c_[MULTI_Y, values] if first else np.c_[values, MULTI_Y])
        save_npy(f"test/{name}.npy", values)
    read().check(MULTI, MULTI_Y)
    read_new(understand()).check(MULTI)


def test_unlabelled_rows_in_no_fold_are_no_time_split():
    is_test = np.arange(ROWS) >= 90
    facts = {"y": np.where(is_test, np.nan, BINARY_Y), "fold": np.where(is_test, -1, FOLDS)}
    save_csv("oof/m0.csv", {"id": IDS, **facts, "pred": BINARY["m0"]})
    assert not read().check({"m0": BINARY["m0"]}, BINARY_Y, slice(90)).pool.time_ordered


@pytest.mark.parametrize("name", ["pred_log", "log1p_pred"])
def test_a_logarithm_beside_its_prediction_is_no_model_but_a_logistic_one_is(name):
    save_csv("oof/m0.csv", {"y": BINARY_Y, "pred": BINARY["m0"], name: np.log1p(BINARY["m0"])})
    read().check({"m0": BINARY["m0"]}, BINARY_Y)
    save_csv("oof/m0.csv", {"y": BINARY_Y, "pred": BINARY["m0"], name: BINARY["m1"]})
    assert len(read().values) == 2


def test_where_no_label_is_found_the_columns_that_could_be_it_are_named():
    save_csv("oof/all.csv", {"id": IDS, "SalePrice": REGRESSION_Y, **REGRESSION})
    refused("could be 'SalePrice', 'm0', 'm1', 'm2'", "--label-col")
    assert list(read(pred_col=("m*",)).values) == list(REGRESSION)
    read(label_col="SalePrice").check(REGRESSION, REGRESSION_Y)


def test_labels_stacked_beside_one_score():
    for name, values in BINARY.items():
        save_npy(f"oof/{name}.npy", np.c_[values, BINARY_Y])
    read().check(BINARY, BINARY_Y)


def test_a_score_at_the_end_of_one_name_does_not_part_the_files():
    for name, ending, test_ending in (
        ("m0", "_0.8123", ""),
        ("m1", "", "_lb0.79"),
        ("m2", "_0.8123", "_0.7999"),
    ):
        save_csv(f"oof/oof_{name}{ending}.csv", {"y": BINARY_Y, "pred": BINARY[name]})
        save_npy(f"test/sub_{name}{test_ending}.npy", BINARY[name])
    section = understand()
    read_new(section, required=["m0_0.8123", "m1"]).check({"m0_0.8123": BINARY["m0"], "m1": BINARY["m1"]})
    refused("needs the model 'm2_0.8123'", action=read_new, args=[section])
