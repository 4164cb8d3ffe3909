"""The scikit-learn estimators."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_diabetes, make_classification
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

import corestack_cli as cs
from tests.support import simulate

WIDTH = "its X has a number of columns that is no multiple of its classes"
SIZE = "its X is near 100, which is neither a probability nor the size of its labels"
UNRELATED = "its X has columns that oppose or ignore the labels, as flipped or shuffled predictions do"
CROSS_FITTED = "a repeated row falls in several folds, and a weighted one in one"
CANNOT_APPLY = {
    cs.BlendClassifier: {
        "check_estimators_overwrite_params": WIDTH,
        "check_estimators_fit_returns_self": WIDTH,
        "check_readonly_memmap_input": WIDTH,
        "check_n_features_in_after_fitting": WIDTH,
        "check_positive_only_tag_during_fit": WIDTH,
        "check_dtype_object": WIDTH,
        "check_classifiers_classes": UNRELATED,
        "check_classifiers_train": UNRELATED,
        "check_fit_idempotent": SIZE,
        "check_fit_check_is_fitted": SIZE,
        "check_n_features_in": SIZE,
        "check_sample_weight_equivalence_on_dense_data": CROSS_FITTED,
    },
    cs.BlendRegressor: {
        "check_positive_only_tag_during_fit": UNRELATED,
        "check_regressors_train": UNRELATED,
        "check_fit_idempotent": SIZE,
        "check_fit_check_is_fitted": SIZE,
        "check_n_features_in": SIZE,
        "check_sample_weight_equivalence_on_dense_data": CROSS_FITTED,
    },
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", CANNOT_APPLY)
def test_scikit_learns_checks_pass_but_for_those_whose_features_are_no_predictions(kind):
    results = check_estimator(kind(), on_fail=None)
    failed = {own["check_name"]: own["exception"] for own in results if own["status"] == "failed"}
    assert {name: error for name, error in failed.items() if name not in CANNOT_APPLY[kind]} == {}
    assert len(results) > 3 * len(failed)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_in_a_stacker_it_is_the_blend_of_the_out_of_fold_predictions(n_classes):
    x, y = make_classification(400, 8, n_informative=5, n_classes=n_classes, random_state=0)
    y = np.array(["9", "10", "b"])[y]
    models = {"svm": LinearSVC(), "bayes": GaussianNB(), "logistic": LogisticRegression()}
    stack = StackingClassifier(list(models.items()), cs.BlendClassifier()).fit(x[:300], y[:300])
    oof, new = {}, {}
    for name, model in models.items():
        method = "decision_function" if name == "svm" else "predict_proba"
        oof[name] = cross_val_predict(model, x[:300], y[:300], method=method)
        new[name] = getattr(clone(model).fit(x[:300], y[:300]), method)(x[300:])
    expected = cs.ensemble(oof, np.unique(y[:300], return_inverse=True)[1]).predict(new)
    found = stack.predict_proba(x[300:])
    assert (found[:, 1] if n_classes == 2 else found) == pytest.approx(expected, abs=1e-3)
    assert np.array_equal(stack.predict(x[300:]), stack.classes_[found.argmax(axis=1)])


def test_a_stacker_of_regressors_beats_its_weaker_model():
    x, y = load_diabetes(return_X_y=True)
    models = [("ridge", Ridge(0.1)), ("near", KNeighborsRegressor(3))]
    stack = StackingRegressor(models, cs.BlendRegressor()).fit(x[:300], y[:300])
    assert stack.score(x[300:], y[300:]) > stack.named_estimators_["near"].score(x[300:], y[300:]) + 0.05


@pytest.mark.parametrize("form", ["scores", "pairs", "classes", "labels"])
def test_in_a_pipeline_the_columns_are_parted_into_models(form):
    models, labels = simulate("binary" if form in ("scores", "pairs") else "multiclass", models=3)
    if form == "pairs":
        models = {name: np.column_stack([1 - own, own]) for name, own in models.items()}
    elif form == "labels":
        models = {name: 10 * own.argmax(axis=1) for name, own in models.items()}
        labels = 10 * labels
    columns = np.column_stack(list(models.values()))
    pipeline = make_pipeline(FunctionTransformer(), cs.BlendClassifier(max_models=2)).fit(columns, labels)
    expected = cs.ensemble(models, labels, max_models=2).predict(models, write="labels")
    assert np.array_equal(pipeline.predict(columns), expected)
    assert pipeline[-1].n_features_in_ == columns.shape[1]


def test_a_frames_columns_name_the_models_and_a_second_fit_gives_the_same():
    models, labels = simulate("regression")
    frame, estimator = pd.DataFrame(models), cs.BlendRegressor(max_models=1)
    first = estimator.fit(frame, labels).predict(frame)
    assert estimator.blend_.retained == ["m0"]
    assert np.array_equal(estimator.fit(frame, labels).predict(frame), first)


def test_scikit_learn_is_not_needed_for_the_rest():
    script = (
        "import sys; sys.modules['sklearn'] = None; from corestack_cli import *; print(ensemble.__name__)"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "ensemble\n"
    )
