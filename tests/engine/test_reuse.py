"""The three rules of reuse: known inputs, anything else nearby, and a check when nothing has changed."""

import os
import shutil
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from simstudy.plugins.observer import is_users_file
from simstudy.run import checks
from simstudy.run.nearby import nearby_files

NEEDS_R = pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
NEEDS_LINKS = pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
FOUR_SCENARIOS = {"grid": {"n": [20, 21, 22, 23]}, "data": {"n": "$n", "beta": [1, 2, 0]}}


@pytest.fixture
def study(project, monkeypatch):
    """Its check without a change is cut to the least, so that only the first two rules can find anything."""
    monkeypatch.setattr(checks, "SECONDS_WITHOUT_A_CHANGE", 0)
    project.checks = True
    return project


def one_scenario_returns(project, expression, top=""):
    """A method whose fits depend on the expression only where n is 21."""
    project.code(
        f"{top}\ndef fit(X, y):\n    note(len(y))\n    return [{expression} if len(y) == 21 else 0] * 3"
    )
    project.methods("fit", **FOUR_SCENARIOS)


def one_scenario_returns_in_r(project, expression, top=""):
    project.write("own.R", f"{top}\nfit <- function(X, y) rep(if (length(y) == 21) {expression} else 0, 3)")
    project.study(methods={"fit": "own.R:fit"}, **FOUR_SCENARIOS)


def follows(project, change):
    """Run after `change(1)` and after `change(2)`, see that the fits follow, and return what was said."""
    for value in (1, 2):
        change(value)
        done = project.cli_run()
        assert done.status == 0, done.err
        assert set(np.stack(project.fits().query("n == 21")["coef"])[:, 0]) == {value}
    return done.err


def parquet(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return lambda value: pd.DataFrame({"k": [value]}).to_parquet(path)


def link(name, target):
    Path(name).unlink(missing_ok=True)
    Path(name).symlink_to(target)


# Known inputs. These need no check, so `project` makes none.


@pytest.mark.parametrize(
    "path", ["'data/k.parquet'", "os.path.join(os.path.dirname(__file__), 'data', 'k.parquet')"]
)
def test_a_file_that_the_code_names(project, path):
    one_scenario_returns(project, f"pd.read_parquet({path})['k'][0]", "import pandas as pd")
    assert "because data/k.parquet changed" in follows(project, parquet("data/k.parquet"))


def test_a_file_that_a_parameter_names(project):
    project.code(
        "import pandas as pd\ndef fit(X, y, table):\n    return [pd.read_parquet(table)['k'][0]] * 3"
    )
    project.study(methods={"fit": {"use": "own.py:fit", "table": "k.parquet"}}, **FOUR_SCENARIOS)
    assert "because k.parquet changed" in follows(project, parquet("k.parquet"))


def test_a_database_that_a_uri_names(project):
    def change(value):
        with closing(sqlite3.connect("k.db")) as database:
            database.execute(f"pragma user_version = {value}")

    query = "sqlite3.connect('file:k.db?mode=ro', uri=True).execute('pragma user_version').fetchone()[0]"
    one_scenario_returns(project, query, "import sqlite3")
    assert "because k.db changed" in follows(project, change)


def script_printing(project, name):
    return lambda value: project.write(name, f"if __name__ == '__main__':\n    print({value})\n")


def test_a_script_that_a_child_program_runs(project):
    call = "int(subprocess.check_output([sys.executable, '-S', 'solve.py']))"
    one_scenario_returns(project, call, "import subprocess")
    assert "because solve.py changed" in follows(project, script_printing(project, "solve.py"))


def test_a_function_that_only_a_parameter_names(project):
    def change(value):
        project.code(f"""
            import pandas as pd
            def spline(x):
                return {value}
            def fit(X, y, formula):
                return [pd.eval(formula)] * 3
        """)

    project.study(methods={"fit": {"use": "own.py:fit", "formula": "spline(1)"}}, **FOUR_SCENARIOS)
    assert "because own.py changed" in follows(project, change)


@NEEDS_R
def test_a_file_that_r_reads_in_c(project):
    if subprocess.run(["Rscript", "-e", "library(data.table)"], capture_output=True).returncode:
        pytest.skip("needs data.table")
    one_scenario_returns_in_r(project, "data.table::fread('k.csv')$k")
    assert "because k.csv changed" in follows(project, lambda value: project.write("k.csv", f"k\n{value}\n"))
    assert "R data.table" in project.run().analysis.store.state


@NEEDS_R
def test_rs_profile(project):
    one_scenario_returns_in_r(project, "getOption('k')")
    assert ".Rprofile changed" in follows(
        project, lambda value: project.write(".Rprofile", f"options(k = {value})\n")
    )


@NEEDS_LINKS
def test_a_link_to_the_plugin(project):
    for value in (1, 2):
        project.write(f"v{value}/fit.py", f"def fit(X, y):\n    return [{value} * (len(y) == 21)] * 3")
    project.study(methods={"fit": "current.py:fit"}, **FOUR_SCENARIOS)
    assert "current.py changed" in follows(project, lambda value: link("current.py", f"v{value}/fit.py"))
    assert project.cli("archive", "out", "s.zip").status == 0


@NEEDS_LINKS
def test_a_link_to_the_plugins_folder(project):
    for value in (1, 2):
        project.write(f"v{value}/fit.py", "from helper import K\ndef fit(X, y):\n    return [K] * 3")
        project.write(f"v{value}/helper.py", f"K = {value}")
    project.study(methods={"fit": "current/fit.py:fit"}, **FOUR_SCENARIOS)
    assert "because current/helper.py changed" in follows(project, lambda value: link("current", f"v{value}"))


def test_a_namespace_packages_version(project, monkeypatch):
    def run_with(version):
        shutil.rmtree("site-packages", ignore_errors=True)
        project.write("site-packages/lab/solver.py", f"K = {version}")
        about = f"site-packages/lab_solver-{version}.0.dist-info"
        project.write(f"{about}/METADATA", f"Name: lab-solver\nVersion: {version}.0\n")
        project.write(f"{about}/RECORD", "lab/solver.py,,\n")
        return project.start("run", "study.yaml", "--out", "out", "--no-checks").communicate()[1]

    one_scenario_returns(project, "solver.K", "from lab import solver")
    monkeypatch.setenv("PYTHONPATH", str(project.folder / "site-packages"), prepend=os.pathsep)
    run_with(1)
    assert "because lab-solver was 1.0 and is 22.0" in run_with(22)


@pytest.mark.skipif(os.name == "nt", reason="is about the paths of Linux")
def test_a_removable_disk_is_no_part_of_the_system():
    assert is_users_file("/run/media/disk/k.csv", "/home/study")
    assert is_users_file("/usr/share/study/k.csv", "/usr/share/study")
    assert not is_users_file("/etc/localtime", "/home/study")


def test_known_inputs_do_not_depend_on_the_other_methods(project):
    project.write("k.txt", "1")
    project.write("other.py", "import pandas\ndef fit(X, y):\n    return [int(open('k.txt').read())] * 3")
    found = []
    for out, others in (("alone", {}), ("beside", {"Other": "other.py:fit", "LAD": "lad_lasso"})):
        project.study(methods=others | {"OLS": "own.py:ols"})
        store = project.run(out).analysis.store
        found.append(store.dependencies(store.current.of(len(others))))
    assert found[0] == found[1]


def test_a_named_file_that_the_method_writes_unseen_does_not_keep_it_stale(project):
    one_scenario_returns(
        project,
        "pq.write_table(pa.table({'y': y}), 'last.parquet') or 1",
        "import pyarrow as pa, pyarrow.parquet as pq",
    )
    project.write("last.parquet", "")
    assert project.cli_run().status == 0
    assert "40 reused, 0 to compute" in project.cli_run().err


# Anything else nearby.


@pytest.mark.parametrize("stem", ["k", ".cache/k"])
def test_a_file_that_is_read_unseen_under_a_computed_name(study, stem):
    one_scenario_returns(
        study, f"pd.read_parquet('{stem}%d.parquet' % len(y))['k'][0]", "import pandas as pd"
    )
    assert f"Stale: fit, because {stem}21.parquet changed" in follows(study, parquet(f"{stem}21.parquet"))


def test_a_script_that_is_run_under_a_computed_name(study):
    call = "int(subprocess.check_output([sys.executable, '-S', f'solve{len(y)}.py']))"
    one_scenario_returns(study, call, "import subprocess")
    assert "Stale: fit, because solve21.py changed" in follows(study, script_printing(study, "solve21.py"))


@NEEDS_LINKS
def test_a_link_to_the_same_code_beside_another_helper(study):
    for value in (1, 2):
        study.write(
            f"v{value}/fit.py", "from k import K\ndef fit(X, y):\n    return [K * (len(y) == 21)] * 3"
        )
        study.write(f"v{value}/k.py", f"K = {value}")
    study.study(methods={"fit": "current.py:fit"}, **FOUR_SCENARIOS)
    assert "the target of current.py changed" in follows(
        study, lambda value: link("current.py", f"v{value}/fit.py")
    )


def test_an_import_that_is_added_for_its_side_effect(study):
    def change(value):
        one_scenario_returns(study, "settings.K", "import settings\n" + "import patch" * (value == 2))

    study.write("settings.py", "K = 1")
    study.write("patch.py", "import settings\nsettings.K = 2")
    assert "the import of patch in own.py is there now" in follows(study, change)


def test_a_package_that_is_only_imported_by_another(study, monkeypatch):
    def run_with(version):
        shutil.rmtree("site-packages", ignore_errors=True)
        for name, number, code in (("outer", 1, "from inner import K"), ("inner", version, f"K = {version}")):
            study.write(f"site-packages/{name}.py", code)
            study.write(
                f"site-packages/{name}-{number}.dist-info/METADATA", f"Name: {name}\nVersion: {number}\n"
            )
            study.write(f"site-packages/{name}-{number}.dist-info/RECORD", f"{name}.py,,\n")
        return study.start("run", "paper/study.yaml", "--out", "out").communicate()[1]

    one_scenario_returns(study, "outer.K", "import outer")
    Path("paper").mkdir()
    for name in ("study.yaml", "own.py"):
        shutil.move(name, "paper")
    monkeypatch.setenv("PYTHONPATH", str(study.folder / "site-packages"), prepend=os.pathsep)
    run_with(1)
    assert "Stale: fit, because inner was 1 and is 22" in run_with(22)


@NEEDS_R
def test_a_variable_that_r_reads(study, monkeypatch):
    one_scenario_returns_in_r(study, "as.numeric(Sys.getenv('TOLD'))")
    assert "variable TOLD changed" in follows(study, lambda value: monkeypatch.setenv("TOLD", str(value)))


@NEEDS_R
def test_a_new_file_among_those_that_r_sources(study):
    one_scenario_returns_in_r(study, "K", "for (file in list.files('R', full.names = TRUE)) source(file)")
    assert "R/2.R is there now" in follows(study, lambda value: study.write(f"R/{value}.R", f"K <- {value}"))


@NEEDS_R
def test_an_r_package_that_is_installed_again_under_its_version(study, monkeypatch, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("r")

    def install(value):
        study.write(elsewhere / "own/DESCRIPTION", "Package: own\nVersion: 1.0\n")
        study.write(elsewhere / "own/NAMESPACE", "export(K)\n")
        study.write(elsewhere / "own/R/k.R", f"K <- {value}\n")
        command = [
            "R",
            "CMD",
            "INSTALL",
            f"--built-timestamp={value}",
            "-l",
            elsewhere / "library",
            elsewhere / "own",
        ]
        subprocess.run(command, check=True, capture_output=True)

    (elsewhere / "library").mkdir()
    monkeypatch.setenv("R_LIBS", str(elsewhere / "library"))
    one_scenario_returns_in_r(study, "own::K")
    assert "the R package own was installed again" in follows(study, install)


def test_a_file_that_fits_of_the_first_release_read(study):
    shutil.copytree(Path(__file__).parents[1] / "stores/format1/first", study.folder, dirs_exist_ok=True)
    study.write("settings.json", "1")
    assert "an earlier release" in study.cli_run().err
    study.write("settings.json", "2")
    assert "Checking Threshold, the measure largest, because settings.json changed" in study.cli_run().err


def test_all_fits_are_compared_once_if_that_is_quick(study):
    one_scenario_returns(study, "1")
    study.run()
    study.write("unrelated.csv", "1")
    study.calls()
    said = study.cli_run().err
    assert "because unrelated.csv is there now" in said
    assert "40 reused, 0 to compute" in said
    assert len(study.calls()) == 40
    assert "Checking" not in study.cli_run().err
    assert len(study.calls()) == 1


def test_otherwise_sixty_are_with_some_from_every_scenario(study, monkeypatch):
    monkeypatch.setattr(checks, "SECONDS_AFTER_A_CHANGE", 0)
    one_scenario_returns(study, "1")
    study.run(replications=100)
    study.write("unrelated.csv", "1")
    study.calls()
    study.run(replications=100)
    assert Counter(study.calls()) == dict.fromkeys(["20", "21", "22", "23"], 15)


def test_a_change_is_not_forgotten_by_a_run_that_does_not_check_it(study):
    one_scenario_returns(
        study, "pd.read_parquet(f'k{len(y)}.parquet')['k'][0] * (y[0] > 0)", "import pandas as pd"
    )
    parquet("k21.parquet")(1)
    study.run()
    parquet("k21.parquet")(2)
    study.cli_run("--no-checks", "--replications", 12)
    study.cli_run("--fresh", "--replications", 2)
    study.run()
    assert study.equals_fresh()


def test_fits_that_were_set_aside_return_with_the_file_even_after_compacting(study):
    one_scenario_returns(study, "pd.read_parquet(f'k{len(y)}.parquet')['k'][0]", "import pandas as pd")
    for value, replications in ((1, 30), (2, 2)):
        parquet("k21.parquet")(value)
        study.run(replications=replications)
    parquet("k21.parquet")(1)
    study.cli("compact", "out", "--yes")
    assert "120 reused, 0 to compute" in study.cli_run("--replications", 30).err


def test_comments_papers_outputs_and_new_methods_are_no_change(study):
    one_scenario_returns(study, "1")
    study.write("plots.py", "K = 1")
    study.run()
    study.cli("report", "out")
    study.cli("archive", "out", "sent.zip")
    study.run("another")
    study.write("plots.py", "# a comment\nK = 1")
    for name in ("paper.tex", "notes/ideas.md", "slurm-1.out", ".git/index", ".own.py.swp"):
        study.write(name, "words")
    code = Path("own.py").read_text()
    study.write(
        "own.py",
        f"# words\nimport pandas\n{code}\ndef new(X, y):\n    return pandas.Series([1, 2, 3]).values",
    )
    study.methods("fit", "new", **FOUR_SCENARIOS)
    study.calls()
    said = study.cli_run().err
    assert "Checking" not in said
    assert "40 reused, 40 to compute" in said
    assert len(study.calls()) == 1


def test_nor_are_the_hidden_files_of_the_home_folder(project, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: project.folder)
    project.write(".ipython/history.sqlite", "1")
    project.write("data/.cache/k.csv", "1")
    files = {name for name in nearby_files(str(project.folder)) if name.startswith("file ")}
    assert files == {"file study.yaml", "file data/.cache/k.csv"}


# Nothing has changed.


def test_the_check_without_a_change_is_spread_over_the_scenarios(study, monkeypatch, tmp_path_factory):
    monkeypatch.setattr(checks, "SECONDS_WITHOUT_A_CHANGE", 600)  # so that no slow machine cuts it short
    far = tmp_path_factory.mktemp("far")
    one_scenario_returns(
        study, f"pd.read_parquet('{far.as_posix()}/k%d.parquet' % len(y))['k'][0]", "import pandas as pd"
    )
    assert "something that it depends on has changed" in follows(study, parquet(far / "k21.parquet"))


def test_new_line_endings_change_nothing(study):
    study.write("tables/k.txt", "1\n1\n")
    study.write("helper.py", 'K = len("""\n""")\n')
    study.write("d.csv", "y,a,b,c\n" + "".join(f"{k % 7}.5,{k % 3}.1,{k % 5}.2,{k % 4}\n" for k in range(30)))
    study.code("from helper import K\ndef fit(X, y):\n    return [K * np.loadtxt('tables/k.txt')[0]] * 3")
    study.methods("fit", data={"file": "d.csv", "response": "y"})
    study.run()
    assert "file tables/k.txt" in study.run().analysis.store.state
    for path in filter(Path.is_file, Path().rglob("*")):
        if b"\0" not in path.read_bytes():
            lines = path.read_bytes().replace(b"\r\n", b"\n")
            path.write_bytes(lines if os.name == "nt" else lines.replace(b"\n", b"\r\n"))
    assert "out of date" not in study.cli("table", "out").out.lower()
    done = study.cli_run()
    assert (done.status, "Checking" in done.err, "10 reused, 0 to compute" in done.err) == (0, False, True)
