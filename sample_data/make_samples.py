"""Train a dozen models on three of scikit-learn's data sets, and save their predictions beside this file.

Each row of `oof/` comes from the fold model that never saw it; `test/` is the mean of the five fold models.
"""

import csv
import pickle
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import datasets, ensemble, linear_model, neighbors, neural_network, svm, tree
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, SplineTransformer, StandardScaler

FOLDER = Path(__file__).parent
FOLDS = 5


@dataclass(frozen=True)
class Split:
    train: NDArray[Any]
    test: NDArray[Any]
    folds: NDArray[Any]
    """Of the training rows."""

    @classmethod
    def of(cls, task: str, labels: NDArray[Any], test_share: float) -> Self:
        strata, splitter = (None, KFold) if task == "regression" else (labels, StratifiedKFold)
        halves = train_test_split(range(len(labels)), test_size=test_share, random_state=0, stratify=strata)
        train, test = map(np.sort, halves)
        folds = np.empty(len(train), int)
        for fold, (_, rows) in enumerate(
            splitter(FOLDS, shuffle=True, random_state=0).split(train, labels[train])
        ):
            folds[rows] = fold
        return cls(train, test, folds)


@dataclass(frozen=True)
class Trained:
    oof: NDArray[Any]
    test: NDArray[Any]
    kilobytes: float


def classifiers() -> dict[str, BaseEstimator]:
    return {
        "boosting": ensemble.HistGradientBoostingClassifier(max_iter=40, max_depth=4, random_state=0),
        "extra_trees": ensemble.ExtraTreesClassifier(random_state=0),
        "forest": ensemble.RandomForestClassifier(random_state=0),
        "forest_seed1": ensemble.RandomForestClassifier(random_state=1),
        "knn_5": make_pipeline(MinMaxScaler(), neighbors.KNeighborsClassifier(5)),
        "knn_25": make_pipeline(MinMaxScaler(), neighbors.KNeighborsClassifier(25, weights="distance")),
        "lda": LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1),
        "logistic": make_pipeline(StandardScaler(), linear_model.LogisticRegression(max_iter=500)),
        "mlp": make_pipeline(StandardScaler(), neural_network.MLPClassifier((48,), random_state=0)),
        "naive_bayes": GaussianNB(var_smoothing=1e-2),
        "svm": make_pipeline(MinMaxScaler(), CalibratedClassifierCV(svm.SVC(), cv=3, ensemble=False)),
        "tree": tree.DecisionTreeClassifier(min_samples_leaf=8, random_state=0),
    }


def regressors() -> dict[str, BaseEstimator]:
    def standardised(model: BaseEstimator) -> BaseEstimator:
        scaled = make_pipeline(StandardScaler(), model)
        return TransformedTargetRegressor(scaled, transformer=StandardScaler())

    return {
        "boosting": ensemble.GradientBoostingRegressor(max_depth=2, learning_rate=0.05, random_state=0),
        "extra_trees": ensemble.ExtraTreesRegressor(min_samples_leaf=3, random_state=0),
        "forest": ensemble.RandomForestRegressor(min_samples_leaf=3, random_state=0),
        "forest_seed1": ensemble.RandomForestRegressor(min_samples_leaf=3, random_state=1),
        "knn_5": standardised(neighbors.KNeighborsRegressor(5)),
        "knn_25": standardised(neighbors.KNeighborsRegressor(25, weights="distance")),
        "lasso": standardised(linear_model.Lasso(0.03)),
        "mlp": standardised(neural_network.MLPRegressor(hidden_layer_sizes=(24,), alpha=3, random_state=0)),
        "ridge": standardised(linear_model.Ridge(10)),
        "splines": make_pipeline(SplineTransformer(4), linear_model.Ridge(1)),
        "svm": standardised(svm.SVR(C=0.5)),
        "tree": tree.DecisionTreeRegressor(min_samples_leaf=15, random_state=0),
    }


def predict(model: Any, features: NDArray[Any]) -> NDArray[Any]:
    """One column for regression and for the positive class, else one for each class."""
    if not is_classifier(model):
        return model.predict(features)[:, None]
    probabilities = model.predict_proba(features)
    return probabilities[:, 1:] if probabilities.shape[1] == 2 else probabilities


def train_models(
    task: str, features: NDArray[Any], labels: NDArray[Any], split: Split
) -> Iterator[tuple[str, Trained]]:
    seen = [split.train[split.folds != fold] for fold in range(FOLDS)]
    for name, model in (regressors() if task == "regression" else classifiers()).items():
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted = [clone(model).fit(features[rows], labels[rows]) for rows in seen]
        by_fold = np.stack([predict(each, features) for each in fitted])
        kilobytes = round(len(pickle.dumps(fitted[0])) / 1000, 1)
        yield name, Trained(by_fold[split.folds, split.train], by_fold[:, split.test].mean(axis=0), kilobytes)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def write_predictions(path: Path, ids: NDArray[Any], predictions: NDArray[Any]) -> None:
    width = predictions.shape[1]
    columns = ["pred"] if width == 1 else [f"pred_{label}" for label in range(width)]
    cells = [[np.format_float_positional(value, 5, trim="-") for value in row] for row in predictions]
    write_csv(path, ["id", *columns], ([id_, *row] for id_, row in zip(ids, cells, strict=True)))


def make_sample(task: str, features: NDArray[Any], labels: NDArray[Any]) -> None:
    folder, split = FOLDER / task, Split.of(task, labels, test_share=0.25)
    train, test = split.train, split.test
    write_csv(
        folder / "train.csv", ["id", "label", "fold"], zip(train, labels[train], split.folds, strict=True)
    )
    write_csv(folder / "test_labels.csv", ["id", "label"], zip(test, labels[test], strict=True))
    kilobytes = {}
    for name, trained in train_models(task, features, labels, split):
        write_predictions(folder / "oof" / f"{name}.csv", train, trained.oof)
        write_predictions(folder / "test" / f"{name}.csv", test, trained.test)
        kilobytes[name] = trained.kilobytes
    write_csv(folder / "costs.csv", ["model", "cost"], kilobytes.items())


def main() -> None:
    cancer = datasets.load_breast_cancer()
    make_sample("binary", cancer.data, cancer.target_names[cancer.target])
    make_sample("multiclass", *datasets.load_digits(return_X_y=True))
    make_sample("regression", *datasets.load_diabetes(return_X_y=True))


if __name__ == "__main__":
    main()
