"""Whole studies whose methods are statsmodels' classes, or return fitted models."""

import zipfile

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from simstudy import run_study
from simstudy.errors import InputError
from tests.r_support import needs_r

CODE = """
    import pandas as pd
    import statsmodels.formula.api as smf

    def draw(rng):
        data = pd.DataFrame({"trt": np.arange(24) % 2, "centre": np.arange(24) // 4})
        return data.assign(y=data.trt + rng.normal(size=24), cured=rng.binomial(1, 0.5 + 0.4 * data.trt))

    def sandwiches(data):
        fit = smf.ols("y ~ trt", data).fit()
        return {name: fit.get_robustcov_results(name) for name in ("HC0", "HC3")}
"""
TRIAL = {"use": "own.py:draw", "truth": {"trt": 1}}
OLS = {"use": "statsmodels.formula.api:ols", "formula": "y ~ trt"}
METHODS = {
    "Robust": OLS | {"fit": {"cov_type": "HC3"}},
    "Coded": OLS | {"formula": "y ~ I(trt == 1)", "terms": {"trt": "I(trt == 1)[T.True]"}},
    "Sandwiches": {"use": "own.py:sandwiches", "gives": ["HC0", "HC3"]},
}


def test_a_study_with_no_code_is_sharded_reused_replayed_and_archived(project):
    project.code(CODE)
    project.study(data=TRIAL, methods=METHODS)
    for shard in ("1/2", "2/2"):
        assert project.cli_run("--shard", shard).status == 0
    assert "40 reused" in project.cli_run().err
    assert project.equals_fresh()
    fits = project.fits().set_index("method")
    np.testing.assert_allclose(fits["stderr[trt]"]["Robust"], fits["stderr[trt]"]["HC3"])
    np.testing.assert_allclose(fits["estimate[trt]"]["Coded"], fits["estimate[trt]"]["HC0"])

    assert "It agrees" in project.cli("replay", "out", "--method", "Robust", "--replication", 3).out
    for words in (["verify", "out", "--jobs", 1], ["report", "out"], ["archive", "out", "out.zip"]):
        assert project.cli(*words).status == 0
    report = (project.folder / "out/report.html").read_text("utf-8")
    assert "y ~ trt" in report
    assert "fit_intercept" not in report
    with zipfile.ZipFile("out.zip") as archive:
        [name] = [name for name in archive.namelist() if name.endswith("requirements.txt")]
        assert b"statsmodels==" in archive.read(name)

    project.study(data=TRIAL, methods=METHODS | {"Robust": OLS | {"fit": {"cov_type": "HC0"}}})
    assert "30 reused, 10 to compute" in project.cli_run().err


def test_separation_and_singular_fits_are_counted(project):
    project.code(CODE)
    logistic = {"use": "statsmodels.formula.api:glm", "formula": "cured ~ trt", "family": "binomial"}
    mixed = {"use": "statsmodels.formula.api:mixedlm", "formula": "y ~ trt", "groups": "centre"}
    project.study(data=TRIAL, methods={"Logistic": logistic, "Mixed": mixed})
    table = " ".join(project.run().table("text").split())
    is_infinite = project.fits().query("method == 'Logistic'")["estimate[trt]"] > 10
    assert 0 < is_infinite.sum() < 10
    assert f"Logistic: {is_infinite.sum()} of 10 fits did not converge" in table
    assert "fits gave a warning" in table.partition("Mixed:")[2]


def test_a_class_is_tuned_on_a_regression_design(project):
    norm = {"tune": ["HuberT", "TukeyBiweight"], "by": {"cv": 3}}
    project.study(methods={"Robust": {"use": "statsmodels.api:RLM", "M": norm}}, replications=4)
    project.run()
    for fit in project.fits().itertuples():
        X, y = project.data(fit.replication).arguments()
        own = sm.RLM(y, sm.add_constant(X), getattr(sm.robust.norms, fit.extras["M"])()).fit()
        np.testing.assert_allclose([fit.intercept, *fit.coef], own.params)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"use": "statsmodels.api:OLS"}, "needs a formula"),
        (OLS | {"fit": {"tune": [{}, {"covtype": "HC3"}], "by": "oracle"}}, "Did you mean 'cov_type'"),
        (OLS | {"gives": ["A", "B"]}, "gives one result"),
        (OLS | {"terms": {"arm": "trt"}}, "no estimand 'arm'"),
    ],
)
def test_a_mistake_is_refused_with_its_line(project, entry, message):
    project.code(CODE)
    project.study(data=TRIAL, methods={"A": entry})
    with pytest.raises(InputError, match=rf"line \d+.*{message}"):
        project.run()


@needs_r
def test_statsmodels_and_r_agree_on_a_binomial_design_and_refuse_other_links(project):
    project.write("own.R", "fit <- function(X, y, link) glm(y ~ X, family = binomial(link))")
    methods = {link: {"use": "own.R:fit", "link": link} for link in ("logit", "probit")}
    methods |= {name: f"statsmodels.api:{name}" for name in ("Logit", "OLS")}
    project.study(data={"family": "binomial", "n": 100, "beta": [1, 0]}, methods=methods, replications=3)
    project.run()
    fits = project.fits().set_index("method")
    for field in ("coef", "stderr"):
        np.testing.assert_allclose(np.stack(fits[field]["logit"]), np.stack(fits[field]["Logit"]), rtol=1e-3)
    assert fits["message"]["probit"].str.contains("the probit link").all()
    assert fits["message"]["OLS"].str.contains("the identity link").all()


@pytest.mark.parametrize(
    ("names", "formula"),
    [
        (["dose", "age", "wind speed"], 'y ~ Q("wind speed") + dose'),
        (["dose", "y", "wind"], "y ~ x3 + dose"),
        (["x1", "x3", "x4"], "y ~ x1 + x4"),
        (["x3", "x1", "x2"], "y ~ x3 + x2"),
    ],
)
def test_a_formula_names_the_columns_of_a_file(tmp_path, names, formula):
    X = np.random.default_rng(0).normal(size=(30, 3))
    pd.DataFrame(X, columns=names).assign(growth=X @ [2, 0, 5]).to_csv(tmp_path / "data.csv", index=False)
    study = {
        "replications": 2,
        "data": {"file": str(tmp_path / "data.csv"), "response": "growth"},
        "methods": {"OLS": {"use": "statsmodels.formula.api:ols", "formula": formula}},
    }
    fits = run_study(study, tmp_path / "out", jobs=1).replications()
    assert fits["rmspe"].tolist() == pytest.approx([0, 0], abs=1e-9)
    assert fits["model_size"].tolist() == [2, 2]


def test_a_cluster_reads_fitted_models_as_this_machine_does(project):
    pytest.importorskip("distributed")
    project.code(CODE)
    project.study(data=TRIAL, methods=METHODS)
    project.run("local")
    run, address = project.start_on_a_cluster()
    project.start_dask("worker", address, "--nthreads", 1, "--no-nanny")
    _, err = run.communicate(timeout=300)
    assert run.returncode == 0, err
    assert project.outputs() == project.outputs("local")
    assert project.fits()["stderr[trt]"].count() == 40


def test_fitted_models_run_until_a_precision_is_reached(project):
    project.code(CODE)
    replications = {"min": 10, "max": 200, "mcse": {"bias": 0.07}}
    project.study(data=TRIAL, methods=METHODS, replications=replications)
    errors = project.run().summary().query("measure == 'bias[trt]'")["mcse"]
    estimates = project.fits().groupby("method")["estimate[trt]"]
    [count] = set(estimates.count())
    assert 10 < count < 200
    assert errors.tolist() == pytest.approx(estimates.sem().tolist())
    assert errors.max() <= 0.07

    project.study(data=TRIAL, methods=METHODS, replications=count)
    project.run("fixed")
    assert project.outputs()[0] == project.outputs("fixed")[0]


def test_a_model_with_an_offset_or_a_transformed_part_is_not_read_as_the_slopes(project):
    project.code("""
        import statsmodels.formula.api as smf

        def fit(X, y, formula, offset=0, unit=1):
            data = {"x1": X[:, 0] / unit, "x2": X[:, 1], "y": y}
            return smf.glm(formula, data, offset=offset * X[:, 0]).fit()
    """)
    keys = {
        "plain": {"formula": "y ~ x1 + x2"},
        "offset": {"formula": "y ~ x1 + x2", "offset": 2},
        "response": {"formula": "np.exp(y) ~ x1 + x2"},
        "scaled": {"formula": "y ~ x1 + x2", "unit": 2},
        "terms": {"formula": "y ~ np.abs(x1) + np.abs(x2)"},
    }
    methods = {label: {"use": "own.py:fit", **own} for label, own in keys.items()}
    project.study(data={"n": 20, "beta": [1, 2]}, methods=methods, replications=1)
    plain, offset, response, scaled, terms = project.run().replications()["message"]
    assert not plain
    assert "with an offset" in offset
    assert "as after scaling" in scaled
    assert "a model of np.exp(y)" in response
    assert "'np.abs(x1)' is no column" in terms
