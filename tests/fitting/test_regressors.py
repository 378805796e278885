"""The regressors as scikit-learn estimators: their inputs, parameters and predictions."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from simstudy import LADLasso, MTELasso
from simstudy.estimators import mte
from tests.fitting.regressors import both, diffuse


@pytest.mark.filterwarnings("ignore:Columns set aside")
@parametrize_with_checks([MTELasso(), LADLasso()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@both
def test_column_names_are_checked(regressor):
    check_dataframe_column_names_consistency(regressor.__name__, regressor())


@both
def test_frame_with_text(regressor, X, y):
    before = X.copy()
    model = regressor().fit(X, y)
    expected = {"dose": 2, "soil[loam]": 0, "soil[sand]": 3, "light": -1.5, "noise": 0}
    assert dict(zip(model.coef_names_, model.coef_, strict=True)) == pytest.approx(expected, abs=0.25)
    assert list(model.feature_names_in_) == list(X)
    assert np.flatnonzero(model.outliers_).tolist() == [3, 10, 29]
    pd.testing.assert_frame_equal(X, before)


@both
def test_dummies_are_those_of_pandas(regressor, X, y):
    dummies = pd.get_dummies(X, drop_first=True, dtype=float)
    matrix = dummies[["dose", "soil_loam", "soil_sand", "light", "noise"]].to_numpy()
    assert regressor().fit(X, y).coef_ == pytest.approx(regressor().fit(matrix, y).coef_)


def test_prediction_keeps_the_levels_of_the_fit(X, y):
    model = pickle.loads(pickle.dumps(MTELasso().fit(X, y)))
    sand = (X["soil"] == "sand").to_numpy()
    assert model.predict(X[sand].astype({"soil": "category"})) == pytest.approx(model.predict(X)[sand])
    with pytest.warns(UserWarning, match="never saw, such as 'peat'"):
        assert model.predict(X.assign(soil="peat")) == pytest.approx(model.predict(X.assign(soil="clay")))
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(X[X.columns[::-1]])


def test_baseline_is_the_first_category_unless_rare(X, y):
    ordered = X.astype({"soil": pd.CategoricalDtype(["peat", "sand", "loam", "clay"])})
    assert MTELasso().fit(ordered, y).summary().baselines == {"soil": "sand"}
    X.loc[0, "soil"] = "ash"
    assert MTELasso().fit(X, y).summary().baselines == {"soil": X["soil"].mode()[0]}


def test_without_an_intercept_every_level_has_a_dummy(X, y):
    model = MTELasso(fit_intercept=False, penalty="none").fit(X.drop(columns="noise"), y)
    assert model.coef_ == pytest.approx([2, 1, 1, 4, -1.5], abs=0.3)


def test_nullable_boolean_and_object_columns_are_numbers(X, y):
    plain = X.assign(soil=(X["soil"] == "sand") * 1.0)
    fancy = plain.astype({"dose": "Float64", "soil": "boolean", "light": object})
    assert MTELasso().fit(fancy, y).coef_ == pytest.approx(MTELasso().fit(plain, y).coef_)


@both
def test_unusable_columns_are_named(regressor, X, y):
    X = X.assign(name=[f"plant {i}" for i in X.index], site="north", one=1.0, again=X["dose"])
    with pytest.warns(UserWarning, match="Columns set aside") as caught:
        model = regressor().fit(X, y)
    for reason in ("name (names the rows)", "site (is constant", "one (is constant", "again (repeats dose)"):
        assert reason in str(caught[0].message)
        assert reason in " ".join(str(model.summary()).split())
    assert np.median(np.abs(model.predict(X) - y)) < 0.4


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1.0, np.nan] * 40, r"empty cells \(NaN\) in 40 of its rows, the first in column 'odd' at index 1"),
        (["a", None] * 40, "empty cells"),
        (["1.5", "2.5", "3.5", "2.S"] * 20, "numbers stored as text, and '2.S'"),
        (pd.date_range("2024-01-01", periods=80), "'odd' holds datetime"),
    ],
)
def test_bad_columns(X, y, column, message):
    with pytest.raises(ValueError, match=message):
        MTELasso().fit(X.assign(odd=column), y)


def test_pipeline_in_a_grid_search(X, y):
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), MTELasso())
    search = GridSearchCV(pipeline, {"mtelasso__lam": [1e3, 0.01]}, scoring="neg_median_absolute_error", cv=3)
    best = search.fit(X.drop(columns="soil"), y).best_estimator_[-1]
    assert (best.lam, best.coef_names_) == (0.01, ["dose", "light", "noise"])


def test_failure_to_converge_warns(X, y, monkeypatch):
    solve = mte.fit_mte
    monkeypatch.setattr(mte, "fit_mte", lambda *data, **kw: replace(solve(*data, **kw), converged=False))
    with pytest.warns(ConvergenceWarning):
        model = MTELasso().fit(X, y)
    assert "did not converge" in str(model.summary())


@both
@pytest.mark.parametrize("lam", ["auto", 0.2, "bic"])
def test_forced_columns_stay_in(regressor, X, y, lam):
    model = regressor(force=["noise", 1], penalty="lasso", lam=lam).fit(X, y)
    assert model.coef_[[1, 2, 4]].all()
    assert model.coef_[2] == pytest.approx(3, abs=0.4)


def test_forced_columns_are_not_shrunken():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 40))
    y = X.sum(axis=1) + rng.normal(0, 4, 100)
    model = MTELasso(force=[7]).fit(X, y)
    residuals = model.weights_ * (y - model.predict(X))
    assert model.shrunken_ and X[:, 7] @ residuals == pytest.approx(0, abs=1e-6)


@both
def test_dummies_are_selected_together(regressor, X, y):
    X = X.assign(row=np.resize(list("abcde"), 80))
    model = regressor(group_dummies=True).fit(X, y)
    chosen = [name for name, value in zip(model.coef_names_, model.coef_, strict=True) if value]
    assert chosen == ["dose", "soil[loam]", "soil[sand]", "light"]


@both
def test_a_weight_counts_its_row(regressor, X, y):
    counts = np.arange(80) % 4
    rows = X.index.repeat(counts)
    weighted, repeated = regressor().fit(X, y, sample_weight=counts), regressor().fit(X.loc[rows], y[rows])
    assert weighted.coef_ == pytest.approx(repeated.coef_)
    assert weighted.stderr_ == pytest.approx(repeated.stderr_)
    assert weighted.summary().outliers() == [3, 10, 29]
    with pytest.raises(ValueError, match=r"0\.5 is no count"):
        regressor().fit(X, y, sample_weight=counts / 2)


def test_weighted_least_squares_and_its_prediction_intervals():
    rng = np.random.default_rng(0)
    X, counts = rng.normal(5, 2, (300, 2)), rng.integers(1, 4, 300)
    y, model, new = X @ [1, 2] + rng.normal(size=300), MTELasso(t=0, penalty="none"), 4 * X[:5]
    theirs = sm.WLS(y, sm.add_constant(X), counts).fit()
    assert model.fit(X, y, sample_weight=counts).coef_ == pytest.approx(theirs.params[1:])
    theirs = sm.OLS(y, sm.add_constant(X)).fit().get_prediction(sm.add_constant(new))
    assert model.fit(X, y).predict_interval(new, 0.1) == pytest.approx(theirs.conf_int(True, 0.1), abs=0.15)


@pytest.mark.parametrize(
    ("regressor", "d", "size"), [(MTELasso, 5, 3), (LADLasso, 5, 3), (MTELasso, 100, 0.3)]
)
def test_prediction_intervals_cover_new_clean_rows(regressor, d, size):
    rng, inside = np.random.default_rng(0), []
    for _ in range(20):
        X = rng.normal(size=(280, d))
        y = size * X[:, : d // 2].sum(axis=1) + rng.normal(size=280)
        y[:8] += 30
        lower, upper = regressor().fit(X[:80], y[:80]).predict_interval(X[80:]).T
        inside.append((lower < y[80:]) & (y[80:] < upper))
    assert 0.92 < np.mean(inside) < 0.98


def test_select_from_model_never_names_the_wrong_column(X, y):
    X = X.assign(name=[f"plant {i}" for i in X.index])
    with pytest.warns(UserWarning, match="names the rows"):
        by_column = SelectFromModel(MTELasso(), importance_getter="feature_importances_").fit(X, y)
        by_dummy = SelectFromModel(MTELasso()).fit(X, y)
    assert by_column.get_feature_names_out().tolist() == ["dose", "soil", "light"]
    with pytest.raises(IndexError):
        by_dummy.get_feature_names_out()


def test_categories_of_polars_are_labels_even_if_digits(X, y):
    polars = pytest.importorskip("polars")
    frame = polars.from_pandas(X.replace({"soil": {"clay": "1", "sand": "2", "loam": "3"}}))
    frame = frame.with_columns(polars.col("soil").cast(polars.Categorical))
    assert MTELasso().fit(frame, y).predict(frame) == pytest.approx(MTELasso().fit(X, y).predict(X), abs=0.3)


def test_the_errors_of_a_shrunken_fit_count_the_sample_weights():
    X, y = diffuse(1)
    plain = MTELasso().fit(X, y)
    weighted = MTELasso().fit(X, y, sample_weight=25)
    repeated = MTELasso().fit(np.repeat(X, 25, axis=0), np.repeat(y, 25))
    assert weighted.shrunken_
    assert weighted.stderr_ == pytest.approx(repeated.stderr_)
    assert weighted.stderr_.sum() < 0.6 * plain.stderr_.sum()


@both
def test_columns_that_share_a_label_are_selected_together(regressor, X, y):
    model = regressor(groups=["a", "b", "c", "a"]).fit(X, y)
    assert model.coef_.all()
    with pytest.raises(ValueError, match="a label for each of the 4 columns"):
        regressor(groups=[1, 2]).fit(X, y)


@both
def test_different_indices_bring_a_warning(regressor, X, y):
    with pytest.warns(UserWarning, match=r"X and y have different indices.*y\.loc\[X\.index\]"):
        regressor().fit(X, y.sample(frac=1, random_state=0))
    with pytest.warns(UserWarning, match="y and sample_weight have different indices"):
        regressor().fit(X, y, sample_weight=pd.Series(1, X.index[::-1]))


@both
@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_a_sparse_matrix_gives_the_fit_of_the_dense_one(regressor, kind):
    X, y = diffuse(0)
    X[X < 0] = 0
    dense = regressor().fit(X, y)
    model = regressor().fit(kind(X), y)
    assert model.coef_ == pytest.approx(dense.coef_)
    assert model.predict(kind(X)) == pytest.approx(dense.predict(X))
    assert model.predict_interval(kind(X)) == pytest.approx(dense.predict_interval(X))


def test_a_sparse_matrix_too_large_to_be_made_dense_is_refused():
    with pytest.raises(ValueError, match="the limit is 1,000,000,000 cells"):
        MTELasso().fit(sparse.csr_array((10**6, 10**4)), np.zeros(10**6))


def test_the_response_is_refused_as_a_predictor():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["dose", "growth"])
    with pytest.raises(ValueError, match="holds the response 'growth'"):
        MTELasso().fit(frame, frame["growth"])


def test_a_binary_response_is_sent_to_a_logistic_model():
    X = np.random.default_rng(0).normal(size=(50, 2))
    with pytest.warns(UserWarning, match="logistic model"):
        MTELasso().fit(X, np.arange(50) % 5 < 2)
