import os
import subprocess
import sys

import numpy as np
import pytest

from simstudy import load_results
from simstudy.study.load import load_study
from simstudy.workers.executor import default_jobs, usable_memory
from tests.r_support import needs_r


def test_help_imports_nothing_heavy():
    script = "import sys, simstudy.cli; print(*{'numpy', 'pydantic', 'pyarrow', 'joblib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_an_ascii_locale_can_print_any_label(project):
    project.study(methods={"Régression": {"use": "own.py:ols"}}, replications=2)
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    out, _ = project.start("run", "study.yaml", env=ascii_only, encoding="utf-8").communicate()
    assert "Régression" in out


def test_init_writes_a_valid_study_and_overwrites_nothing(project):
    assert project.cli("init", "new/mine.yaml").status == 0
    assert project.cli("run", "new/mine.yaml", "--replications", 2, "--jobs", 1).status == 0
    assert (project.folder / "results/mine/table.tex").exists()
    before = (project.folder / "study.yaml").read_text()
    assert project.cli("init", "study.yaml").status == 2
    assert (project.folder / "study.yaml").read_text() == before


@pytest.mark.parametrize(("kind", "suffix"), [("python", ".py"), pytest.param("r", ".R", marks=needs_r)])
def test_init_starts_a_study_of_any_estimator(project, kind, suffix):
    assert project.cli("init", "new/étude, 2.yaml", "--kind", kind).status == 0
    assert (
        project.cli("run", "new/étude, 2.yaml", "--out", "out", "--replications", 3, "--jobs", 1).status == 0
    )
    fits = project.fits().set_index("method")
    assert set(fits["status"]) == {"ok"}
    for field in ("estimate[trt]", "stderr[trt]"):
        assert fits[field]["Difference"].tolist() == pytest.approx(fits[field]["Welch"].tolist())

    project.write(f"taken{suffix}", "mine")
    assert project.cli("init", "taken.yaml", "--kind", kind).status == 2
    assert [path.read_text() for path in project.folder.glob("taken.*")] == ["mine"]


def test_check_says_what_would_be_reused_and_writes_nothing(project):
    project.code("def slow(X, y):\n    time.sleep(0.02)\n    return ols(X, y)")
    project.methods("slow", replications=2)
    project.run()
    before = {path: path.read_bytes() for path in project.folder.glob("out/**/*.*")}
    checked = project.cli("check", "study.yaml", "--out", "out", "--replications", 10_002)
    assert checked.status == 0
    assert "2 reused, 10,000 to compute" in checked.out
    assert float(checked.out.split("about ")[1].split(" minutes")[0]) >= 200 / 60 - 0.1
    assert {path: path.read_bytes() for path in project.folder.glob("out/**/*.*")} == before


def test_check_fails_if_every_trial_fit_of_a_method_does(project):
    project.code("def broken(X, y):\n    raise ValueError('no luck')")
    project.methods("ols", "broken")
    checked = project.cli("check", "study.yaml", "--out", "out")
    assert checked.status == 1
    assert "broken failed in a trial fit: ValueError: no luck" in checked.err
    assert "Estimated time" in checked.out


@pytest.mark.parametrize("failure", ["raise ValueError('too few')", "kill_self()"])
def test_check_only_tells_of_a_method_that_fails_at_times(project, failure):
    project.code(f"def fussy(X, y):\n    if len(y) < 20:\n        {failure}\n    return ols(X, y)")
    project.methods("fussy", grid={"n": [10, 20]}, data={"n": "$n", "beta": [1, 2, 0]})
    checked = project.cli("check", "study.yaml", "--out", "out")
    assert checked.status == 0
    assert "fussy failed in a trial fit" in checked.err


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("table out --format tex", "Write --format latex."),
        ("table out --format=LaTeX", "Write --format latex."),
        ("table out --format markdwn", "Did you mean 'markdown'?"),
        ("table out --bold true", "Write --bold alone for yes, and write --no-bold for no."),
        ("table out --no-notes=1", "Write --notes alone for yes, and write --no-notes for no."),
        ("table out --measures a b", "as in --measures a,b."),
        ("table --measures a b out", "as in --measures a,b."),
        ("table out --where n=1 k=2", "repeat --where for each further one"),
        ("table out --caption My table", "--caption takes one value. Put one that has spaces in quotation"),
        ("table out table.tex", "use --output FILE"),
        ("table out -bold", "Did you mean '--bold'?"),
        ("run study.yaml --fresh true", "Write --fresh alone for yes, and leave it out for no."),
        ("run study.yaml -j2 --replications 1e3", "--replications takes a whole number"),
        ("run study.yaml --nsim 10", "Here it is called 'replications'."),
        ("run my study.yaml", "Only STUDY may stand without an option."),
        ("fit data.csv --response y --decimal ,", "Write --decimal comma."),
        ("fit data.csv --response y --gamma 0,5", "--gamma takes a number with a decimal point."),
        ("study.yaml", "simstudy run study.yaml"),
        ("start", "one of the commands: run, check,"),
    ],
)
def test_words_that_the_parser_refuses_get_advice(project, words, advice):
    refused = project.cli(*words.split())
    assert refused.status == 2
    assert advice in refused.err


def test_replay_and_verify_agree_with_the_store_until_the_code_changes(project):
    project.study(grid={"n": [20, 30]}, data={"n": "$n", "beta": [1, 2, 0]})
    project.run()
    replayed = project.cli("replay", "out", "--where", "n=30.0", "--replication", 4, "--save", "data.npz")
    assert (replayed.status, replayed.out.splitlines()[-1]) == (0, "It agrees with the stored fit.")
    data = np.load("data.npz")
    stored = load_results("out").replications(coefficients=True).query("n == 30 and replication == 4")
    np.testing.assert_allclose(np.linalg.lstsq(data["X"], data["y"])[0], stored["coef"].item())
    assert "2 scenarios match" in project.cli("replay", "out", "--replication", 4).err

    verified = project.cli("verify", "out", "--sample", 3)
    assert (verified.status, verified.out[:33]) == (0, "Verified: all 6 refitted fits agr")
    project.write("moved/own.py", (project.folder / "own.py").read_text().replace("shrink *", "1.001 *"))
    verified = project.cli("verify", "out", "--plugins", "moved")
    assert verified.status == 1
    assert "20 of 20 refitted fits disagree" in verified.out
    assert "own.py changed" in verified.err


def test_verify_exposes_a_method_that_remembers(project):
    project.code("seen = []\ndef warm(X, y):\n    seen.append(1)\n    return ols(X, y) + len(seen)")
    project.methods("warm")
    project.run()
    assert project.cli("verify", "out", "--jobs", 1).status == 1


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["run", "study.yaml", "--shard", "0/3"], "I from 1 to K"),
        (["run", "study.yaml", "--jobs", "0"], "jobs must be 1 or more"),
        (["run", "study.yaml", "--out", "own.py"], "is a file"),
        (["run", "study.yaml", "--out", "own.py/inside"], "cannot write"),
        (["run", "study.yaml", "--out", "site"], "belongs to something other than simstudy"),
        (["run", "study.yaml", "--scheduler", ""], "needs an address"),
        (["run", "absent.yaml"], "no study file"),
        (["verify", "."], "not a results folder"),
        (["verify", "future"], "later release"),
    ],
)
def test_bad_input_exits_with_2(project, words, complaint):
    project.study(methods={"Oracle": {"use": "oracle"}})
    project.write("site/manifest.json", '{"name": "a web page"}')
    project.write("future/manifest.json", '{"simstudy_format": 99}')
    refused = project.cli(*words)
    assert (refused.status, refused.out) == (2, "")
    assert complaint in refused.err


@pytest.mark.skipif(sys.platform == "win32", reason="only POSIX starts a process without it")
def test_a_closed_standard_output_is_named(project):
    process = project.start("run", "study.yaml", preexec_fn=lambda: os.close(1))
    assert "standard output is closed" in process.communicate()[1]
    assert process.returncode == 2


def test_jobs_are_sized_by_the_memory_limit(tmp_path, monkeypatch):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text("0::/batch/job\n")
    (tmp_path / "sys/fs/cgroup/batch/job").mkdir(parents=True)
    (tmp_path / "sys/fs/cgroup/batch/job/memory.max").write_text("max\n")
    (tmp_path / "sys/fs/cgroup/batch/memory.max").write_text("500000000\n")
    assert usable_memory(tmp_path) == 500_000_000
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "300")
    assert usable_memory(tmp_path) == 300 * 2**20
    assert default_jobs(load_study("table1")) == 1
