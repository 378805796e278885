import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy import Dataset, Fit, load_results
from simstudy.kinds.regression.datasets import checked_dataset
from simstudy.kinds.regression.fits import fit_values
from simstudy.plugins.returns import BadReturn
from simstudy.records.streams import stream


def checked_fit(result, names=()):
    return fit_values(result, np.ones((4, 3)), names, lambda: None)


def replication_finder(project):
    """Source for `which(y)`, by which a plug-in tells the replication that it is in."""
    project.study(methods={"Any": "oracle"})
    firsts = [float(project.data(r).training().y[0]) for r in range(1, 11)]
    return f"\n        def which(y):\n            return {firsts}.index(y[0]) + 1\n"


def test_errors_are_counted_never_redrawn_and_can_be_replayed(project):
    project.code(
        replication_finder(project)
        + """
        def fragile(X, y):
            note(which(y))
            if which(y) in (2, 5, 9):
                raise ZeroDivisionError("singular \\x1b[2J")
            return np.linalg.lstsq(X, y)[0]
        """
    )
    project.methods("fragile")
    done = project.cli_run()
    assert done.status == 0
    assert project.calls() == [str(r) for r in range(1, 11)]
    assert "3 of 10 fits failed" in done.out
    assert "\x1b" not in done.err
    assert load_results("out").summary()[["used", "failed"]].drop_duplicates().values.tolist() == [[7, 3]]

    [command] = [
        shlex.split(line, posix=os.name == "posix")[1:]
        for line in done.err.splitlines()
        if "simstudy replay" in line
    ]
    replayed = project.cli(*command, "--save", "data.csv")
    assert replayed.status == 1
    assert project.calls() == ["2"]
    assert "in fragile" in replayed.err
    assert np.loadtxt("data.csv", delimiter=",", skiprows=1).shape == (20, 4)


@pytest.mark.parametrize("jobs", [1, 2])
def test_hangs_and_crashes_are_recorded_and_the_rest_finish(project, jobs):
    project.code(
        replication_finder(project)
        + """
        def wild(X, y):
            match which(y):
                case 2:
                    note(start_program())
                    hang()
                case 4: os._exit(0)
                case 6: segfault()
                case 7: sys.exit(1)
                case 8: return [1, np.nan, 0]
                case 9: return [1, 2]
            return ols(X, y)
        """
    )
    project.methods("wild", timeout=5)
    statuses = project.run(jobs=jobs).replications()["status"]
    assert " ".join(statuses) == "ok timeout ok crash ok crash error error error ok"
    [orphan] = set(project.calls()) - {"fit"}
    project.wait_until(lambda: not project.is_running(int(orphan)), seconds=10)


def test_a_worker_killed_from_outside_is_no_failure_unless_it_happens_again(project):
    project.code(
        replication_finder(project)
        + """
        def victim(X, y):
            if which(y) == 7 or (which(y) == 3 and not os.path.exists("once")):
                open("once", "w").close()
                kill_self()
            return ols(X, y)
        """
    )
    project.methods("victim")
    fits = project.run().replications()
    assert fits.query("status != 'ok'")[["replication", "status"]].values.tolist() == [[7, "crash"]]


def test_a_longer_timeout_retries_timeouts_and_a_missing_file_is_looked_for_again(project):
    project.code("""
        def needy(X, y):
            if os.path.exists("stuck"):
                hang()
            return np.loadtxt("coefficients.txt")
    """)
    project.methods("needy", replications=1, timeout=0.1)
    project.write("stuck", "")
    done = project.cli_run()
    assert done.status == 1
    assert "needy has no successful fit" in done.err
    assert "0 to compute" in project.cli_run().err
    project.methods("needy", replications=1, timeout=60)
    Path("stuck").unlink()
    assert "of which 1 timed out before" in project.cli_run().err
    project.write("coefficients.txt", "1 2 0")
    assert project.cli_run().status == 0


def test_a_methods_own_errors_are_kept_until_a_retry_is_asked_for(project):
    project.code("def never(X, y):\n    note()\n    raise ValueError")
    project.methods("never", replications=2)
    for options, count in (({}, 2), ({}, 0), ({"retry_failed": True}, 2)):
        project.run(**options)
        assert len(project.calls()) == count


def test_what_the_machine_prevented_is_no_failure_and_is_tried_again(project):
    project.code("""
        def greedy(X, y):
            return np.ones(2**50 if os.path.exists("crowded") and y[0] > 0 else 3)

        def looked_up(fit, truth):
            return float(open("number.txt").read())
    """)
    project.methods("greedy", measures=["own.py:looked_up"])
    project.write("crowded", "")
    done = project.cli_run()
    assert (done.status, "the machine prevented" in done.out) == (1, True)
    assert not load_results("out").summary()["failed"].any()
    Path("crowded").unlink()
    project.write("number.txt", "7")
    assert project.run().summary().iloc[-1][["value", "used"]].tolist() == [7, 10]


def test_a_closed_pipe_fails_no_method_that_prints(project):
    project.code("def chatty(X, y):\n    print('x' * 5000)\n    return ols(X, y)")
    project.methods("chatty", replications=100)
    command = [sys.executable, "-m", "simstudy", "run", "study.yaml", "--out", "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.readline()
        process.stdout.close()
    assert process.returncode == 0
    assert set(project.fits()["status"]) == {"ok"}


def test_a_file_with_a_hyphen_may_use_process_pools(project):
    project.write("my-method.py", """
        import sys
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context
        from joblib import Parallel, delayed

        def double(x):
            return 2 * x

        def fit(X, y):
            method = "spawn" if sys.platform == "win32" else "forkserver"
            with ProcessPoolExecutor(1, get_context(method)) as pool:
                first = pool.submit(double, 1).result()
            return [first, *Parallel(2)(delayed(double)(x) for x in (2, 3))]
    """)  # fmt: skip
    project.study(methods={"Mine": "my-method.py:fit"}, replications=1, timeout=60)
    project.run()
    assert project.fits()[["message", "coef"]].map(list).values.tolist() == [[[], [2, 4, 6]]]


def test_the_built_in_methods_work_without_compiling(project, monkeypatch):
    project.study(methods={"MTE": "mte", "LAD": "lad_lasso"}, replications=1)
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    project.start("run", "study.yaml", "--out", "out").communicate()
    assert set(project.fits()["status"]) == {"ok"}


def test_each_fit_has_one_thread(project, monkeypatch):
    project.code("""
        def counting(X, y):
            from threadpoolctl import threadpool_info
            note(max(pool["num_threads"] for pool in threadpool_info()))
            return [0, 0, 0]
    """)
    project.methods("counting", replications=1)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "16")
    project.run()
    assert project.calls() == ["1"]


def test_a_read_only_install_with_no_cache_compiles_once_for_four_workers(project):
    shutil.copytree(Path(simstudy.__file__).parent, "simstudy", ignore=shutil.ignore_patterns("__pycache__"))
    for cache in ("simstudy/estimators/__pycache__", "cache"):
        project.write(cache, "a file in the way, which stops even root")
    environment = os.environ | {
        "XDG_CACHE_HOME": "cache",
        "NUMBA_CACHE_DIR": "",
        "TMPDIR": str(project.folder),
    }
    project.study(methods={"Oracle": "oracle"}, replications=200)
    process = project.start("run", "study.yaml", "--out", "out", "--jobs", 4, env=environment)
    _, err = process.communicate()
    assert (process.returncode, err.count("compiling")) == (0, 1), err
    assert set(load_results("out").summary()["used"]) == {200}


def test_a_generator_that_fails_or_crashes_fails_that_replication_for_every_method(project):
    project.code("""
        def draw(rng):
            u = rng.random()
            if u < 0.3:
                raise RuntimeError("no luck")
            if u > 0.9:
                os._exit(5)
            X = rng.normal(size=(20, 2))
            return Dataset(X, X[:, 0], [1, 0], np.eye(2))
    """)
    methods = {"A": {"use": "own.py:ols"}, "B": {"use": "own.py:ols", "shrink": 0.5}}
    project.study(data={"use": "own.py:draw"}, methods=methods, replications=14)
    results = project.run()
    key = results.study.scenarios[0].data.draw_key
    luck = np.array([stream(key, r).random() for r in range(1, 15)])
    assert (luck < 0.3).any() and (luck > 0.9).any()
    expected = np.where((luck < 0.3) | (luck > 0.9), "no data", "ok").tolist()
    assert list(results.replications().sort_values(["method", "replication"])["status"]) == expected * 2
    assert set(results.summary()["used"]) == {expected.count("ok")}


@pytest.mark.parametrize(
    ("result", "complaint"),
    [
        (None, "returned None as coefficients"),
        ([1, np.inf, 0], "NaN or infinity"),
        ([1, None, 0], "NaN or infinity"),
        ([0.5, 1, 2, 0], r"4 coefficients, not 3; an intercept goes in Fit"),
        (np.ones((3, 3)), "3 by 3 coefficients"),
        (np.ones(3) * 1j, "array of complex128"),
        (["1", "2", "3"], "not real numbers"),
        (np.ma.masked_equal([1.0, 2, 0], 0), "masked entries"),
        ((np.ones(3), 0.5), "a tuple"),
        (Fit([1, 2, 0], intercept=np.nan), "nan as an intercept"),
        (Fit([1, 2, 0], stderr=[1, 1]), "2 standard errors, not 3"),
        (Fit([1, 2, 0], outliers=[0, 3]), "2 flags as outliers, not 4"),
        (Fit([1, 2, 0], outliers=[0, 1, 2, 3]), "not one True or False for each row"),
        (Fit([1, 2, 0], extras=[1]), "not a dict"),
        (np.array([True, True, False]), "True and False as coefficients"),
        (pd.Series([1, 2, 0], ["c", "a", "b"]), "does not say which columns"),
    ],
)
def test_what_is_not_a_fit_is_a_failure(result, complaint):
    with pytest.raises(BadReturn, match=complaint):
        checked_fit(result)


@pytest.mark.parametrize("coef", [(1, 2, 0), np.array([[1], [2], [0]]), np.array([1, 2, 0], np.float32)])
def test_coefficients_may_come_in_any_plain_form(coef):
    fit = checked_fit(Fit(coef, np.array([0.5])))
    assert (np.frombuffer(fit["coef"].tobytes()).tolist(), fit["intercept"]) == ([1, 2, 0], 0.5)


@pytest.mark.parametrize("index", [[2, 0, 1], ["x3", "x1", "x2"], ["c", "a", "b"]])
def test_labelled_coefficients_go_by_their_labels(index):
    assert checked_fit(pd.Series([0, 1, 2], index), names=("a", "b", "c"))["coef"].tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    ("result", "complaint"),
    [
        ((np.ones((4, 2)), np.ones(4)), r"not a simstudy\.Dataset"),
        (Dataset(np.ones(4), np.ones(4), [1], np.eye(1)), "not n by d"),
        (Dataset(np.ones((4, 2)), np.ones(3), [1, 0], np.eye(2)), "3 responses, not 4"),
        (Dataset(np.ones((4, 2)), np.ones(4), [1], np.eye(2)), "1 true coefficients, not 2"),
        (Dataset(np.ones((4, 2)), np.ones(4), [1, 0], np.ones(2)), "second moment of shape"),
    ],
)
def test_what_is_not_a_data_set_is_a_failure(result, complaint):
    with pytest.raises(BadReturn, match=complaint):
        checked_dataset(result)


def test_verify_does_not_count_a_refit_that_times_out_as_agreeing(project):
    project.code("""
        import time
        def slow(X, y):
            time.sleep(1)
            return [1, 2, 0]
    """)
    for timeout in (60, 0.2):
        project.methods("slow", replications=1, timeout=timeout)
        project.run()
    verified = project.cli("verify", "out")
    assert verified.status == 1
    assert "incomplete: 1 fit timed out" in verified.out
