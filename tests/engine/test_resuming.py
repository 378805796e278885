import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from simstudy import load_results
from simstudy.errors import InputError


def test_finished_fits_are_stored_within_five_seconds(project):
    project.code("""
        def slow(X, y):
            time.sleep(0.25)
            return ols(X, y)
    """)
    project.methods("slow", replications=1000)
    process = project.start("run", "study.yaml", "--out", "out", "--jobs", 1)
    project.wait_until(project.files)
    process.kill()
    assert 0.25 * load_results("out").analysis.store.files[0].length <= 5


def test_more_replications_fit_only_the_new_and_fewer_fit_none(project):
    project.run(replications=20)
    twenty = project.outputs()
    project.calls()
    said = project.cli_run("--replications", 100).err
    assert "20 reused, 80 to compute" in said
    assert len(project.calls()) == 80
    project.study(replications=100)
    assert project.equals_fresh()
    project.run(replications=20)
    assert not project.calls()
    assert project.outputs() == twenty


def test_order_labels_spelling_and_defaults_refit_nothing(project):
    project.write("study.yaml", """
        seed: 1
        replications: 5
        grid: {n: [20, 30], s: [0.2, 0.5]}
        data: {n: $n, beta: [1, 2, 0]}
        methods:
          A: {use: own.py:ols}
          B: {use: own.py:ols, shrink: $s}
    """)  # fmt: skip
    first = project.run().summary()
    assert len(project.calls()) == 2 * 3 * 5  # A does not depend on s
    project.write("study.yaml", """
        methods:
          Shrunk: {shrink: $factor, use: ./own.py:ols}
          Plain: {use: own.py:ols, shrink: 1.0}
        data: {beta: [1.0, 2], d: 3, n: $size}
        grid: {factor: [0.50, 0.20], size: {large: 30, small: 20}}
        replications: 5
        seed: 1
    """)  # fmt: skip
    second = project.run().summary()
    assert not project.calls()
    assert sorted(first["value"]) == sorted(second["value"])


def test_a_changed_design_reports_no_old_fit_and_deletes_none(project):
    def design(weight):
        error = {"mixture": [{"normal": {}}, {"weight": weight, "normal": {"sd": 9}}]}
        project.study(data={"n": 20, "beta": [1, 2, 0], "error": error})

    design(0.2)
    project.run()
    old = project.outputs()
    design(0.3)
    assert "Stale: OLS, because the data changed (error)" in project.cli_run().err
    assert project.outputs() != old
    assert project.equals_fresh()
    design(0.2)
    project.run()
    assert not project.calls()
    assert project.outputs() == old


def test_an_edit_refits_that_method_alone_and_says_why(project):
    project.write("mine.py", """
        def scaled(X, y):
            from lib.tuning import FACTOR
            from own import note
            note("scaled")
            return [FACTOR] * 3
    """)  # fmt: skip
    project.write("lib/tuning.py", "FACTOR = 1")
    project.study(methods={"OLS": {"use": "own.py:ols"}, "Scaled": {"use": "mine.py:scaled"}})
    project.run()
    project.calls()
    project.write("lib/tuning.py", "FACTOR = 2")  # the same size and second, which fools __pycache__
    assert "Stale: Scaled, because lib/tuning.py changed" in project.cli_run().err
    assert project.calls() == ["scaled"] * 10
    fits = load_results("out").replications(coefficients=True)
    assert list(fits["coef"].iloc[-1]) == [2, 2, 2]


def test_two_runs_at_once_count_each_replication_once(project):
    project.code("def slow(X, y):\n    time.sleep(0.02)\n    return ols(X, y)")
    project.methods("slow", replications=40)
    both = [project.start("run", "study.yaml", "--out", "out", "--jobs", 1) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    assert list(load_results("out").replications()["replication"]) == list(range(1, 41))
    assert project.equals_fresh()


def test_two_threads_can_each_run_a_study(project):
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(project.run, ["one", "two"]))
    assert project.outputs("one") == project.outputs("two")


def test_shards_on_one_disk_or_copied_together_equal_one_run(project):
    for shard, out in (("1/3", "out"), ("2/3", "out"), ("3/3", "elsewhere")):
        done = project.cli_run("--shard", shard, out=out)
        assert (done.status, done.out) == (0, "")
    assert len(project.calls()) == 10
    assert not (project.folder / "out/summary.csv").exists()
    shutil.copytree("elsewhere", "out", dirs_exist_ok=True)
    project.run()
    assert not project.calls()
    assert project.equals_fresh()


def test_fresh_replaces_only_what_it_recomputes(project, monkeypatch):
    project.code("def told(X, y):\n    return Fit(ols(X, y), float(os.environ['TOLD']))")
    project.methods("told")
    monkeypatch.setenv("TOLD", "1")
    project.run()
    monkeypatch.setenv("TOLD", "2")
    project.cli_run("--fresh", "--replications", 4)
    project.cli_run("--fresh", "--shard", "3/7")
    project.calls()
    assert list(project.run().replications()["intercept"]) == [2, 2, 2, 2, 1, 1, 1, 1, 1, 2]
    assert not project.calls()
    project.run(fresh=True)
    assert len(project.files()) == 1


def test_truncated_files_are_named_and_only_their_fits_redone(project):
    project.run(replications=4)
    project.run()
    whole = project.outputs()
    victim = project.files()[0]
    victim.write_bytes(victim.read_bytes()[:200])
    assert victim.name in project.cli("table", "out").err
    assert project.cli("verify", "out").status == 1

    manifest = project.folder / "out/manifest.json"
    manifest.write_text(manifest.read_text()[:100])
    with pytest.raises(InputError, match=r"manifest\.json is damaged"):
        load_results("out")
    project.calls()
    assert victim.name in project.cli_run().err
    assert len(project.calls()) == 4
    assert project.outputs() == whole
    assert "damaged" not in project.cli_run().err


def test_a_full_disk_is_named_and_what_was_complete_is_kept(project):
    resource = pytest.importorskip("resource", reason="only POSIX limits the size of files")
    project.run(replications=4)
    kept = project.files()
    size = kept[0].stat().st_size - 300  # room for the outputs' notices, and not for more fits
    Path("out/table.tex").unlink()
    Path("out/macros.tex").unlink()
    full = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))  # noqa: E731
    process = project.start("run", "study.yaml", "--out", "out", "--jobs", 1, preexec_fn=full)
    _, err = process.communicate()
    assert process.returncode == 2
    assert "cannot write out/store/" in err
    assert "Traceback" not in err
    assert sorted(path for path in project.folder.glob("out/store/*") if path.is_file()) == kept
    project.calls()
    project.run()
    assert len(project.calls()) == 6


def test_a_precision_study_equals_a_fresh_one_whatever_the_store_held(project):
    grid = {"grid": {"n": [8, 200]}, "data": {"n": "$n", "beta": [1, 2, 0]}}
    project.study(replications=333, **grid)
    project.run()
    project.study(replications={"min": 20, "max": 5000, "mcse": {"me_median": 0.02}}, **grid)
    rows = project.run(jobs=2).summary().query("measure == 'me_median'")
    assert rows["used"].iloc[0] > 333 > rows["used"].iloc[1] == 20
    assert (rows["mcse"] <= 0.02).all()
    assert project.equals_fresh()
    refused = project.cli_run("--shard", "1/2")
    assert refused.status == 2
    assert "precision" in refused.err
