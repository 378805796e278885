"""After any change, a run equals a fresh one or stops and says why."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from simstudy import load_results
from simstudy.plugins import dependencies

NEEDS_SH = pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")


@pytest.fixture
def checked(project):
    project.checks = True
    return project


def slopes(project, out="out"):
    return set(np.stack(project.fits(out)["coef"])[:, 0])


# The expression that a method returns, the file that it depends on, and that file's text around a number.
OBSERVED = {
    "json": ("__import__('json').load(open('s.json'))['k']", "s.json", '{"k": %d}'),
    "one row": ("np.loadtxt('deep/t.csv')[-1]", "deep/t.csv", "0\n" * 5000 + "%d\n"),
    "sys.path": ("sys.path.insert(0, 'lib') or __import__('far').K", "lib/far.py", "K = %d"),
    "exec": ("__import__('runpy').run_path('other.py')['K']", "other.py", "K = %d"),
    "program": ("int(os.popen('sh solve.sh').read())", "solve.sh", "echo %d"),
}


@pytest.mark.parametrize("case", OBSERVED)
def test_an_edit_to_what_a_method_used_is_named_with_no_fit_made_again(project, case):
    expression, name, text = OBSERVED[case]
    if name.endswith(".sh") and os.name == "nt":
        pytest.skip("needs a POSIX shell")
    project.code(f"def reads(X, y):\n    note()\n    return [{expression}] * 3")
    project.methods("reads", replications=2)
    project.write(name, text % 1)
    project.run()
    project.write(name, text % 2)
    assert f"Stale: reads, because {name} changed" in project.cli_run().err
    assert slopes(project) == {2}
    project.write(name, text % 1)
    project.calls()
    project.run()
    assert (project.calls(), slopes(project)) == ([], {1})


def test_a_file_that_a_generator_reads_counts(project):
    project.code("""
        def draw(rng):
            X = rng.normal(size=(9, 1))
            return Dataset(X, X[:, 0] * np.loadtxt("slope.csv"), [1], "identity")
    """)
    project.study(data={"use": "own.py:draw"})
    for slope in (1, 2):
        project.write("slope.csv", str(slope))
        project.run()
        assert list(slopes(project)) == pytest.approx([slope] * len(slopes(project)))


def test_a_librarys_version_counts(project, monkeypatch):
    def install(version):
        shutil.rmtree("site-packages", ignore_errors=True)
        project.write("site-packages/solver.py", f"K = {version}")
        about = f"site-packages/solver-{version}.0.dist-info"
        project.write(f"{about}/METADATA", f"Name: solver\nVersion: {version}.0\n")
        project.write(f"{about}/RECORD", "solver.py,,\n")
        return project.start("run", "study.yaml", "--out", "out", "--no-checks").communicate()[1]

    project.code("def wraps(X, y):\n    import solver\n    return [solver.K] * 3")
    project.methods("wraps")
    monkeypatch.setenv("PYTHONPATH", str(project.folder / "site-packages"), prepend=os.pathsep)
    install(1)
    assert "because solver was 1.0 and is 22.0" in install(22)
    assert slopes(project) == {22}


def test_a_release_that_changes_a_builtin_makes_that_one_stale(project, monkeypatch):
    project.study(methods={"A": "oracle", "B": "lad_lasso"}, replications=3)
    project.run()
    real = dependencies._builtin_version
    monkeypatch.setattr(
        dependencies, "_builtin_version", lambda name: "new" if name == "oracle" else real(name)
    )
    said = project.cli("check", "study.yaml", "--out", "out")
    assert "Stale: A, because simstudy's oracle changed" in said.err
    assert "3 reused, 3 to compute" in said.out


def test_numbas_cache_does_not_outlive_a_helper(project):
    project.code("""
        import numba
        from helper import inner

        @numba.njit(cache=True)
        def outer():
            return inner()

        def compiled(X, y):
            return [outer()] * 3
    """)
    project.methods("compiled", replications=1)
    for value in (1, 2):
        project.write("helper.py", f"import numba\n@numba.njit\ndef inner(): return {value}")
        project.run()
        assert slopes(project) == {value}


def test_parameters_that_a_plugin_can_tell_apart_have_their_own_fits(project):
    project.code(
        "def told(X, y, keep=1, by=None):\n    return [len(repr(keep)) + ord(min(list(by or 'a')[:1]))] * 3"
    )
    changes = [{"keep": 1}, {"keep": 1.0}, {"by": {"b": 0, "c": 0}}, {"by": {"c": 0, "b": 0}}]
    project.study(methods={f"M{n}": {"use": "own.py:told"} | each for n, each in enumerate(changes)})
    project.run()
    assert project.fits().groupby("method")["coef"].first().str[0].tolist() == [98, 100, 99, 100]


def test_a_changed_variable_never_mixes_old_with_new(checked, monkeypatch):
    checked.code("def told(X, y):\n    return [float(os.environ['TOLD'])] * 3")
    checked.methods("told")
    monkeypatch.setenv("TOLD", "1")
    checked.run()
    monkeypatch.setenv("TOLD", "2")
    assert "the environment variable TOLD changed" in checked.cli_run("--replications", 12).err
    assert slopes(checked) == {2}
    monkeypatch.setenv("TOLD", "3")
    checked.run(fresh=True, replications=4)
    checked.run()
    assert slopes(checked) == {3}


UNSEEN = "def unseen(X, y):\n    note()\n    return [int(os.popen('sh outer.sh').read())] * 3"


@NEEDS_SH
def test_what_cannot_be_observed_is_caught_by_fitting_again(checked):
    checked.code(UNSEEN)
    checked.methods("unseen")
    checked.write("outer.sh", ". ./inner.sh")
    checked.write("inner.sh", "echo 1")
    checked.run()
    checked.write("inner.sh", "echo 2")
    assert "Stale: unseen" in checked.cli_run().err
    assert slopes(checked) == {2}


@NEEDS_SH
def test_an_unobserved_edit_during_a_run_is_caught_at_its_end(checked):
    checked.code(UNSEEN)
    checked.methods("unseen")
    checked.write("outer.sh", 'if [ $(wc -l < "$CALLS") -lt 5 ]; then echo 1; else echo 2; fi')
    checked.run()
    assert slopes(checked) == {2}


def test_an_observed_edit_during_a_run_is_not_mixed_in(project):
    project.code("def slow(X, y):\n    note()\n    time.sleep(0.05)\n    return [np.loadtxt('k.txt')] * 3")
    project.methods("slow")
    project.write("k.txt", "1")
    process = project.start("run", "study.yaml", "--out", "out", "--jobs", 1, "--no-checks")
    project.wait_until(lambda: Path("calls").exists() and len(Path("calls").read_text()) > 12)
    project.write("new.txt", "2")
    Path("new.txt").replace("k.txt")
    assert "during the run, k.txt changed" in process.communicate()[1]
    assert slopes(project) == {2}


@pytest.mark.parametrize(
    "body",
    ["np.random.default_rng().random(3)", "SEEN.append(1) or np.full(3, len(SEEN))"],
    ids=["unseeded", "warm"],
)
def test_a_method_that_does_not_repeat_is_marked_and_not_refitted_for_ever(checked, body):
    checked.code(f"SEEN = []\ndef loose(X, y):\n    note()\n    return {body}")
    checked.methods("loose", tables={"other": {"measures": "csr"}})
    checked.run()
    checked.calls()
    assert "10 reused, 0 to compute" in checked.cli_run().err
    assert not checked.calls()
    for name in ("table.md", "table.tex", "tables/other.md", "macros.tex"):
        assert "not reproducible" in Path("out", name).read_text()


@NEEDS_SH
def test_a_fresh_shard_from_a_slow_clock_still_replaces_the_old_one(checked, monkeypatch):
    checked.code(UNSEEN)
    checked.methods("unseen", replications=4)
    checked.write("outer.sh", ". ./inner.sh")
    checked.write("inner.sh", "echo 1")
    checked.run()
    checked.write("inner.sh", "echo 2")
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: 10**18)
        checked.cli_run("--fresh", "--shard", "1/2", out="elsewhere")
    shutil.copytree("elsewhere", "out", dirs_exist_ok=True)
    checked.run()
    assert slopes(checked) == {2}


def test_two_fresh_shards_at_once_keep_each_others_fits(project):
    project.run()
    words = "run", "study.yaml", "--out", "out", "--jobs", 1, "--fresh", "--shard"
    assert [each.wait() for each in [project.start(*words, shard) for shard in ("1/2", "2/2")]] == [0, 0]
    assert "10 reused, 0 to compute" in project.cli_run().err


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_rebuilt_library_counts(project):
    project.code("def native(X, y):\n    return [ctypes.CDLL(os.path.abspath('k.so')).k()] * 3")
    project.methods("native", replications=1)
    for value in (1, 2):
        source = f"int k(void) {{ return {value}; }}"
        subprocess.run(["cc", "-shared", "-xc", "-", "-o", "k.so"], input=source, text=True, check=True)
        project.run()
        assert slopes(project) == {value}


MIXED = """
def mixed(X, y, by=1):
    if os.path.exists("fatal") and y[0] > 0:
        os.kill(os.getppid(), signal.SIGKILL)
        time.sleep(60)
    hidden = int(os.popen("sh outer.sh").read())
    return by * ols(X, y) + CODE + np.loadtxt("k.txt") + float(os.environ["TOLD"]) + hidden
"""


@NEEDS_SH
@pytest.mark.parametrize("seed", range(int(os.environ.get("SIMSTUDY_HISTORIES", 4))))
def test_any_history_ends_as_a_fresh_run_does(checked, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    edits = {
        "code": lambda k: checked.code(MIXED.replace("CODE", str(k))),
        "file": lambda k: checked.write("k.txt", str(10 * k)),
        "variable": lambda k: monkeypatch.setenv("TOLD", str(100 * k)),
        "hidden": lambda k: checked.write("inner.sh", f"echo {1000 * k}"),
        "study": lambda k: checked.study(
            methods={"M": {"use": "own.py:mixed", "by": 1 + k // 2}}, replications=4 + 3 * k
        ),
    }

    def killed():
        checked.write("fatal", "")
        subprocess.run(
            [sys.executable, "-m", "simstudy", "run", "study.yaml", "--out", "out"], capture_output=True
        )
        Path("fatal").unlink()

    runs = [
        lambda: checked.run(replications=int(rng.integers(1, 12))),
        lambda: checked.run(replications=int(rng.integers(1, 12)), fresh=True),
        lambda: checked.cli_run("--shard", f"{rng.integers(1, 3)}/2"),
        lambda: checked.cli_run("--shard", f"{rng.integers(1, 3)}/2", "--fresh"),
        lambda: checked.cli("compact", "out", "--yes"),
        killed,
    ]
    checked.write("outer.sh", ". ./inner.sh")
    for edit in edits.values():
        edit(0)
    checked.run()
    for run in rng.permutation(len(runs))[:4]:
        edits[rng.choice(list(edits))](int(rng.integers(3)))
        runs[run]()
    checked.run()
    assert checked.equals_fresh()
    assert not load_results("out").analysis.outdated


def test_a_file_that_a_method_updates_is_its_output(project):
    project.code("""
        def counting(X, y):
            with open("count.txt", "r+") as file:
                file.write(file.read(1))
            return ols(X, y)
    """)
    project.methods("counting")
    project.write("count.txt", "x")
    project.run()
    assert "10 reused, 0 to compute" in project.cli_run().err
