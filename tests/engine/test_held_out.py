"""Validation and test rows, tuning, models with no coefficients, and real data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from sklearn.metrics import median_absolute_error, root_mean_squared_error
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from simstudy import run_study
from simstudy.errors import InputError

DATA = {"n": 20, "beta": [1, 2, 0], "intercept": 3, "x": {"normal": {"mean": 5}}}
ALPHAS = [0.01, 1, 3, 10, 100]


def test_adding_test_rows_or_a_measure_refits_no_linear_method(project):
    project.run()
    project.calls()
    project.study(
        data={"n": 20, "beta": [1, 2, 0], "test": 50}, measures=["rmspe", "trimmed_rmspe", "mape", "pve"]
    )
    project.run()
    assert not project.calls()
    fit, (X, y) = project.fits().iloc[3], project.data(4).supply("test")
    assert fit["rmspe"] == pytest.approx(root_mean_squared_error(y, X @ fit["coef"]))
    assert fit["mape"] == pytest.approx(median_absolute_error(y, X @ fit["coef"]))
    assert fit["trimmed_rmspe"] ** 2 == pytest.approx(np.sort((y - X @ fit["coef"]) ** 2)[:45].mean())
    assert fit["pve"] == pytest.approx(1 - (fit["me"] + 1) / 6)


def test_the_number_of_test_rows_may_be_a_factor(project):
    project.study(grid={"m": [0, 5, 50]}, data=DATA | {"test": "$m"}, measures=["rmspe"])
    fits = project.run().replications().groupby("m")
    assert (fits["me"].sum().nunique(), fits["rmspe"].count().tolist()) == (1, [0, 10, 10])


def test_any_regressor_is_judged_by_its_own_predictions(project):
    models = {
        "PLS": PLSRegression(2),
        "Neighbours": KNeighborsRegressor(3),
        "Pipeline": make_pipeline(StandardScaler(), Ridge()),
    }
    methods = {name: {"use": model} for name, model in models.items()}
    for rows in (9, 30):  # the stored predictions are of other test rows
        project.study(data=DATA | {"test": rows})
        study = {
            "seed": 1,
            "replications": 1,
            "data": DATA | {"test": rows},
            "methods": methods,
            "measures": ["rmspe"],
        }
        fits = run_study(study, "out", jobs=1, checks=False).replications().set_index("method")
        context = project.data(1)
        X, y = context.supply("test")
        for name, model in models.items():
            expected = root_mean_squared_error(y, model.fit(*context.arguments()).predict(X))
            assert fits["rmspe"][name] == pytest.approx(expected)
    assert fits["me"].isna().tolist() == [False, True, True]


def test_tuning_keeps_the_candidate_with_the_least_loss(project):
    def tuned(by, **more):
        return {"use": "sklearn.linear_model:Ridge", "alpha": {"tune": ALPHAS, "by": by, **more}}

    methods = {"val": tuned("validation", loss="mape"), "oracle": tuned("oracle"), "loo": tuned({"cv": 20})}
    project.study(
        data=DATA | {"validation": 15, "error": {"normal": {"sd": 3}}}, methods=methods, replications=4
    )
    results = project.run()
    for fit in project.fits().itertuples():
        context = project.data(fit.replication)
        (X, y), (X_val, y_val) = context.arguments(), context.supply("validation")
        models = [Ridge(alpha).fit(X, y) for alpha in ALPHAS]
        losses = {
            "val": lambda m: median_absolute_error(y_val, m.predict(X_val)),  # noqa: B023
            "oracle": lambda m: context.training().second_moment.quadratic_form(m.coef_ - [1, 2, 0]),  # noqa: B023
            "loo": lambda m: RidgeCV([m.alpha]).fit(X, y).best_score_ * -1,  # noqa: B023
        }
        best = min(models, key=losses[fit.method])
        assert fit.extras == {"alpha": best.alpha}
        np.testing.assert_allclose(fit.coef, best.coef_)
    assert "not ranked: oracle" in results.table("markdown", bold=True)


def test_only_a_method_that_asks_gets_the_validation_rows_and_none_the_test_rows(project):
    project.code("""
        def asking(X, y, validation):
            return [len(y), len(validation[1]), validation[1][0]]

        def grabbing(X, y, **more):
            return [len(y), len(more), 0]

        def peeking(X, y, test):
            pass
    """)
    data = DATA | {"validation": 7, "test": 9}
    project.methods("asking", "grabbing", data=data, replications=1)
    project.run()
    assert np.stack(project.fits()["coef"]).tolist() == [
        [20, 7, project.data(1).supply("validation").y[0]],
        [20, 0, 0],
    ]
    project.methods("peeking", data=data)
    with pytest.raises(InputError, match="needs the parameter 'test'"):
        project.run()


@pytest.fixture
def houses(project):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"rm": rng.normal(size=41), "kind": rng.choice(["flat", "house"], 41)})
    frame["price"] = np.arange(41) + 0.5
    frame.to_csv("houses.csv", index=False)
    project.code("""
        def spy(X, y, validation=None):
            return Fit([1, 0], extras={"train": y, "validation": validation[1] if validation else []})

        def held_out(fit, test):
            return dict.fromkeys(map(str, test.y), 1)
    """)
    return frame


def splits(project, replications=3, **data):
    data = {"file": "houses.csv", "response": "price"} | data
    project.methods("spy", data=data, measures=["own.py:held_out"], replications=replications)
    for fit in project.run().replications().to_dict("records"):
        test = [
            float(name[9:-1]) for name, value in fit.items() if name.startswith("held_out[") and value == 1
        ]
        yield list(fit["extras"]["train"]), list(fit["extras"]["validation"]), test


def test_a_split_parts_the_rows_and_outliers_spoil_only_training_rows(project, houses):
    for train, validation, test in splits(project, validation=5, outliers={"count": 3, "shift": 1000}):
        assert (len(train), len(validation), sum(y > 1000 for y in train)) == (29, 5, 3)
        assert sorted([y % 1000 for y in train] + validation + test) == list(houses["price"])


def test_folds_hold_every_row_out_once_and_the_bootstrap_those_not_drawn(project, houses):
    assert sorted(y for *_, test in splits(project, 4, split={"folds": 4}) for y in test) == list(
        houses["price"]
    )
    for train, _, test in splits(project, split="bootstrap"):
        assert (len(train), set(test)) == (41, set(houses["price"]) - set(train))


def test_real_data_have_their_own_measures_and_follow_the_file(project, houses):
    data, methods = (
        {"file": "houses.csv", "response": "price"},
        {"LS": "sklearn.linear_model:LinearRegression"},
    )
    project.study(data=data, methods=methods, measures=["selected"], replications=3)
    results = project.run()
    names = ["rmspe", "trimmed_rmspe", "model_size", "selected[rm]", "selected[kind[house]]"]
    assert results.summary()["measure"].tolist() == names
    assert "describe the splits and not new data" in results.table("markdown")
    assert "houses.csv" in Path(project.cli("report", "out").out.split()[-1]).read_text()
    project.cli("replay", "out", "--replication", 1, "--save", "one.npz")
    saved = np.load("one.npz")
    model = LinearRegression().fit(saved["X"], saved["y"])
    expected = root_mean_squared_error(saved["y_test"], model.predict(saved["X_test"]))
    assert results.replications()["rmspe"][0] == pytest.approx(expected)
    with pytest.raises(InputError, match="these data have no true slopes"):
        results.table(measures="me_median")

    houses.to_csv("houses.csv", index=False, sep=";", decimal=",")
    assert "3 reused" in project.cli_run().err
    houses.assign(price=2 * houses["price"]).to_csv("houses.csv", index=False)
    assert "houses.csv changed" in " ".join(project.cli("table", "out").out.split())
    assert project.run().replications()["rmspe"][0] == pytest.approx(2 * expected)


def test_a_file_may_be_the_design_matrix(project, houses):
    project.study(data={"x": {"file": "houses.csv", "exclude": "price"}, "beta": [1, 2]}, estimands=["rm"])
    project.run()
    X, fits = np.column_stack([houses["rm"], houses["kind"] == "house"]), project.fits()
    np.testing.assert_allclose(fits["me"], np.square((np.stack(fits["coef"]) - [1, 2]) @ X.T).mean(axis=1))
    assert fits["estimate[rm]"].nunique() == 10


def test_no_candidate_is_chosen_if_every_loss_is_infinite(project):
    method = {"use": "sklearn.neighbors:KNeighborsClassifier", "n_neighbors": {"tune": [1, 2], "by": "cv"}}
    data = {"family": "binomial", "n": 100, "beta": [1], "test": 10}
    project.study(data=data, methods={"Near": method}, replications=1)
    [message] = project.run().replications()["message"]
    assert "every candidate's loss is infinite" in message
