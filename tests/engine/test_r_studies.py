"""Generators, measures and statistics written in R."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from simstudy import run_study
from simstudy.errors import InputError
from simstudy.plugins.plugin import Plugin
from simstudy.plugins.r import RGenerator, close_sessions
from tests.r_support import need, needs_r, run_r

pytestmark = needs_r

NOTE = 'note <- function(...) cat(..., "\\n", sep = "", file = Sys.getenv("CALLS"), append = TRUE)\n'


def in_r(project, source, *methods, data=None, **changes):
    """A study whose generator is `draw` in m.R, with the one estimand `mu`."""
    project.write("m.R", NOTE + source)
    uses = {name.rpartition(":")[2]: name if ":" in name else f"m.R:{name}" for name in methods}
    project.study(data=data or {"use": "m.R:draw", "truth": {"mu": 1}}, methods=uses, **changes)


def by_method(project, column="estimate[mu]"):
    return project.fits().pivot(index="replication", columns="method", values=column)


def test_each_data_set_is_drawn_once_and_no_result_depends_on_the_blocks(project):
    source = """
        draw <- function() { note("draw"); rnorm(5, 1) }
        plain <- function(data) mean(data)
        noisy <- function(data) mean(data) + rnorm(1)
    """
    in_r(project, source, "plain", "noisy", replications=300)
    project.run()
    assert len(project.calls()) == 300 + 1  # the first is drawn twice, to see that it can be
    whole = by_method(project)
    assert stats.kstest(whole["plain"], stats.norm(1, 5**-0.5).cdf).pvalue > 0.01
    assert stats.kstest(whole["noisy"] - whole["plain"], "norm").pvalue > 0.01
    for count in (1, 7, 300):
        project.run("steps", jobs=2, replications=count)
    assert project.outputs("steps") == project.outputs()
    assert project.cli("verify", "out", "--jobs", 1).status == 0


def test_tuned_models_with_gives_come_out_alike_in_shards_and_can_be_replayed(project):
    source = """
        draw <- function() data.frame(arm = gl(2, 10), x = rnorm(20), y = rep(0:1, each = 10) + rnorm(20))
        models <- function(data, scale) list(
          plain = lm(I(scale * y) ~ arm, data),
          adjusted = glm(I(scale * y) ~ arm + x, data = data)
        )
    """
    method = {"use": "m.R:models", "gives": ["plain", "adjusted"], "terms": {"mu": "arm2"}}
    methods = {"Both": method | {"scale": {"tune": [1, -100], "by": "oracle"}}}
    project.write("m.R", source)
    project.study(data={"use": "m.R:draw", "truth": {"mu": 1}}, methods=methods, replications=6)
    fits = project.run().replications()
    assert set(fits["method"]) == {"plain", "adjusted"}
    assert list(fits["extras"]) == [{"scale": 1}] * 12
    assert (fits["lower[mu]"] < fits["estimate[mu]"]).all()

    for shard in ("2/2", "1/2"):
        assert project.cli_run("--shard", shard, out="shards").status == 0
    assert "0 to compute" in project.cli_run(out="shards").err
    assert project.outputs("shards") == project.outputs()
    assert "It agrees" in project.cli("replay", "shards", "--method", "adjusted", "--replication", 4).out
    assert project.cli("verify", "shards", "--jobs", 1).status == 0


def test_no_two_replications_share_a_seed(project):
    project.write("m.R", "draw <- function() 1")
    generator = RGenerator(Plugin("m.R:draw", "r", str(project.folder), "m.R", "draw"), True)
    seeds = np.array(generator.seeds("a key", range(1, 300_001)))
    close_sessions()
    assert len(set(seeds)) == len(seeds)
    assert stats.kstest(seeds / 2**31, "uniform").pvalue > 0.01
    assert abs(np.corrcoef(seeds[1:], seeds[:-1])[0, 1]) < 0.01


def test_any_object_goes_from_r_to_r_as_it_is_and_each_method_has_its_own_copy(project):
    need("survival", "data.table")
    project.write("other.R", "elsewhere <- function(data) data$s4@x + inherits(data$frame$time, 'Surv')")
    source = """
        Box <- setClass("Box", representation(x = "numeric"))
        fixed <- function() {
          frame <- data.frame(time = survival::Surv(1:2, 0:1), arm = C(gl(2, 1), contr.sum))
          list(frame = structure(frame, note = "kept"), s4 = Box(x = 2), series = ts(1:3, 2000))
        }
        draw <- function() c(fixed(), list(table = data.table::data.table(u = runif(1)), box = new.env()))
        spoils <- function(data) { data.table::set(data$table, 1L, "u", 9); data$box$k <- 1; 0 }
        checks <- function(data) identical(data[1:3], fixed()) + (data$table$u < 1) + is.null(data$box$k)
    """
    in_r(project, source, "spoils", "checks", "other.R:elsewhere", replications=12)
    project.run()
    assert by_method(project).mean().to_dict() == {"spoils": 0, "checks": 3, "elsewhere": 3}


def test_python_beside_r_gets_a_converted_copy_and_the_data_can_be_saved(project):
    project.code("""
        def in_python(data):
            reference = data["y"][data["arm"] == data["arm"].cat.categories[0]].mean()
            data["y"] = 0
            return reference

        def first(fit, data):
            return data["y"][0]
    """)
    source = """
        draw <- function(n) data.frame(arm = gl(2, n, labels = c("placebo", "active")), y = rnorm(2 * n))
        in_r <- function(data) coef(lm(y ~ arm, data))[1]
        also_first <- function(fit, data) data$y[1]
    """
    data = {"use": "m.R:draw", "n": 3, "truth": {"mu": 0}}
    measures = ["own.py:first", "m.R:also_first"]
    in_r(project, source, "own.py:in_python", "in_r", data=data, measures=measures, replications=12)
    project.run()
    estimates = by_method(project)
    np.testing.assert_allclose(estimates["in_python"], estimates["in_r"])
    np.testing.assert_array_equal(by_method(project, "first"), by_method(project, "also_first"))

    for method, file in (("in_python", "d.csv"), ("in_r", "d.rds")):
        said = project.cli("replay", "out", "--method", method, "--replication", 9, "--save", file)
        assert "It agrees" in said.out
    assert pd.read_csv("d.csv")["y"][:3].mean() == pytest.approx(estimates["in_r"][9])
    assert run_r('cat(levels(readRDS("d.rds")$arm))') == "placebo active"


def test_a_column_that_python_cannot_take_fails_only_the_python_method(project):
    need("survival")
    project.code("def in_python(data):\n    return 1")
    source = "draw <- function() data.frame(time = survival::Surv(rexp(2), 0:1))\nin_r <- function(data) 1"
    in_r(project, source, "own.py:in_python", "in_r", replications=2)
    project.run()
    assert set(by_method(project, "status")["in_r"]) == {"ok"}
    assert "the column 'time' of the data" in by_method(project, "message")["in_python"][1]
    refused = project.cli("replay", "out", "--method", "in_r", "--replication", 1, "--save", "d.csv")
    assert refused.status == 2
    assert "'time'" in refused.err
    assert ".rds" in refused.err


def test_a_crash_a_hang_or_an_error_in_a_block_costs_only_that_fit(project):
    source = "draw <- function() runif(1)\nsteady <- function(data) data\nwild <- steady"
    in_r(project, source, "wild", "steady", replications=60)
    project.run()
    drawn = by_method(project)["steady"]
    source = f"""
        is <- function(data, value) abs(data - value) < 1e-12
        draw <- function() {{
          data <- runif(1)
          if (is(data, {drawn[5]})) stop("no luck")
          if (is(data, {drawn[15]})) quit("no")
          data
        }}
        steady <- function(data) data
        wild <- function(data) {{
          if (is(data, {drawn[6]})) stop("singular")
          if (is(data, {drawn[7]})) warning("close")
          if (is(data, {drawn[30]})) quit("no", 3)
          if (is(data, {drawn[50]})) Sys.sleep(600)
          data
        }}
    """
    in_r(project, source, "wild", "steady", replications=60, timeout=2)
    project.run()
    status = by_method(project, "status")
    failed = {method: dict(own[own != "ok"]) for method, own in status.items()}
    no_data = {5: "no data", 15: "no data"}
    assert failed == {"steady": no_data, "wild": no_data | {6: "error", 30: "crash", 50: "timeout"}}
    assert list(project.fits().query("warnings == 'Warning: close'")["replication"]) == [7]
    for own in by_method(project).values.T:
        np.testing.assert_array_equal(own[~np.isnan(own)], drawn[~np.isnan(own)])


def test_a_generator_may_give_its_own_truth(project):
    source = """
        draw <- function() { mu <- runif(1); list(data = mu + 1, truth = c(mu = mu, other = NA)) }
        f <- function(data) c(mu = data, other = 0)
        error <- function(fit, truth, power) (2 * (fit$mu$value - truth$mu))^power
    """
    measures = ["bias", {"use": "m.R:error", "power": 3}]
    in_r(project, source, "f", data={"use": "m.R:draw"}, measures=measures)
    values = project.run().summary().set_index("measure")["value"]
    assert [values["bias[mu]"], values["error"]] == pytest.approx([1, 8])


def test_a_regression_in_r_serves_built_in_methods_and_measures_in_r(project):
    source = """
        draw <- function(n, d) {
          X <- matrix(rnorm(n * d), n)
          list(X = X, y = drop(X %*% seq_len(d)) + rnorm(n), beta = seq_len(d), second_moment = diag(d))
        }
        ls <- function(X, y) qr.solve(X, y)
        own_me <- function(fit, truth) with(truth, (fit$coef - beta) %*% second_moment %*% (fit$coef - beta))
    """
    data = {"use": "m.R:draw", "n": 30, "d": "$d", "test": 20}
    in_r(project, source, "ls", "own.py:ols", data=data, grid={"d": [1, 3]}, measures=["me", "m.R:own_me"])
    fits = project.run().replications()
    in_r_, in_python = (fits[fits["method"] == method] for method in ("ls", "ols"))
    np.testing.assert_allclose(in_r_["me"], in_python["me"])
    np.testing.assert_allclose(fits["own_me"], fits["me"])
    assert fits["me"].max() < 1


def test_a_python_generator_that_reuses_its_array_gives_r_each_data_set(project):
    project.code("""
        kept = np.zeros(1)
        def draw(rng):
            kept[:] = rng.random()
            return Sample(kept, {"mu": kept[0]})
    """)
    in_r(project, "f <- function(data) data", "f", data={"use": "own.py:draw"}, replications=30)
    fits = project.run().replications()
    np.testing.assert_array_equal(fits["estimate[mu]"], fits["truth[mu]"])


def test_a_statistic_in_r_equals_the_same_in_python(project):
    project.code("def spread(values):\n    return np.ptp(values)")
    source = "draw <- function() rnorm(1)\nf <- function(data) data\nspread <- function(x) diff(range(x))"
    measures = [
        {"name": name, "of": "estimate", "statistic": f"{file}:spread"}
        for name, file in (("a", "m.R"), ("b", "own.py"))
    ]
    in_r(project, source, "f", measures=measures, replications=20)
    summary = project.run().summary().set_index("measure").loc[["a[mu]", "b[mu]"]]
    assert summary["value"].tolist() == [np.ptp(by_method(project)["f"])] * 2
    assert summary["mcse"]["a[mu]"] == pytest.approx(summary["mcse"]["b[mu]"], rel=0.2)


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("draw <- function() data.frame(x = 1)", "class data.frame. Name the estimands beside `use`"),
        ("draw <- function() list(X = diag(2), y = 1:2)", "a list of X, y. .*second_moment"),
        ("draw <- function(rng) rng", "R's own random numbers"),
        ("draw <- function() stop('no luck')", "no luck"),
    ],
)
def test_a_generator_that_cannot_work_is_refused_with_advice(project, source, complaint):
    in_r(project, source + "\nf <- function(data) 1", "f", data={"use": "m.R:draw"})
    with pytest.raises(InputError, match=complaint):
        project.run()


def test_a_dask_cluster_runs_r_code_whose_files_it_lacks(project):
    pytest.importorskip("distributed")
    project.write("code/k.R", "K <- 2")
    project.write("code/m.R", """
        source("code/k.R")
        draw <- function() rnorm(5)
        f <- function(data) t.test(K * data + rnorm(1))
    """)  # fmt: skip
    project.study(data={"use": "code/m.R:draw", "truth": {"mu": 0}}, methods={"R": "code/m.R:f"})
    project.run("local")

    run, address = project.start_on_a_cluster()
    (project.folder / "code").rename("hidden")  # the run has read it, and the worker never will
    project.start_dask("worker", address, "--nthreads", 1, "--no-nanny")
    _, err = run.communicate(timeout=120)
    assert run.returncode == 0, err
    assert project.outputs() == project.outputs("local")


def test_morris_white_and_crowthers_study_agrees_with_their_figures(project):
    need("survival")
    study = Path(__file__).parents[2] / "examples/survival_in_r/study.yaml"
    summary = run_study(study, "out", replications=300, jobs=1, checks=False).summary()
    assert not summary["failed"].any()
    comparison = pd.read_csv("out/comparison.csv")
    assert len(comparison) == 7
    assert (comparison["z"].abs() < 3).all()
    proportional = summary.query("method != 'Exponential' and measure == 'bias[trt]'")
    assert (proportional["value"].abs() < 3 * proportional["mcse"]).all()


@pytest.mark.parametrize("wrapped", ["table", "list(list(table))"])
def test_a_helper_may_add_columns_to_a_data_table_by_reference(project, wrapped):
    need("data.table")
    source = f"""
        draw <- function() {{ table <- data.table::data.table(y = rnorm(3)); {wrapped} }}
        add <- function(table) table[, z := 7]
        f <- function(data) {{ if (!is.object(data)) data <- data[[1]][[1]]; add(data); sum(data$z) }}
    """
    in_r(project, source, "f", replications=3)
    project.run()
    assert by_method(project)["f"].tolist() == [21] * 3
