"""A blend as a scikit-learn estimator, whose features are the models' predictions side by side."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from corestack_cli.api.fitting import ensemble
from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.scales import distributions_in, sums_to
from corestack_cli.methods.numerics.probabilities import two_columns

_DTYPES = (np.float64, np.float32)


class _BadValueError(InputError, ValueError):
    """scikit-learn and its users expect the second."""


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise _BadValueError(str(error)) from None


class _BlendEstimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        *,
        metric: str | None = None,
        recipe: str = "auto",
        max_models: int | None = None,
        trust: str | Sequence[str] = (),
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.metric = metric
        self.recipe = recipe
        self.max_models = max_models
        self.trust = trust
        self.random_state = random_state

    @_as_value_errors()
    def _fit(self, columns: Floats, width: int, labels: Array, task: str, **by_row: ArrayLike | None) -> None:
        """Each model has `width` of the columns."""
        if columns.shape[1] % width:
            raise _BadValueError(
                f"X has {columns.shape[1]} feature(s), and must have {width} for each model: its "
                "predictions, and nothing else. In a stacker, leave passthrough off."
            )
        numbered = [f"model_{at}" for at in range(columns.shape[1] // width)]
        self.models_ = list(getattr(self, "feature_names_in_", numbered) if width == 1 else numbered)
        seed = self.random_state
        options: dict[str, Any] = {
            **self.get_params(),
            **by_row,
            "seed": seed if isinstance(seed, int) else check_random_state(seed).randint(2**31),
        }
        del options["random_state"]
        self.blend_ = ensemble(self._by_model(columns), labels, task=task, **options)

    @_as_value_errors()
    def _predict(self, columns: ArrayLike, write: str | None = None) -> Array:
        check_is_fitted(self, "blend_")
        models = self._by_model(validate_data(self, columns, reset=False, dtype=_DTYPES))
        return self.blend_.predict(models, write=write, trust=self.trust)

    def _by_model(self, columns: Floats) -> dict[str, Floats]:
        return dict(zip(self.models_, np.hsplit(columns, len(self.models_)), strict=True))


class BlendClassifier(ClassifierMixin, _BlendEstimator):  # type: ignore[misc]
    """Each model has a column for each of `classes_`, or one column: its label, or of two classes its score.

    The parameters are the options of `ensemble`. The fitted `blend_` knows the classes by their numbers.
    """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """`X` must be out of fold, as a stacker's is."""
        columns, labels = validate_data(self, X, y, dtype=_DTYPES, ensure_min_samples=2)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if (count := len(self.classes_)) < 2:
            raise _BadValueError("y has only one class.")
        are_distributions = (
            sums_to(columns, 1) or distributions_in(columns) * count == columns.shape[1] > count
        )
        self._takes_labels = bool(not are_distributions and np.isin(columns, self._numbers).all())
        is_lone = not are_distributions and (count == 2 or self._takes_labels)
        task = "binary" if count == 2 else "multiclass"
        self._fit(columns, 1 if is_lone else count, codes, task, weights=sample_weight, groups=groups)
        return self

    @property
    def _numbers(self) -> Array:
        """What stands for each class in a column of labels."""
        return np.asarray(self.classes_ if self.classes_.dtype.kind in "iuf" else range(len(self.classes_)))

    def _by_model(self, columns: Floats) -> dict[str, Floats]:
        if self._takes_labels:
            places = np.searchsorted(self._numbers, columns).astype(np.float64)
            columns = np.where(np.isin(columns, self._numbers), places, np.nan)
        return super()._by_model(columns)

    def predict(self, X: ArrayLike) -> Array:
        """By the fitted thresholds, where `metric` has any."""
        codes = self._predict(X, "labels")
        return np.asarray(self.classes_[codes])

    def predict_proba(self, X: ArrayLike) -> Floats:
        probabilities = self._predict(X).astype(np.float64)
        if probabilities.ndim == 1:
            return two_columns(probabilities)
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))


class BlendRegressor(RegressorMixin, _BlendEstimator):  # type: ignore[misc]
    """Each model has one column. The parameters are the options of `ensemble`."""

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """`X` must be out of fold, as a stacker's is."""
        columns, labels = validate_data(self, X, y, dtype=_DTYPES, y_numeric=True, ensure_min_samples=2)
        self._fit(columns, 1, labels, "regression", weights=sample_weight, groups=groups)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        return self._predict(X)
