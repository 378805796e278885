"""Every kind of study goes through shards, `verify`, `replay`, `compact`, an archive and new line endings."""

import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from simstudy import load_results

NEEDS_R = pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")

PYTHON = """
    import pandas as pd

    def trial(rng, effect):
        return pd.DataFrame({"y": effect + rng.normal(size=12)})

    def centres(data):
        stderr = data.y.sem()
        return {"Mean": Estimate(data.y.mean(), stderr, df=11), "Median": Estimate(data.y.median(), stderr)}
"""
R = """
    source("r/helper.R")
    trial <- function(effect) data.frame(trt = rep(0:1, 6), y = effect * rep(0:1, 6) + noise(12))
    regression <- function(data) lm(y ~ trt, data)
    distance <- function(fit, truth) abs(fit$trt$value - truth$trt)
"""
SPREAD = {"name": "spread", "of": "estimate", "statistic": "summaries/spread.py:spread"}
STUDIES = {
    "gives": {
        "data": {"use": "own.py:trial", "effect": 1, "truth": {"centre": 1}},
        "methods": {"Both": {"use": "own.py:centres", "gives": ["Mean", "Median"]}},
        "measures": [SPREAD],
        "discard": "stderr > 0.3",
    },
    "r": {
        "data": {"use": "r/trial.R:trial", "effect": 1, "truth": {"trt": 1}},
        "methods": {"OLS": "r/trial.R:regression"},
        "measures": [
            {"use": "r/trial.R:distance"},
            SPREAD | {"statistic": "summaries/spread.R:spread"},
        ],
    },
    "folds": {
        "data": {"file": "data/rows.csv", "response": "y", "split": {"folds": 3}},
        "measures": ["rmspe", "mape"],
    },
    "binary": {
        "data": {"n": 80, "beta": [1, 0], "family": "binomial", "test": 30},
        "methods": {"Logistic": "sklearn.linear_model:LogisticRegression"},
        "measures": ["auc", "misclassification"],
    },
}


@pytest.fixture
def files(project):
    project.checks = True
    project.code(PYTHON)
    project.write("r/trial.R", R)
    project.write("r/helper.R", "noise <- function(n) {\n  rnorm(n)\n}\n")
    project.write("summaries/spread.py", "from width import K\ndef spread(x):\n    return K * x.std()\n")
    project.write("summaries/width.py", "K = 2\n")
    project.write("summaries/spread.R", "source('summaries/width.R')\nspread <- function(x) K * sd(x)\n")
    project.write("summaries/width.R", "K <- 2\n")
    rows = pd.DataFrame(np.random.default_rng(1).normal(size=(30, 3)), columns=["y", "a", "b"])
    project.write("data/rows.csv", rows.to_csv(index=False, lineterminator="\n"))
    return project


def succeeds(project, *words):
    done = project.cli(*words)
    assert done.status == 0, done.out + done.err
    return done


def swap_line_endings(folder):
    for path in filter(Path.is_file, Path(folder).rglob("*")):
        content = path.read_bytes()
        if b"\0" not in content:
            old, new = (b"\r\n", b"\n") if b"\r\n" in content else (b"\n", b"\r\n")
            path.write_bytes(content.replace(old, new))


def assert_archive_stands_alone(project, table, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    succeeds(project, "archive", "out", elsewhere / "s.zip")
    assert "No number changed" in succeeds(project, "diff", elsewhere / "s.zip", "out").out
    shutil.unpack_archive(elsewhere / "s.zip", elsewhere / "unpacked")
    swap_line_endings(elsewhere / "unpacked")
    os.chdir(elsewhere / "unpacked")
    assert succeeds(project, "table", "results/study").out == table
    done = succeeds(project, "run", "study.yaml", "--jobs", 1)
    assert (done.out, " reused, 0 to " in done.err) == (table, True)


@pytest.mark.parametrize("name", ["gives", pytest.param("r", marks=NEEDS_R), "folds", "binary"])
def test_a_study_keeps_its_numbers(files, name, tmp_path_factory):
    files.study(replications=12, **STUDIES[name])
    for shard in (1, 2):
        assert files.cli_run("--shard", f"{shard}/2", out=f"shard{shard}").status == 0
        shutil.copytree(f"shard{shard}", "out", dirs_exist_ok=True)
    merged = files.cli_run()
    assert " reused, 0 to compute" in merged.err
    assert files.equals_fresh()
    assert "exactly" in succeeds(files, "verify", "out", "--jobs", 1, "--sample", 2).out
    method = files.fits()["method"].iloc[-1]
    assert "It agrees" in succeeds(files, "replay", "out", "--method", method, "--replication", 5).out
    succeeds(files, "compact", "out", "--yes")
    assert_archive_stands_alone(files, merged.out, tmp_path_factory)


def test_so_do_estimates_from_elsewhere(files, tmp_path_factory):
    estimates = {"file": "data/rows.csv", "estimate": "y", "truth": 0}
    files.write("study.yaml", str({"estimates": estimates, "measures": [SPREAD]}))
    table = files.cli_run().out
    succeeds(files, "compact", "out", "--yes")
    assert_archive_stands_alone(files, table, tmp_path_factory)


@pytest.mark.parametrize(
    ("name", "helper"),
    [("gives", "summaries/width.py"), pytest.param("r", "summaries/width.R", marks=NEEDS_R)],
)
def test_an_edit_to_a_statistic_is_named_until_the_next_run(files, name, helper):
    files.study(**STUDIES[name])
    before = files.run().summary().query("measure == 'spread'")["value"]
    files.write(helper, Path(helper).read_text().replace("2", "6"))
    shown = files.cli("table", "out")
    assert f"{helper} changed" in shown.out + shown.err
    files.cli_run("--shard", "1/2")  # which computes no statistic
    assert load_results("out").summary().query("measure == 'spread'")["value"].isna().all()
    after = files.run().summary().query("measure == 'spread'")["value"]
    assert after.tolist() == pytest.approx((3 * before).tolist())


def test_an_archive_has_all_that_a_statistic_needs(files):
    files.write(
        "summaries/spread.py", "import tabulate\ndef spread(x):\n    return float(open('k.txt').read())"
    )
    files.write("k.txt", "1")
    files.study(**STUDIES["gives"])
    files.run()
    assert "k.txt" in files.cli("archive", "out", "s.zip").err
    succeeds(files, "archive", "out", "s.zip", "--include", "k.txt")
    assert b"tabulate==" in zipfile.ZipFile("s.zip").read("requirements.txt")
