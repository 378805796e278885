"""The estimators as scikit-learn regressors."""

import warnings
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, check_X_y, validate_data

from simstudy.estimators.catalog import method_function
from simstudy.estimators.design import check_size
from simstudy.estimators.dummies import Encoding, as_frame
from simstudy.estimators.estimate import LinearFit
from simstudy.estimators.summary import (
    FitSummary,
    explain,
    outlier_warnings,
    prediction_intervals,
    set_aside_reasons,
)
from simstudy.estimators.user_data import fit_user_data
from simstudy.records import Floats

_SHARED = "scale", "penalty", "lam", "gamma", "shrink", "fit_intercept"


class _SparseRegressor(RegressorMixin, BaseEstimator):
    _method: ClassVar[str]
    _passed_on: ClassVar[tuple[str, ...]]  # the parameters that the method takes as they are
    fit_intercept: bool
    force: Sequence[int | str] | None
    groups: Sequence[object] | None
    group_dummies: bool

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        validation: tuple[Any, ArrayLike] | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            The text and categorical columns of a frame become dummies. A sparse matrix is made dense.
        y : array or series
            It is paired with the rows of X by position.
        sample_weight : whole numbers
            How many times each row was observed.
        validation : pair of X and y
            The rows that `lam="validation"` is tuned on.
        """
        _warn_of_other_indices(X, y=y, sample_weight=sample_weight)
        X, y = self._learn_layout(X, y)
        options = {name: getattr(self, name) for name in self._passed_on}
        if self.force is not None or self.groups is not None or self.group_dummies:
            columns = self._encoding or Encoding(self._names(), {})
            options |= columns.options(self.force, self.group_dummies, self.groups)
        if validation is not None:
            options["validation"] = _dense(self._matrix(validation[0])), validation[1]
        self._keep(fit_user_data(partial(method_function(self._method), **options), X, y, sample_weight))
        self._warn()
        return self

    def _learn_layout(self, X: Any, y: Any) -> tuple[Floats, Floats]:
        """Note the names of the data and how its dummies are made, and return it as arrays."""
        name = getattr(y, "name", None)
        self._response = "y" if name is None else str(name)
        self._encoding: Encoding | None = None
        self._index: pd.Index | None = None
        if _is_floats(X, y):  # scikit-learn's checks take as long as a small fit, and the solver has its own
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return X, y
        validate_data(self, X, y, skip_check_array=True)
        frame = as_frame(X)
        if frame is not None:
            if name is not None and name in frame.columns and np.array_equal(frame[name], y):
                raise ValueError(f"X holds the response {name!r} too. Drop that column from X.")
            self._encoding = Encoding.learn(frame, fit_intercept=self.fit_intercept)
            self._index = frame.index
            X = self._encoding.matrix(frame)
        X, y = check_X_y(_dense(X), y, dtype=np.float64, order="C", ensure_all_finite=False, estimator=self)
        return X, np.asarray(y, dtype=np.float64)

    def _keep(self, estimate: LinearFit) -> None:
        assert estimate.stderr is not None
        self._estimate = estimate
        self.coef_ = estimate.coef
        self.stderr_ = estimate.stderr
        gaps = list(self._encoding.gaps().values()) if self._encoding else []
        if gaps:
            # Every column has an entry, so that no tool can take a dummy's for that of a later column.
            self.coef_ = np.insert(self.coef_, gaps, 0.0)
            self.stderr_ = np.insert(self.stderr_, gaps, 0.0)
        self.intercept_ = estimate.intercept
        self.weights_ = estimate.weights
        self.outliers_ = estimate.outliers
        self.converged_ = estimate.converged
        self.scale_ = estimate.extras["scale"]
        self.lam_ = estimate.extras["lam"]
        self.shrunken_ = estimate.extras["shrunken"]
        if "t" in estimate.extras:
            self.t_ = estimate.extras["t"]

    def predict(self, X: ArrayLike | pd.DataFrame) -> Floats:
        """The fitted value of each row of X, which has the columns of the fit."""
        check_is_fitted(self, "coef_")
        return self._matrix(X) @ self._estimate.coef + self.intercept_

    def predict_interval(self, X: ArrayLike | pd.DataFrame, alpha: float = 0.05) -> Floats:
        """For each row, the two ends of a 1 - alpha interval for a new response that is no outlier.

        It assumes normal errors with one scale.
        """
        check_is_fitted(self, "coef_")
        return prediction_intervals(self._estimate, _dense(self._matrix(X)), alpha)

    @property
    def feature_importances_(self) -> Floats:
        """For each column of X, its absolute coefficient or the largest of its dummies'."""
        check_is_fitted(self, "coef_")
        importances = np.zeros(self.n_features_in_)
        sources = self._encoding.sources() if self._encoding else np.arange(self.n_features_in_)
        np.maximum.at(importances, sources, np.abs(self._estimate.coef))
        return importances

    @property
    def coef_names_(self) -> list[str]:
        """The name of each entry of `coef_`. A dummy is named `column[level]`."""
        check_is_fitted(self, "coef_")
        gaps = self._encoding.gaps() if self._encoding else {}
        names = np.array(self._names(), object)
        places = list(gaps.values())
        return np.insert(names, places, list(gaps)).tolist()

    def summary(self, alpha: float = 0.05) -> FitSummary:
        """Estimates, standard errors and 1 - alpha intervals, with tests that allow for the search."""
        check_is_fitted(self, "coef_")
        return FitSummary(
            method=self._method,
            estimate=self._estimate,
            response=self._response,
            names=self._names(),
            fit_intercept=self.fit_intercept,
            rows=np.arange(self.weights_.size) if self._index is None else self._index,
            rows_are="rows, counted from 0" if self._index is None else "by index",
            alpha=alpha,
            baselines=self._encoding.baselines() if self._encoding else {},
            left_out=self._encoding.left_out() if self._encoding else {},
        )

    def _names(self) -> list[str]:
        return self._encoding.names() if self._encoding else [f"x{j}" for j in range(self.n_features_in_)]

    def _matrix(self, X: Any) -> Any:
        """New rows as an array, or as a sparse matrix if they are one."""
        if self._encoding is None or not self._encoding.factors:
            return validate_data(self, X, reset=False, dtype=np.float64, accept_sparse="csr")
        validate_data(self, X, reset=False, skip_check_array=True)
        frame = as_frame(X)
        return check_array(self._encoding.matrix(pd.DataFrame(X) if frame is None else frame), estimator=self)

    def _warn(self) -> None:
        unused = self._encoding.left_out() if self._encoding else {}
        if self._estimate.set_aside:
            unused |= set_aside_reasons(self._estimate, self._names())
        if unused:
            warnings.warn(f"Columns set aside: {explain(unused)}.", stacklevel=3)
        for warning in outlier_warnings(self._estimate, self._names()):
            warnings.warn(warning, stacklevel=3)
        if not self.converged_:
            warnings.warn(f"{type(self).__name__} did not converge.", ConvergenceWarning, stacklevel=3)


def _dense(X: Any) -> Any:
    if not issparse(X):
        return X
    check_size(*X.shape)
    return X.toarray()


def _warn_of_other_indices(X: Any, **columns: Any) -> None:
    """pandas pairs rows by their labels, so a user may expect that."""
    indexed = {"X": X, **columns}
    indices = {
        name: each.index for name, each in indexed.items() if isinstance(each, pd.DataFrame | pd.Series)
    }
    for (first, first_index), (second, second_index) in pairwise(indices.items()):
        if len(first_index) == len(second_index) and not first_index.equals(second_index):
            warnings.warn(
                f"{first} and {second} have different indices, and their rows are paired by position. "
                f"To pair them by label, pass {second}.loc[{first}.index].",
                stacklevel=3,
            )


def _is_floats(X: Any, y: Any) -> bool:
    arrays = type(X) is type(y) is np.ndarray and X.dtype == y.dtype == np.float64
    return arrays and (X.ndim, y.ndim) == (2, 1) and X.size > 1 and len(X) == len(y)


class MTELasso(_SparseRegressor):
    """Robust sparse regression by penalised maximum tangent likelihood.

    Maximises `sum_i ln_t(phi(r_i / s)) - n sum_j p(|b_j|)`, where r are the residuals, s is their scale, phi
    is the standard normal density, and ln_t is the logarithm above t and its Taylor expansion below.

    By default a high-breakdown search looks for a sparse model that is clear-cut, and that model is fitted
    without the penalty. If there is none, the result is the smallest model that reproduces a cross-validated
    average of penalised fits, in which rows have the weights of this objective.

    Parameters
    ----------
    t : "auto", "min_variance" or a number >= 0
        0 gives least squares, and a large t the minimum L2 distance fit.
    order : int >= 1
        The order of the Taylor expansion.
    start : "auto", "lad" or coefficients
        "auto" has a high breakdown point.
    refit : "auto" or bool
        Whether to fit the selected variables again without the penalty. "auto" does where `lam` is "auto".
    scale : "auto" or a number
        s, in the units of y.
    penalty : "adaptive_lasso", "lasso", "scad", "mcp", "ridge", "elastic_net" or "none"
    lam : "auto", "cv", "cv_1se", "bic", "ebic", "validation", "log_n" or a number
        The strength of the penalty. It has no units.
    l1_ratio : float
        The lasso's share of the elastic net.
    gamma : float
        The adaptive lasso's exponent, where `lam` is a number or a criterion.
    shrink : "auto" or False
        Whether the default may return a shrunken fit where no sparse model is clear-cut.
    force : names or positions of columns
        These are never penalised or dropped.
    groups : a label for each column
        Columns that share one, with all their dummies, are selected together.
    group_dummies : bool
        Whether the dummies of a text or categorical column are selected together.
    fit_intercept : bool
        The intercept is never penalised.

    Attributes
    ----------
    coef_, stderr_, coef_names_ : one entry per column, or per dummy. Both are 0 where not selected.
    intercept_, scale_, t_, lam_ : float
    weights_, outliers_ : a weight between 0 and 1, and a flag, for each row.
    converged_, shrunken_ : bool
    """

    _method = "mte"
    _passed_on = (*_SHARED, "t", "order", "start", "refit", "l1_ratio")

    def __init__(
        self,
        *,
        t: float | str = "auto",
        order: int = 2,
        start: ArrayLike | str = "auto",
        refit: bool | str = "auto",
        scale: float | str = "auto",
        penalty: str = "adaptive_lasso",
        lam: float | str = "auto",
        l1_ratio: float = 0.5,
        gamma: float = 1.0,
        shrink: bool | str = "auto",
        force: Sequence[int | str] | None = None,
        groups: Sequence[object] | None = None,
        group_dummies: bool = False,
        fit_intercept: bool = True,
    ) -> None:
        self.t = t
        self.order = order
        self.start = start
        self.refit = refit
        self.scale = scale
        self.penalty = penalty
        self.lam = lam
        self.l1_ratio = l1_ratio
        self.gamma = gamma
        self.shrink = shrink
        self.force = force
        self.groups = groups
        self.group_dummies = group_dummies
        self.fit_intercept = fit_intercept


class LADLasso(_SparseRegressor):
    """Sparse median regression: minimises `sum_i |r_i| / s + n sum_j lambda_j |b_j|` exactly.

    It resists outliers in y, but not bad leverage points. Its parameters and attributes are those of
    `MTELasso`, without `t`, `order`, `start`, `refit`, `l1_ratio` and the ridge penalties. It shrinks only
    with `shrink="auto"`.
    """

    _method = "lad_lasso"
    _passed_on = _SHARED

    def __init__(
        self,
        *,
        scale: float | str = "auto",
        penalty: str = "adaptive_lasso",
        lam: float | str = "auto",
        gamma: float = 1.0,
        shrink: bool | str = False,
        force: Sequence[int | str] | None = None,
        groups: Sequence[object] | None = None,
        group_dummies: bool = False,
        fit_intercept: bool = True,
    ) -> None:
        self.scale = scale
        self.penalty = penalty
        self.lam = lam
        self.gamma = gamma
        self.shrink = shrink
        self.force = force
        self.groups = groups
        self.group_dummies = group_dummies
        self.fit_intercept = fit_intercept
