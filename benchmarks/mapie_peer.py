"""MAPIE on one model's predictions. It runs in the peers' environment: mapie_peer.py IN.npz OUT.npz LEVEL."""

import sys
from typing import Any, Self

import numpy as np
from mapie.classification import SplitConformalClassifier
from mapie.regression import SplitConformalRegressor
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin


class GivenValues(RegressorMixin, BaseEstimator):
    """Its features are the model's predictions."""

    def fit(self, features: Any, _labels: Any) -> Self:
        self.n_features_in_, self.classes_ = features.shape[1], np.arange(features.shape[1])
        return self

    def predict(self, features: Any) -> Any:
        return features[:, 0]


class GivenProbabilities(ClassifierMixin, BaseEstimator):
    fit = GivenValues.fit

    def predict(self, features: Any) -> Any:
        return features.argmax(axis=1)

    def predict_proba(self, features: Any) -> Any:
        return features / features.sum(axis=1, keepdims=True)


def main(source: str, output: str, level: str) -> None:
    oof, labels, test = (np.load(source)[key] for key in ("oof", "y", "test"))
    if oof.shape[1] == 1:
        mapie = SplitConformalRegressor(GivenValues().fit(oof, labels), float(level))
        found = mapie.conformalize(oof, labels).predict_interval(test)[1]
    else:
        mapie = SplitConformalClassifier(GivenProbabilities().fit(oof, labels), float(level), "lac")
        found = mapie.conformalize(oof, labels).predict_set(test)[1]
    np.savez(output, found=found[..., 0])


if __name__ == "__main__":
    main(*sys.argv[1:])
