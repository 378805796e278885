"""Studies of estimates that were computed elsewhere."""

import io
import json
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

from simstudy import load_results, run_study
from simstudy.errors import InputError
from tests.engine.test_estimation import RSIMSUM, THEIR_NAMES

ROOT = Path(__file__).parents[2]
KEYS = {
    "file": "fits.csv",
    "estimate": "theta",
    "stderr": "se",
    "method": "model",
    "replication": "id",
    "by": ["n", "law"],
    "truth": 0.5,
}


@pytest.fixture
def fits():
    """Shuffled rows with arbitrary identifiers. Scenarios differ in length, and one combination is absent."""
    rng = np.random.default_rng(0)
    parts = []
    for n, law, count in [(100, "t", 30), (20, "t", 40), (20, "null", 25)]:
        shared = rng.normal(0.5, size=count)
        identifiers = rng.choice(10**6, count, replace=False)
        for model, bias in [("A", 0), ("B", 0.1)]:
            numbers = {"theta": shared + rng.normal(bias, 0.01, count), "se": rng.uniform(0.5, 1.5, count)}
            parts.append(pd.DataFrame({"n": n, "law": law, "model": model, "id": identifiers} | numbers))
    return pd.concat(parts).sample(frac=1, random_state=0).reset_index(drop=True)


def write(project, fits, keys=KEYS, **study):
    fits.to_csv("fits.csv", index=False)
    project.write("study.yaml", yaml.safe_dump({"estimates": keys} | study))


def values(results, measure):
    found = results.summary().query(f"measure == '{measure}[theta]'")
    return found.set_index(["n", "law", "method"])["value"].to_dict()


def by_cell(fits, numbers):
    return pytest.approx(
        numbers.groupby([fits["n"], fits["law"], fits["model"]]).mean().to_dict(), nan_ok=True
    )


def test_the_measures_and_their_errors_match_rsimsum(project):
    keys = {name: name for name in ("estimate", "stderr", "method", "replication")}
    keys |= {"file": str(RSIMSUM / "estimates.csv"), "truth": 0.3}
    ours = run_study({"estimates": keys, "measures": list(THEIR_NAMES.values())}, "out").summary()
    ours = ours.set_index(["method", "measure"])
    for method, name, value, mcse in pd.read_csv(RSIMSUM / "estimates_rsimsum.csv").itertuples(index=False):
        found = ours.loc[method, f"{THEIR_NAMES[name]}[estimate]"]
        assert found["value"] == pytest.approx(value, rel=1e-9), name
        assert found["mcse"] == pytest.approx(mcse, rel=1e-6), name


@pytest.mark.parametrize("identifier", ["{}", "run {}"])
def test_methods_stay_paired_by_identifier_and_gaps_are_counted(project, fits, identifier):
    fits["id"] = fits["id"].map(identifier.format)
    of_b = fits.query("model == 'B' and n == 100").index
    fits.loc[of_b[0], "theta"] = np.nan
    fits = fits.drop(of_b[1:3])
    write(project, fits)
    results = project.run()
    assert values(results, "bias") == by_cell(fits, fits["theta"] - 0.5)
    assert "B: the file has no estimate for 3 of 95 replications (n = 100, law = t: 3)." in results.table()
    assert "25 to 40 replications" in results.table()

    pairs = fits.query("n == 100").pivot(index="id", columns="model", values="theta").dropna()
    table = results.table("csv", measures="bias", baseline="A", where={"n": 100}, brackets="mcse", digits=10)
    [[difference, mcse]] = pd.read_csv(io.StringIO(table)).iloc[:, -2:].to_numpy()
    assert difference == pytest.approx((pairs["B"] - pairs["A"]).mean())
    assert mcse == pytest.approx((pairs["B"] - pairs["A"]).sem(), rel=0.05)
    stored = results.replications().query("status == 'ok'")
    stored = dict(
        zip(stored["method"] + stored["identifier"].astype(str), stored["estimate[theta]"], strict=True)
    )
    assert stored == pytest.approx(fits.set_index(fits["model"] + fits["id"])["theta"].dropna().to_dict())


def test_a_methods_own_intervals_and_tests_are_never_replaced(project, fits):
    own = fits["model"] == "A"
    fits["low"] = (fits["theta"] - 0.3).where(own)
    fits["high"] = (fits["theta"] + 2).where(own & (fits.index % 5 > 0))
    fits["pv"] = pd.Series(np.linspace(0, 0.2, len(fits))).where(own)
    fits["true"] = fits["n"] / 100
    keys = KEYS | {"lower": "low", "upper": "high", "p": "pv", "df": 3, "truth": "true"}
    write(project, fits, keys, measures=["reject"])
    results = project.run()
    reach = stats.t.ppf(0.975, 3) * fits["se"]
    covers = fits["true"].between(fits["low"], fits["high"]).where(fits["high"].notna())
    covers = covers.where(own, (fits["theta"] - fits["true"]).abs() <= reach)
    assert values(results, "coverage") == by_cell(fits, covers.astype(float))
    assert values(results, "reject") == by_cell(
        fits, (fits["pv"] <= 0.05).where(own, fits["theta"].abs() > reach)
    )


def test_a_lone_column_of_estimates_is_enough(project, fits):
    write(project, fits[["theta"]], {"file": "fits.csv", "estimate": "theta"})
    [row] = project.run().summary().itertuples()
    assert (row.measure, row.used) == ("emp_se[theta]", len(fits))
    assert row.value == pytest.approx(fits["theta"].std())


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "dta"])
def test_other_formats_give_the_same_summary(project, fits, suffix):
    fits["n"] = fits["n"] / 1000
    write(project, fits)
    expected = project.run().summary()
    write(project, fits, KEYS | {"file": f"fits.{suffix}"})
    fits.to_parquet("fits.parquet")
    fits.to_excel("fits.xlsx", index=False)
    fits.astype({"n": np.float32}).to_stata("fits.dta", write_index=False)
    pd.testing.assert_frame_equal(project.run("other").summary(), expected)


def test_measures_may_use_factors_own_code_and_discard(project, fits):
    project.code("def gap(fit, truth):\n    return fit['theta'].value - truth['theta']")
    measures = [{"name": "scaled", "of": "mse", "times": "$n"}, "own.py:gap"]
    write(project, fits.drop(0), measures=measures, discard="stderr > 1.3")
    project.checks = True
    project.run()
    results = project.run()
    kept = fits.drop(0).query("se <= 1.3")
    assert values(results, "scaled") == by_cell(kept, kept["n"] * (kept["theta"] - 0.5) ** 2)
    gaps = results.summary().query("measure == 'gap'")["value"]
    assert list(gaps) == pytest.approx(list(values(results, "bias").values()))


def test_an_edit_leaves_no_stale_number(project, fits):
    write(project, fits)
    project.checks = True
    project.run()
    assert project.cli("archive", "out", "old.zip").status == 0
    assert "190 reused, 0 to read" in project.cli("check", "study.yaml", "--out", "out").out

    fits.loc[fits.query("n == 100 and model == 'B'").index[0], "theta"] += 3
    write(project, fits)
    assert "fits.csv changed" in load_results("out").table()
    assert values(project.run(), "bias") == by_cell(fits, fits["theta"] - 0.5)
    changes = pd.read_csv(io.StringIO(project.cli("diff", "old.zip", "out", "--format", "csv").out))
    assert set(zip(changes["n"], changes["method"], strict=True)) == {(100, "B")}

    write(project, fits, KEYS | {"truth": 0})
    assert "study.yaml changed" in load_results("out").table()
    assert values(project.run(), "bias") == by_cell(fits, fits["theta"])
    write(project, fits.head(50))
    project.run()
    assert project.cli("compact", "out", "--yes").status == 0
    assert project.equals_fresh()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"se": -1}, "line 7: the standard error se is negative"),
        ({"low": 99}, "line 7: the interval is reversed"),
        ({"pv": 1.2}, "line 7: the p-value pv is not between 0 and 1"),
        ({"id": np.nan}, "line 7: id is missing"),
        ({"law": ""}, "line 7: law is missing"),
        (
            {"n": 1, "law": "t", "model": "A", "id": 1},
            "line 7 repeats line 2: both have n = 1, law = t, model = A, id = 1",
        ),
    ],
)
def test_a_bad_row_is_refused_with_its_line(project, fits, cells, message):
    fits = fits.assign(low=-9.0, high=9.0, pv=0.5)
    fits.loc[0, ["n", "law", "model", "id"]] = [1, "t", "A", 1]
    fits.loc[5, list(cells)] = list(cells.values())
    write(project, fits, KEYS | {"lower": "low", "upper": "high", "p": "pv"})
    with pytest.raises(InputError, match=message):
        project.run()


@pytest.mark.parametrize(
    ("study", "reason"),
    [
        ({"replications": {"min": 5, "max": 9, "mcse": {"bias": 0.1}}}, "file fixes the replications"),
        ({"methods": {"A": {"use": "mte", "lam": {"tune": [1], "by": "cv"}}}}, "none can be run or tuned"),
        ({"measures": ["seconds"]}, "only the estimates are read"),
        ({"measures": ["converged"]}, "only the estimates are read"),
        ({"measures": ["own.py:size"]}, "it asks for the data"),
        ({"estimates": KEYS | {"replication": None}}, "by which the methods are paired"),
        ({"estimates": KEYS | {"stderr": "see"}}, "see"),
    ],
)
def test_what_cannot_apply_is_refused_with_the_reason(project, fits, study, reason):
    project.code("def size(fit, data):\n    return len(data)")
    write(project, fits, **study)
    with pytest.raises(InputError, match=reason):
        project.run()


def test_commands_that_fit_are_refused(project, fits):
    write(project, fits)
    project.run()
    assert "computed elsewhere" in project.cli("verify", "out").err
    assert "computed elsewhere" in project.cli("replay", "out", "--replication", 1).err
    assert "nothing to fit" in project.cli_run("--shard", "1/2").err
    assert "file fixes the replications" in project.cli_run("--replications", 5).err


def test_published_figures_and_the_report(project, fits):
    row = {"n": 100, "law": "t", "method": "A", "bias": 5}
    write(project, fits.drop(0), published={"source": "A paper", "replications": 100, "values": [row]})
    project.run()
    assert len(pd.read_csv("out/comparison.csv")) == 1
    assert project.cli("report", "out").status == 0
    page = Path("out/report.html").read_text("utf-8")
    assert "read from fits.csv" in page
    assert "1 of 190 fits has no estimate in the file" in page
    assert "seed" not in page.partition("<img")[0]


def test_the_example(project):
    study = ROOT / "examples/imported/study.yaml"
    schema = json.loads((ROOT / "docs/study.schema.json").read_text())
    jsonschema.validate(yaml.safe_load(study.read_text()), schema)
    found = run_study(study, "out").summary().set_index(["n", "method", "measure"])
    gain = found.loc[80, "Adjusted", "relative_precision[effect]"]
    assert gain["value"] == pytest.approx(100, abs=3 * gain["mcse"])  # adjusting halves the variance


def test_a_gap_in_the_true_values_is_not_taken_for_zero(project, fits):
    fits["theta"] += 100
    fits["true"] = np.where(fits.index % 5, 100.5, np.nan)
    write(project, fits, KEYS | {"truth": "true"}, measures=["bias_eliminated_coverage", "relative_error_se"])
    results = project.run()
    known = fits.dropna()
    cells = known.groupby(["n", "law", "model"])["theta"]
    assert values(results, "emp_se") == pytest.approx(cells.std().to_dict())
    covers = abs(known["theta"] - cells.transform("mean")) <= stats.norm.ppf(0.975) * known["se"]
    assert values(results, "bias_eliminated_coverage") == by_cell(known, covers)


def test_a_gap_in_the_degrees_of_freedom_gets_no_normal_interval(project, fits):
    fits["df"] = np.where((fits["model"] == "A") & (fits.index % 5 > 0), 3, np.nan)
    write(project, fits, KEYS | {"df": "df"}, measures=["ci_length"])
    quantile = np.where(fits["model"] == "A", stats.t.ppf(0.975, fits["df"]), stats.norm.ppf(0.975))
    assert values(project.run(), "ci_length") == by_cell(fits, 2 * quantile * fits["se"])


def test_long_whole_numbers_stay_separate_levels(project):
    fits = pd.DataFrame({"theta": [1, 2, 5, 6], "run": np.repeat([20240101120001, 20240101120002], 2)})
    write(project, fits, {"file": "fits.csv", "estimate": "theta", "by": ["run"]}, measures=["estimate"])
    assert list(project.run().summary().query("measure == 'estimate[theta]'")["value"]) == [1.5, 5.5]
