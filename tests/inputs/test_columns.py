"""What columns mean, as the usual tools write them."""

import numpy as np
import pytest

from tests.inputs.forms import (
    ANIMALS,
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
    csv_text,
    logit,
    read,
    refused,
    save_csv,
    save_npy,
    shuffled,
    understand,
)
from tests.support import simulate

YES_NO = np.array(["no", "yes"])
TOOLS = {
    "tidymodels": lambda p, rows: {
        "id": [f"Fold{fold}" for fold in FOLDS],
        ".pred_yes": p,
        ".pred_no": 1 - p,
        ".row": np.arange(1, ROWS + 1),
        ".pred_class": YES_NO[(p > 0.5) * 1],
        "churn": YES_NO[BINARY_Y],
        ".config": ["Preprocessor1_Model1"] * ROWS,
    },
    "caret": lambda p, rows: {
        "": rows + 1,
        "pred": YES_NO[(p > 0.5) * 1],
        "obs": YES_NO[BINARY_Y],
        "no": 1 - p,
        "yes": p,
        "rowIndex": np.arange(1, ROWS + 1),
        "sigma": [0.25] * ROWS,
        "Resample": [f"Fold{fold}" for fold in FOLDS],
    },
    "mlr3": lambda p, rows: {
        "row_ids": np.arange(1, ROWS + 1),
        "truth": YES_NO[BINARY_Y],
        "response": YES_NO[(p > 0.5) * 1],
        "prob.yes": p,
        "prob.no": 1 - p,
    },
    "h2o": lambda p, rows: {
        "": np.arange(ROWS),
        "predict": (p > 0.5) * 1,
        "p0": 1 - p,
        "p1": p,
        "y": BINARY_Y,
    },
    "pandas": lambda p, rows: {
        "": rows,
        "PassengerId": np.arange(ROWS),
        "y_true": BINARY_Y,
        "y_pred": (p > 0.5) * 1,
        "y_proba": p,
        "is_correct": (p > 0.5) == BINARY_Y,
        "abs_error": abs(p - BINARY_Y),
        "Fare": REGRESSION_Y,
    },
    "negative class": lambda p, rows: {"file": IDS, "label": YES_NO[BINARY_Y], "prob_no": 1 - p},
    "compound key": lambda p, rows: {
        "store": np.arange(ROWS) // 10,
        "date": [f"2024-01-{day % 10 + 1:02}" for day in range(ROWS)],
        "actual": BINARY_Y,
        "score": p,
    },
    "pycaret": lambda p, rows: {
        "id": IDS,
        "target": BINARY_Y,
        "prediction_label": (p > 0.5) * 1,
        "prediction_score": np.maximum(p, 1 - p),
    },
}


@pytest.mark.parametrize("tool", TOOLS)
def test_each_tools_table_is_joined_on_its_own_key(tool):
    for seed, (name, values) in enumerate(BINARY.items()):
        order = shuffled(seed) if seed == 2 else np.arange(ROWS)
        save_csv(f"oof/{name}.csv", TOOLS[tool](values, np.argsort(order)), order)
    assert read().check(BINARY, BINARY_Y).understood["joined_by"] == "id"


def test_a_data_frames_index_points_at_the_label_files_rows():
    save_npy("y.npy", BINARY_Y)
    for name, values in BINARY.items():
        save_csv(f"oof/{name}.csv", {"": np.arange(ROWS), "0": values}, np.argsort(FOLDS, kind="stable"))
    read(labels="y.npy").check(BINARY, BINARY_Y)


def test_an_index_that_restarts_in_each_fold_is_no_id():
    save_csv("oof/m0.csv", {"": np.arange(ROWS) % 40, "y": BINARY_Y, "pred": BINARY["m0"]})
    read().check({"m0": BINARY["m0"]}, BINARY_Y)


def test_a_label_with_no_telling_name_is_the_column_left_over():
    for name, values in BINARY.items():
        save_csv(
            f"oof/{name}.csv", {"id": IDS, "sentiment": BINARY_Y, "kfold": FOLDS % 2, f"{name}_pred": values}
        )
    assert read().check(BINARY, BINARY_Y).understood["columns"] == {
        "ids": ["id"],
        "labels": ["sentiment"],
        "fold": "kfold",
    }


def test_two_possible_labels_are_refused_until_one_is_named():
    for name, values in BINARY.items():
        save_csv(f"oof/{name}.csv", {"sex": BINARY["m0"].round(), "survived": BINARY_Y, "pred": values})
    refused("'sex', 'survived'", "--label-col")
    read(label_col="Survived").check(BINARY, BINARY_Y)
    refused("--label-col died", "'survived'", label_col="died")


def test_an_unnamed_regression_label_is_the_column_that_all_files_share():
    for name, values in REGRESSION.items():
        save_csv(f"oof/{name}.csv", {"price": REGRESSION_Y, name: values})
    read().check(REGRESSION, REGRESSION_Y)


@pytest.mark.parametrize("rounded", [False, True])
def test_predictions_named_as_the_label_is(rounded):
    models = {name: np.round(1000 * values) if rounded else values for name, values in REGRESSION.items()}
    labels = np.round(1000 * REGRESSION_Y) if rounded else REGRESSION_Y
    save_csv("train.csv", {"Id": IDS, "Area": REGRESSION_Y**2, "SalePrice": labels})
    for name, values in models.items():
        save_csv(f"oof/{name}.csv", {"Id": IDS, "SalePrice": values})
    read(labels="train.csv").check(models, labels)
    read(labels="train.csv", label_col="SalePrice").check(models, labels)


def test_no_header_with_title_lines_truth_and_a_hard_label():
    for name, values in MULTI.items():
        columns = {"y": MULTI_Y, "hard": values.argmax(axis=1), "gap": [""] * ROWS, **by_class(values)}
        titles = f"Pets,{name},train\n{{'depth': 3, 'rate': 0.1}}\n0.8,12393,-1,-1,-1,3\n"
        at(f"oof/{name}/trainResample0.csv").write_text(titles + csv_text(columns, header=False))
    read().check(MULTI, MULTI_Y)


def test_ranks_are_not_classes():
    ranked = np.argsort(-MULTI["m0"], axis=1)
    top = np.take_along_axis(MULTI["m0"], ranked, axis=1)
    save_csv(
        "oof/vit.csv",
        {"filename": IDS} | by_class(ranked, "index_{}", "012") | by_class(top, "prob_{}", "012"),
    )
    save_npy("y.npy", MULTI_Y)
    refused("vit.csv", "ranks", labels="y.npy")


def test_binary_shapes_mix_in_one_pool():
    save_npy("oof/m0.npy", BINARY["m0"])
    save_npy("oof/m1.npy", BINARY["m1"][:, None])
    save_npy("oof/m2.npy", np.asfortranarray(np.c_[1 - BINARY["m2"], BINARY["m2"]]))
    save_npy("y.npy", BINARY_Y)
    read(labels="y.npy").check(BINARY, BINARY_Y)


@pytest.mark.parametrize(
    "spelling",
    [
        ("False", "True"),
        ("-1", "1"),
        ("1", "2"),
        ("0.0", "1.0"),
        ("<=50K", ">50K"),
        ("ham", "spam"),
        ("2", "10"),
    ],
)
def test_the_positive_class_is_the_last_whatever_row_comes_first(spelling):
    order = np.argsort(-BINARY_Y, kind="stable")
    save_csv("oof/m0.csv", {"label": np.array(spelling)[BINARY_Y], "pred": BINARY["m0"]}, order)
    found = read().check({"m0": BINARY["m0"]}, BINARY_Y, order)
    assert found.understood["positive"] == spelling[1].removesuffix(".0")


def test_the_positive_class_can_be_named():
    labels = np.array(["good", "bad"])[BINARY_Y]
    save_csv("oof/m0.csv", {"label": labels, "pred": BINARY["m0"]})
    save_npy("oof/m1.npy", np.c_[BINARY["m1"], 1 - BINARY["m1"]])
    found = read(positive="bad").check({"m0": BINARY["m0"], "m1": BINARY["m1"]}, BINARY_Y)
    assert found.pool.classes == ("good", "bad")
    refused("--positive ugly", positive="ugly")


@pytest.mark.parametrize(
    "labels",
    [
        MULTI_Y + 1,
        MULTI_Y.astype(np.float32),
        np.eye(3)[MULTI_Y],
        ANIMALS[MULTI_Y],
        ANIMALS.astype("S")[MULTI_Y],
        10 * MULTI_Y[:, None],
    ],
)
def test_labels_of_any_type(labels):
    save_npy("oof/m0.npy", MULTI["m0"])
    save_npy("y.npy", labels)
    read(labels="y.npy").check({"m0": MULTI["m0"]}, MULTI_Y)


@pytest.mark.parametrize(
    "names",
    [
        ["007", "07", "7"],
        ["Iris-setosa", "Iris-versicolor", "Iris-virginica"],
        ["a b", "café", "x_1"],
        ["NA", "None", "nothing"],
        ["-1", "0", "1"],
        ["1.10", "1.2", "1.3"],
    ],
)
def test_class_names_pass_through_unchanged(names):
    names = np.array(names)
    save_csv("oof/m0.csv", {"label": names[MULTI_Y]} | by_class(MULTI["m0"][:, ::-1], "prob_{}", names[::-1]))
    assert read().check({"m0": MULTI["m0"]}, MULTI_Y).pool.classes == tuple(names)


def test_numbered_labels_under_named_columns():
    save_csv("oof/m0.csv", {"target": MULTI_Y} | by_class(MULTI["m0"], "prediction_{}", "zyx"))
    assert read().check({"m0": MULTI["m0"]}, MULTI_Y).pool.classes == tuple("zyx")


def test_a_class_that_no_row_has():
    rows = MULTI_Y != 1
    save_csv("named/m0.csv", {"label": ANIMALS[MULTI_Y]} | by_class(MULTI["m0"]), rows)
    read("named").check({"m0": MULTI["m0"]}, MULTI_Y, rows)
    np.savez(at("counted/m0.npz"), probs=MULTI["m0"][rows], y=MULTI_Y[rows])
    read("counted").check({"m0": MULTI["m0"]}, MULTI_Y, rows)
    np.savez(at("unknown/m0.npz"), probs=MULTI["m0"][rows], y=ANIMALS[MULTI_Y[rows]])
    refused("2 classes", "3 classes", args=["unknown"])


@pytest.mark.parametrize(
    ("scale", "multiclass", "binary"),
    [
        ("logits", lambda p: np.log(p) + 2, logit),
        ("log-probabilities", np.log, np.log),
        ("percentages", lambda p: 100 * p, lambda p: 100 * p),
        ("probabilities", lambda p: p.astype(np.float16), lambda p: p.astype(np.float16)),
        ("unnormalised", lambda p: 5 * p, None),
    ],
)
def test_each_models_scale_is_its_own(scale, multiclass, binary):
    for models, labels, change in ((MULTI, MULTI_Y, multiclass), (BINARY, BINARY_Y, binary)):
        if change is not None:
            for name, values in models.items():
                np.savez(at(f"oof/{name}.npz"), pred=change(values) if name == "m1" else values, y=labels)
            sources = read().check(models, labels, atol=1e-3).understood["sources"]
            assert [source["scale"] for source in sources.values()] == [
                "probabilities",
                scale,
                "probabilities",
            ]


def test_values_just_outside_the_unit_interval_are_clipped():
    values = np.where(BINARY["m0"] > 0.95, 1.0001, np.where(BINARY["m0"] < 0.05, 0, BINARY["m0"]))
    np.savez(at("oof/m0.npz"), pred=values, y=BINARY_Y)
    read().check({"m0": values.clip(0, 1)}, BINARY_Y)


def test_negative_regression_values_are_no_log_probabilities():
    np.savez(at("oof/m0.npz"), pred=-abs(REGRESSION["m0"]), y=-abs(REGRESSION_Y))
    assert read().check({"m0": -abs(REGRESSION["m0"])}, -abs(REGRESSION_Y)).pool.task == "regression"


def test_whole_number_targets_with_one_prediction_are_regression():
    np.savez(at("oof/m0.npz"), pred=REGRESSION["m0"], y=REGRESSION_Y.round().astype(int))
    assert read().pool.task == "regression"


def test_hard_labels_become_votes():
    for name, values in MULTI.items():
        hard = values.argmax(axis=1)
        save_csv(
            f"oof/{name}.csv",
            {"id": IDS, "label": ANIMALS[MULTI_Y], "pred": hard if name == "m0" else ANIMALS[hard]},
        )
    read().check({name: np.eye(3)[values.argmax(axis=1)] for name, values in MULTI.items()}, MULTI_Y)
    assert "hard labels only" in understand()["warnings"][0]


SCORES = {name: np.c_[values, MULTI[name][:, 0], MULTI[name][:, 1]] for name, values in BINARY.items()}
FLAGS = np.c_[BINARY_Y, MULTI_Y == 0, MULTI_Y == 1]


@pytest.mark.parametrize("form", ["file", "inside", "prefixed", "tags"])
def test_multilabel(form):
    tags = ["|".join(ANIMALS[row == 1]) for row in FLAGS]
    save_csv(
        "train.csv", {"id": IDS} | ({"labels": tags} if form == "tags" else {"text": IDS} | by_class(FLAGS))
    )
    inside = {"inside": by_class(FLAGS), "prefixed": by_class(FLAGS, "true_{}")}.get(form)
    for name, values in SCORES.items():
        columns = by_class(values[:, ::-1], "pred_{}" if inside else "{}", ANIMALS[::-1])
        save_csv(f"oof/{name}.csv", {"id": IDS, **(inside or {}), **columns})
    found = read(labels=None if inside else "train.csv").check(SCORES, FLAGS)
    assert (found.pool.task, found.pool.classes) == ("multilabel", tuple(ANIMALS))


TAGS = np.array(["cat", "dog", "sea lion"])


@pytest.mark.parametrize("task", [None, "multilabel"])
@pytest.mark.parametrize("spell", ["|".join, ", ".join, repr, lambda tags: str(np.array(tags))])
def test_tags_with_spaces_in_their_names(spell, task):
    save_csv("train.csv", {"id": IDS, "tags": [spell(TAGS[row == 1].tolist()) for row in FLAGS]})
    for name, values in SCORES.items():
        save_csv(f"oof/{name}.csv", {"id": IDS} | by_class(values, names=TAGS))
    assert read(labels="train.csv", task=task).check(SCORES, FLAGS).pool.classes == tuple(TAGS)


def test_other_spellings_of_multilabel_flags():
    for name, values in SCORES.items():
        save_npy(f"oof/{name}.npy", values)
    for flags in (FLAGS == 1, 2 * FLAGS - 1):
        save_csv("train.csv", {"id": IDS} | by_class(flags))
        read(labels="train.csv").check(SCORES, FLAGS)
    save_npy("y.npy", 0.05 + 0.9 * FLAGS)
    refused("soft labels", labels="y.npy")
    save_npy("y.npy", np.where(np.eye(ROWS, 3), -1, FLAGS))
    refused("--ignore-label -1", labels="y.npy")
    read(labels="y.npy", ignore_label=-1).check(SCORES, FLAGS, slice(3, None))


def test_one_of_several_regression_targets_can_be_chosen():
    save_csv("train.csv", {"id": IDS, "height": REGRESSION_Y, "width": -REGRESSION_Y})
    save_csv("oof/m0.csv", {"id": IDS, "height": REGRESSION["m0"], "width": -REGRESSION["m0"]})
    read(labels="train.csv", label_col="width", pred_col=("width",)).check(
        {"m0": -REGRESSION["m0"]}, -REGRESSION_Y
    )


def test_groups_weights_and_costs():
    save_csv("train.csv", {"id": IDS, "y": BINARY_Y, "site": ANIMALS[FOLDS], "w": FOLDS + 0.5})
    for name, values in zip(("no", "1.10"), BINARY.values(), strict=False):
        save_csv(f"oof/{name}.csv", {"id": IDS, "pred": values}, shuffled())
    at("costs.yaml").write_text("no: 1e-3\n1.10: 2\nother: 5\n")
    save_csv("costs.csv", {"model": ["1.10", "no"], "cost": [2, 0.001]})
    for costs in ("costs.yaml", "costs.csv"):
        pool = read(labels="train.csv", group_col="site", weight_col="w", costs=costs).pool
        assert (pool.costs.tolist(), pool.groups.tolist()) == ([2, 0.001], FOLDS.tolist())
        assert pool.weights.tolist() == (FOLDS + 0.5).tolist()
    at("costs.yaml").write_text("no: 1\n")
    refused("no cost for '1.10'", labels="train.csv", costs="costs.yaml")
    refused("must be numbers", labels="train.csv", weight_col="site")


def test_classes_named_like_other_columns():
    letters = np.array(list("IPQUVWXY"))
    models, labels = simulate(models=1, rows=ROWS, classes=8)
    save_csv("letters/m0.csv", by_class(np.log(models["m0"]) + 1, names=letters) | {"label": letters[labels]})
    read("letters").check(models, labels)
    save_csv("truths/m0.csv", {"False": 1 - BINARY["m0"], "True": BINARY["m0"], "y": BINARY_Y == 1})
    read("truths").check({"m0": BINARY["m0"]}, BINARY_Y)


def test_a_compound_key_with_no_telling_names():
    key = {"store": np.arange(ROWS) // 10, "item": np.arange(ROWS) % 10}
    save_csv("train.csv", key | {"sales": REGRESSION_Y})
    for seed, (name, values) in enumerate(REGRESSION.items()):
        save_csv(f"oof/{name}.csv", key | {"pred": values}, shuffled(seed))
    read(labels="train.csv").check(REGRESSION, REGRESSION_Y)


def test_a_model_whose_probabilities_are_all_zero_or_one_is_still_a_model():
    models = MULTI | {"tree_best_params": np.eye(3)[MULTI["m0"].argmax(axis=1)]}
    for name, values in models.items():
        save_csv(f"oof/{name}.csv", {"id": IDS, "label": ANIMALS[MULTI_Y]} | by_class(values))
    read().check(models, MULTI_Y)
