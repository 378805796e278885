"""Studies of any estimator or test."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from simstudy import load_results
from simstudy.errors import InputError
from simstudy.records.batch import Batch
from simstudy.store.store import Block

RSIMSUM = Path(__file__).parent / "rsimsum"
THEIR_NAMES = {
    "bias": "bias",
    "rbias": "relative_bias",
    "empse": "emp_se",
    "mse": "mse",
    "modelse": "model_se",
    "cover": "coverage",
    "power": "reject",
}
CODE = """
def draw(rng, n=10, effect=0.3):
    return Sample({"a": rng.normal(effect, size=n)}, {"effect": effect, "spread": 1})

def wald(data):
    a = data["a"]
    return {"effect": Estimate(a.mean(), stderr=a.std(ddof=1) / len(a) ** 0.5), "spread": a.std(ddof=1)}

def student(data):
    from scipy import stats
    test = stats.ttest_1samp(data["a"], 0)
    lower, upper = test.confidence_interval()
    return {"effect": Estimate(data["a"].mean(), lower=lower, upper=upper, p=test.pvalue)}

def spoiling(data):
    data["a"][:] = 0
    return {"efect": 1}

def gap(fit, truth):
    return fit["effect"].value - truth["effect"]
"""


def test_the_measures_and_their_errors_match_rsimsum(project):
    fits, expected = (pd.read_csv(RSIMSUM / name) for name in ("estimates.csv", "estimates_rsimsum.csv"))
    project.code(CODE)
    methods = {
        name: f"own.py:{use}" for name, use in zip(fits["method"].unique(), ("wald", "student"), strict=True)
    }
    count = int(fits["replication"].max())
    project.study(
        data={"use": "own.py:draw"}, methods=methods, measures=[*THEIR_NAMES.values()], replications=count
    )
    project.cli_run("--shard", f"{count + 1}/{count + 1}")  # an empty store, for their estimates
    store = load_results("out").analysis.store
    for cell in store.cells.all:
        own = fits[fits["method"] == cell.method.label]
        columns = {f"{name}[effect]": own[name].to_numpy() for name in ("estimate", "stderr")}
        columns["value[effect]"] = columns.pop("estimate[effect]")
        columns |= {"replication": own["replication"].to_numpy(), "truth[effect]": np.full(count, 0.3)}
        store.add([Block(cell.key, Batch(count, columns), {})], 1, {})
    ours = load_results("out").summary().set_index(["method", "measure"])
    for method, name, value, mcse in expected[expected["stat"].isin(THEIR_NAMES)].itertuples(index=False):
        found = ours.loc[method, f"{THEIR_NAMES[name]}[effect]"]
        assert found["value"] == pytest.approx(value, rel=1e-9), name
        assert found["mcse"] == pytest.approx(mcse, rel=1e-6), name


def test_size_power_and_coverage_match_the_closed_forms(project):
    project.code(CODE)
    project.methods(
        "wald",
        grid={"effect": [0, 1]},
        data={"use": "own.py:draw", "n": 5, "effect": "$effect"},
        replications={"min": 500, "max": 9000, "mcse": {"reject": 0.008}},
        measures=["reject", "own.py:gap"],
    )
    results = project.run()
    ours, z = results.summary().set_index(["effect", "measure"]), stats.norm.ppf(0.975)
    for place, exact in {
        (0, "reject[effect]"): 2 * stats.t.sf(z, 4),
        (1, "reject[effect]"): stats.nct.sf(z, 4, 5**0.5) + stats.nct.cdf(-z, 4, 5**0.5),
        (1, "coverage[effect]"): 1 - 2 * stats.t.sf(z, 4),
        (1, "emp_se[effect]"): 5**-0.5,
        (1, "bias[spread]"): stats.chi(4, scale=0.5).mean() - 1,
    }.items():
        assert abs(ours["value"][place] - exact) < 3 * ours["mcse"][place] < 0.025
    assert ours["value"][0, "gap"] == pytest.approx(ours["value"][0, "bias[effect]"])
    assert "coverage[spread]" not in set(results.summary()["measure"])


def test_failures_replay_verify_and_the_report_work_as_for_any_study(project):
    project.code(CODE)
    project.methods(
        "spoiling", "wald", "student", data={"use": "own.py:draw"}, measures=["ci_length", "reject"]
    )
    assert "Did you mean 'effect'?" in project.cli_run().err
    fits = load_results("out").replications().set_index(["method", "replication"])
    assert (
        "It agrees"
        in project.cli("replay", "out", "--method", "student", "--replication", 2, "--save", "d.csv").out
    )
    test = stats.ttest_1samp(pd.read_csv("d.csv")["a"], 0)
    assert fits["p[effect]"]["student", 2] == pytest.approx(test.pvalue)
    assert fits["ci_length[effect]"]["student", 2] == pytest.approx(np.ptp(test.confidence_interval()))
    assert fits["estimate[effect]"]["wald", 2] == fits["estimate[effect]"]["student", 2] != 0
    assert project.cli("verify", "out", "--sample", 1).status == 0
    assert "intervals.png" in project.cli("report", "out").out


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"methods": {"A": "mte"}}, "fits a regression"),
        ({"measures": ["csr"]}, "no measure 'csr'"),
        ({"data": {"use": "own.py:draw", "test": 5}}, "test is for regressions"),
    ],
)
def test_what_is_only_for_regressions_is_refused(project, changes, complaint):
    project.code(CODE)
    project.study(**{"data": {"use": "own.py:draw"}, "methods": {"A": "own.py:wald"}} | changes)
    with pytest.raises(InputError, match=complaint):
        project.run()


def test_a_caption_does_not_name_one_estimand_for_the_columns_of_two(project):
    project.code(CODE)
    project.study(data={"use": "own.py:draw"}, methods={"A": "own.py:wald"})
    project.run()
    table = project.cli("table", "out", "--measures", "bias,coverage[effect]").out
    assert "Measured, where nothing else is named: effect." in " ".join(table.split())


CACHED = """
    import functools
    RNG = np.random.default_rng(1)
    later = None

    @functools.cache
    def scale():
        return {source}.uniform(1, 2)

    def draw(rng):
        global later
        later = later or np.random.default_rng(2)
        return scale() * rng.normal(size=3) + RNG.normal() + later.normal() + np.random.normal()

    def mean(data):
        return data.mean()
"""


@pytest.mark.parametrize(
    "source", ["RNG", "np.random", "np.random.default_rng()", "np.random.default_rng(5)"]
)
def test_a_generator_may_keep_a_draw_only_if_that_has_its_own_seed(project, source):
    project.code(CACHED.format(source=source))
    project.methods("mean", data={"use": "own.py:draw", "truth": {"mu": 0}})
    if source == "np.random.default_rng(5)":
        assert set(project.run().replications()["status"]) == {"ok"}
    else:
        with pytest.raises(InputError, match="gives other data when its file is loaded again"):
            project.run()


@pytest.mark.parametrize("gap", ["{}", "{'b': np.nan}"])
def test_no_candidate_wins_by_leaving_out_an_estimand(project, gap):
    project.code(f"""
        def draw(rng):
            return rng.normal(size=2)

        def guess(data, k):
            return {{"a": k, "c": np.nan}} | ({gap} if k == 0 else {{"b": 9}})
    """)
    method = {"use": "own.py:guess", "k": {"tune": [2, 0, 1], "by": "oracle"}}
    project.study(data={"use": "own.py:draw", "truth": {"a": 0, "b": 0, "c": 0}}, methods={"A": method})
    assert set(project.run().replications()["estimate[a]"]) == {1}


@pytest.mark.parametrize("spread", [0, 1])
def test_a_table_says_that_the_empirical_se_is_of_errors_if_the_truth_varies(project, spread):
    project.code(f"""
        import simstudy
        def draw(rng):
            return simstudy.Sample(rng.normal(size=3), {{"mu": {spread} * rng.normal()}})

        def mean(data):
            return simstudy.Estimate(data.mean(), 1)
    """)
    project.methods("mean", data={"use": "own.py:draw"})
    results = project.run()
    for measure in ("emp_se", "relative_error_se", "bias_eliminated_coverage"):
        assert ("true value varies" in results.table("markdown", measures=[measure])) == bool(spread)
    assert "true value varies" not in results.table("markdown", measures=["bias"])


def test_the_whole_line_is_an_interval_that_covers(project):
    project.code("""
        import simstudy
        def draw(rng):
            return rng.normal()

        def all_or_nothing(data):
            return simstudy.Estimate(lower=-np.inf, upper=np.inf)
    """)
    project.methods("all_or_nothing", data={"use": "own.py:draw", "truth": {"mu": 0}}, measures=["coverage"])
    assert project.run().summary().set_index("measure")["value"]["coverage[mu]"] == 1
