"""Whole studies of binary and count responses, checked against scikit-learn."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model as linear
from sklearn import metrics
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from simstudy import run_study
from simstudy.errors import InputError
from simstudy.kinds.regression.fits import fit_values
from simstudy.plugins.returns import BadReturn
from simstudy.reporting.report.page import report_files
from simstudy.study.load import load_study

DESIGN = {"n": 60, "beta": [1, 0, -0.7], "intercept": 0.3, "test": 200}
BINARY = DESIGN | {"family": "binomial"}
COUNTS = DESIGN | {"family": "poisson"}
LOGISTIC = "sklearn.linear_model:LogisticRegression"


class Cautious(linear.LogisticRegression):
    def predict(self, X):
        return 1.0 * (self.predict_proba(X)[:, 1] > 0.8)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(data, methods, **more):
    study = {"replications": 2, "data": data, "methods": methods} | more
    return run_study(study, "out", jobs=1, checks=False)


def test_a_classifier_is_judged_by_its_own_predictions(contexts):
    models = {
        "logistic": linear.LogisticRegression(),
        "discriminant": LinearDiscriminantAnalysis(),
        "pipeline": make_pipeline(StandardScaler(), linear.LogisticRegression()),
        "neighbours": KNeighborsClassifier(30),
        "margin": LinearSVC(),
    }
    fits = run(BINARY, {name: {"use": model} for name, model in models.items()}).replications()
    [source] = contexts(BINARY)
    assert len(fits) == 10
    for fit in fits.itertuples():
        context = source(fit.replication)
        model = clone(models[fit.method]).fit(*context.arguments())
        X, y = context.supply("test")
        assert fit.misclassification == pytest.approx(metrics.zero_one_loss(y, model.predict(X)))
        assert fit.auc == pytest.approx(metrics.get_scorer("roc_auc")(model, X, y))
        if fit.method == "margin":
            assert np.isnan(fit.deviance)
        else:
            assert fit.deviance == pytest.approx(2 * metrics.log_loss(y, model.predict_proba(X)))
        assert np.isnan(fit.l2) == (fit.method not in ("logistic", "discriminant"))
        assert np.isnan(fit.csr) == (fit.method in ("pipeline", "neighbours"))


def test_a_classifier_with_a_threshold_of_its_own_keeps_it(contexts):
    context = contexts(BINARY)[0](1)
    model = Cautious().fit(*context.arguments())
    fit = context.restore(context.score(model))
    assert np.array_equal(fit.classes, model.predict(context.supply("test").X))


def test_the_deviance_of_counts(contexts):
    models = {"log-linear": linear.PoissonRegressor(), "neighbours": KNeighborsRegressor(30)}
    fits = run(COUNTS, {name: {"use": model} for name, model in models.items()}).replications()
    [source] = contexts(COUNTS)
    for fit in fits.itertuples():
        context = source(fit.replication)
        X, y = context.supply("test")
        means = clone(models[fit.method]).fit(*context.arguments()).predict(X)
        assert fit.deviance == pytest.approx(metrics.mean_poisson_deviance(y, means))
    assert fits.groupby("method")["l2"].count().to_dict() == {"log-linear": 2, "neighbours": 0}


@pytest.mark.parametrize(
    ("model", "data", "complaint"),
    [
        (linear.LinearRegression(), BINARY, "fits a linear model"),
        (linear.Lasso(alpha=99), BINARY, "fits a linear model"),
        (linear.Ridge(), COUNTS, "such as sklearn.linear_model:PoissonRegressor"),
        (make_pipeline(linear.LinearRegression()), BINARY, "a binomial response cannot have"),
        (KNeighborsClassifier(), COUNTS, "is a classifier"),
    ],
)
def test_a_model_of_another_family_is_refused(contexts, model, data, complaint):
    context = contexts(data)[0](1)
    X, y = context.arguments()
    with pytest.raises(BadReturn, match=complaint):
        fit_values(model.fit(X, y), X, (), lambda: context.supply("test"), data["family"])


def tuned(by, **more):
    return {"use": LOGISTIC, "C": {"tune": [0.001, 0.03, 0.3, 100], "by": by, **more}}


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        *[({"measures": [name]}, "assumes a linear model") for name in ("me_median", "relative_risk", "pve")],
        *[({"measures": [name]}, "Use deviance") for name in ("rmspe", "trimmed_rmspe", "mape", "mean_ape")],
        ({"measures": ["auc"], "data": COUNTS}, "of the family binomial"),
        ({"measures": ["deviance"], "data": DESIGN}, "of the family binomial or poisson"),
        ({"measures": ["auc"], "data": BINARY | {"test": 0}}, "no test rows"),
        ({"methods": {"A": "mte"}}, "mte fits a linear model"),
        (
            {
                "methods": {"A": "mm"},
                "grid": {"f": ["gaussian", "poisson"]},
                "data": DESIGN | {"family": "$f"},
            },
            "mm fits",
        ),
        ({"methods": {"A": tuned("cv", loss="rmspe")}}, "rmspe does not suit the binomial family"),
        ({"methods": {"A": tuned("oracle")}, "data": BINARY | {"test": 0}}, "loss on the test rows"),
    ],
)
def test_what_does_not_suit_the_family_is_refused_with_the_reason(changes, complaint):
    with pytest.raises(InputError, match=complaint):
        load_study({"replications": 1, "data": BINARY, "methods": {"A": "oracle"}} | changes)


def test_tuning_keeps_the_best_candidate_by_each_loss(contexts):
    data = BINARY | {"validation": 50}
    methods = {
        "neg_log_loss": tuned("validation"),
        "accuracy": tuned("validation", loss="misclassification"),
        "roc_auc": tuned("validation", loss="auc"),
        "test": tuned("oracle"),
        "one out": tuned({"cv": 60}),
    }
    [source] = contexts(data)
    for fit in run(data, methods, measures=["extras.C"]).replications().to_dict("records"):
        context = source(fit["replication"])
        X, y = context.arguments()
        scores = {}
        for C in methods["test"]["C"]["tune"]:
            model = linear.LogisticRegression(C=C).fit(X, y)
            if fit["method"] == "one out":
                out_of_fold = cross_val_predict(model, X, y, cv=LeaveOneOut(), method="predict_proba")
                scores[C] = -metrics.log_loss(y, out_of_fold)
            elif fit["method"] == "test":
                scores[C] = metrics.get_scorer("neg_log_loss")(model, *context.supply("test"))
            else:
                scores[C] = metrics.get_scorer(fit["method"])(model, *context.supply("validation"))
        assert fit["extras.C"] == max(scores, key=scores.get)


def test_leave_one_out_on_real_data_pools_the_predictions(draw):
    data = draw(BINARY | {"n": 30})
    pd.DataFrame(data.X, columns=list("abc")).assign(y=data.y).to_csv("rows.csv", index=False)
    real = {"file": "rows.csv", "response": "y", "family": "binomial", "split": {"folds": "n"}}
    found = run(real, {"A": LOGISTIC}, replications=30).summary().set_index("measure")["value"]
    model = linear.LogisticRegression()
    chances = cross_val_predict(model, data.X, data.y, cv=LeaveOneOut(), method="predict_proba")[:, 1]
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(data.y, chances))
    assert found["deviance"] == pytest.approx(2 * metrics.log_loss(data.y, chances))
    assert found["misclassification"] == pytest.approx(metrics.zero_one_loss(data.y, chances > 0.5))
    with pytest.raises(InputError, match="a binomial response is 0 or 1"):
        run(real | {"response": "a"}, {"A": LOGISTIC})


def test_the_family_may_be_a_factor():
    grid = {"family": ["gaussian", "binomial", "poisson"]}
    results = run(DESIGN | {"family": "$family"}, {"Oracle": "oracle"}, grid=grid)
    defined = results.summary().dropna(subset="value").groupby("measure")["family"].agg(list)
    assert defined["me_median"] == ["gaussian"]
    assert defined["deviance"] == ["binomial", "poisson"]
    assert defined["auc"] == ["binomial"]


def test_separation_is_counted_and_the_report_tells_the_model():
    data = BINARY | {"n": "$n", "beta": [4, 0, 4], "outliers": {"fraction": 0.05, "flip": True}}
    replications = {"min": 20, "max": 400, "mcse": {"misclassification": 0.004}}
    results = run(
        data, {"Oracle": "oracle"}, grid={"n": [20, 400]}, replications=replications, measures=["converged"]
    )
    summary = results.summary().set_index(["measure", "n"])
    assert summary["value"]["converged", 20] < 0.7
    assert summary["value"]["converged", 400] == 1
    assert summary["mcse"]["misclassification"].max() <= 0.004
    assert summary["used"]["misclassification", 20] > 20
    files = report_files(results.analysis)
    page = files["report.html"].decode()
    for text in ("log odds", "mislabelled rows", "the data are separated"):
        assert text in page
    assert "model error" not in page.lower()
    assert "figures/misclassification.png" in files


def has_glmnet():
    command = ["Rscript", "-e", "library(glmnet)"]
    return shutil.which("Rscript") and subprocess.run(command, capture_output=True).returncode == 0


def test_the_logistic_example():
    if not has_glmnet():
        pytest.skip("needs R with glmnet")
    study = Path(__file__).parents[2] / "examples/logistic/study.yaml"
    summary = run_study(study, "out", jobs=1, replications=10, checks=False).summary()
    assert not summary["failed"].any()
    values = summary.set_index(["measure", "method"])["value"]
    # The rule that knows the slopes errs with probability E[expit(-|x'beta|)], which no method beats.
    beta = np.array([3, 0, 0, 1.5, 0, 0, 2, 0, 0])
    variance = beta @ 0.75 ** np.abs(np.subtract.outer(range(9), range(9))) @ beta
    eta = np.random.default_rng(0).normal(0, np.sqrt(variance), 10**6)
    least = np.mean(1 / (1 + np.exp(np.abs(eta))))
    assert values["misclassification"].between(least - 0.003, least + 0.02).all()
    zeros = values["correct_zeros"]
    assert zeros["All variables"] == 0 < zeros["Lasso"] < zeros["Adaptive lasso"] <= zeros["Oracle"] == 6
