"""scikit-learn estimators for the focused average and the penalised fits."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd

from ficpy._arrays import Floats
from ficpy._extras import extra
from ficpy._text import listing
from ficpy.api.baselines import penalized
from ficpy.api.focused import fic
from ficpy.errors import DataError, OptionError
from ficpy.focus import pooled, prediction

with extra("sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data

__all__ = ["FocusedClassifier", "FocusedRegressor", "PenalizedClassifier", "PenalizedRegressor"]


class _Linear(BaseEstimator):
    """Turns arrays into a formula call, and keeps its result as `result_`."""

    protected: Any
    random_state: Any

    @abstractmethod
    def _call(self, formula: str, data: pd.DataFrame, family: str, rng: Any) -> Any: ...

    def _fit(self, X: Floats, y: Floats, family: str) -> Self:
        columns = _frame(X)
        formula = " + ".join(["y ~ (.)", *columns.columns[self._protected_columns()]])
        state = self.random_state
        rng = state.randint(2**31) if isinstance(state, np.random.RandomState) else state
        self.result_ = self._call(formula, columns.assign(y=y), family, rng)
        params = self.result_.params
        self.coef_, self.intercept_ = params[columns.columns].to_numpy(), params["Intercept"]
        return self

    def _predict(self, X: Any, scale: str) -> Floats:
        check_is_fitted(self)
        rows = _frame(validate_data(self, X, reset=False, dtype=float))
        return np.array(self.result_.predict(rows, scale=scale))

    def _protected_columns(self) -> list[int]:
        names = list(getattr(self, "feature_names_in_", ()))
        asked: list[Any] = (
            [self.protected] if isinstance(self.protected, str) else list(self.protected)
        )
        if unknown := [c for c in asked if c not in names and c not in range(self.n_features_in_)]:
            raise OptionError(f"protected has {listing(unknown)}, not a name or position in X.")
        return [names.index(column) if column in names else column for column in asked]


class _Regressor(RegressorMixin, _Linear):
    family: str

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to a numeric matrix `X` and a response `y`."""
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_samples=3)
        return self._fit(X, y.astype(float), self.family)

    def predict(self, X: Any) -> Floats:
        """The mean response at each row."""
        return self._predict(X, "response")


class _Classifier(ClassifierMixin, _Linear):
    def fit(self, X: Any, y: Any) -> Self:
        """Fit to a numeric matrix `X` and labels `y` of two classes."""
        X, y = validate_data(self, X, y, dtype=float, ensure_min_samples=3)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise DataError(
                f"Only binary classification is supported, but y has {len(self.classes_)} class"
                "(es). Wrap the estimator in OneVsRestClassifier for more than two."
            )
        return self._fit(X, codes.astype(float), "binomial")

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the second class."""
        return self._predict(X, "link")

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, one column each."""
        second = self._predict(X, "response")
        return np.column_stack([1 - second, second])

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class."""
        is_second = self.decision_function(X) > 0
        return np.asarray(self.classes_[is_second.astype(int)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class _Focused(_Linear):
    weights: Any

    def _call(self, formula: str, data: pd.DataFrame, family: str, rng: Any) -> Any:
        # The rows to predict at are not known yet, so weights that need a focus get the data's.
        question = pooled(prediction(data.iloc[:: 1 + len(data) // 200]))
        return fic(formula, data, question, family=family, rng=rng).average(self.weights)


class _Penalized(_Linear):
    penalty: str
    lambdas: Any
    folds: int
    tune: str

    def _call(self, formula: str, data: pd.DataFrame, family: str, rng: Any) -> Any:
        options = {"penalty": self.penalty, "lambdas": self.lambdas, "tune": self.tune}
        folds = min(self.folds, len(data))
        result = penalized(formula, data, family=family, folds=folds, rng=rng, **options)
        self.lambda_ = result.lambda_
        return result


class FocusedRegressor(_Regressor, _Focused):
    """Predicts each row by the focused average, as ``fic(...).average().predict`` does.

    Parameters
    ----------
    family : str
        As in `ficpy.fic`.
    weights : str
        As in `ficpy.FicResult.average`.
    protected : sequence of int or str
        Columns that are in every submodel, by position or by name.
    random_state : int, Generator or RandomState, optional

    Attributes
    ----------
    coef_, intercept_
        The averaged coefficients.
    result_ : Average
        Its columns are named x0, x1 and so on.
    """

    def __init__(
        self,
        *,
        family: str = "gaussian",
        weights: Any = "adaptive",
        protected: Any = (),
        random_state: Any = None,
    ) -> None:
        self.family, self.weights = family, weights
        self.protected, self.random_state = protected, random_state


class FocusedClassifier(_Classifier, _Focused):
    """`FocusedRegressor` for two classes, by logistic regression.

    Parameters
    ----------
    weights, protected, random_state
        As in `FocusedRegressor`.
    """

    def __init__(
        self, *, weights: Any = "adaptive", protected: Any = (), random_state: Any = None
    ) -> None:
        self.weights, self.protected, self.random_state = weights, protected, random_state


class PenalizedRegressor(_Regressor, _Penalized):
    """A penalised fit that tunes its own lambda, as `ficpy.penalized` does.

    Parameters
    ----------
    penalty, family, lambdas, folds, tune
        As in `ficpy.penalized`; `folds` is a count.
    protected : sequence of int or str
        Columns that are never penalised, by position or by name.
    random_state : int, Generator or RandomState, optional

    Attributes
    ----------
    coef_, intercept_, lambda_
        The chosen fit.
    result_ : PenalizedFit
        Its columns are named x0, x1 and so on.
    """

    def __init__(
        self,
        penalty: str = "lasso",
        *,
        family: str = "gaussian",
        lambdas: Any = None,
        folds: int = 10,
        tune: str = "cv",
        protected: Any = (),
        random_state: Any = None,
    ) -> None:
        self.penalty, self.family, self.lambdas = penalty, family, lambdas
        self.folds, self.tune, self.protected, self.random_state = (
            folds,
            tune,
            protected,
            random_state,
        )


class PenalizedClassifier(_Classifier, _Penalized):
    """`PenalizedRegressor` for two classes, by logistic regression.

    Parameters
    ----------
    penalty, lambdas, folds, tune, protected, random_state
        As in `PenalizedRegressor`.
    """

    def __init__(
        self,
        penalty: str = "lasso",
        *,
        lambdas: Any = None,
        folds: int = 10,
        tune: str = "cv",
        protected: Any = (),
        random_state: Any = None,
    ) -> None:
        self.penalty, self.lambdas = penalty, lambdas
        self.folds, self.tune, self.protected, self.random_state = (
            folds,
            tune,
            protected,
            random_state,
        )


def _frame(X: Floats) -> pd.DataFrame:
    return pd.DataFrame(X, columns=[f"x{j}" for j in range(X.shape[1])])
