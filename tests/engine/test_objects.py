"""Functions that are given as objects, as from a notebook."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from simstudy import run_study
from simstudy.plugins.objects import PYTHON

CELL = """
import os
import numpy as np
SHRINK = 0.5

def helper(X, y):
    return np.linalg.lstsq(X, y)[0]

def mine(X, y):
    print("fit", file=open(os.environ["CALLS"], "a"))
    return SHRINK * helper(X, y)
"""


def run(cell):
    notebook = {"__name__": "__main__"}
    exec(cell, notebook)
    study = {
        "replications": 3,
        "data": {"n": 9, "beta": [2], "error": {"constant": 0}},
        "methods": {"Mine": {"use": notebook["mine"]}},
        "measures": [{"name": "slope", "of": lambda fit: fit.coef[0]}],
    }
    return run_study(study, "out", jobs=1, checks=False).replications()["slope"]


def test_a_cell_run_again_refits_nothing_and_an_edit_to_anything_it_uses_does(project):
    np.testing.assert_allclose(run(CELL), 1)
    project.calls()
    run(f"# a comment\n\n{CELL}")
    assert not project.calls()
    np.testing.assert_allclose(run(CELL.replace("0.5", "2")), 4)
    assert run(CELL.replace("lstsq(X, y)", "lstsq(X, -y)")).tolist() == pytest.approx([-1] * 3)


def test_the_commands_and_an_archive_need_no_notebook(project):
    run(CELL)
    assert project.cli("verify", "out").status == 0
    assert "study.yaml" in project.cli("archive", "out", "s.zip").out
    shutil.unpack_archive("s.zip", "other")
    assert (
        "3 reused, 0 to compute" in project.cli("run", "other/study.yaml", "--out", "other/results/study").err
    )


def test_a_function_saved_by_another_python_is_refused_and_its_fits_still_open(project):
    run(CELL)
    for path in Path("out/store/objects").iterdir():
        path.write_bytes(path.read_bytes().replace(PYTHON.encode(), b"3.10"))
    verified = project.cli("verify", "out")
    assert verified.status == 2
    assert "saved by Python 3.10" in verified.err
    assert project.cli("table", "out").status == 0


def intercepts(function):
    study = {"replications": 2, "data": {"n": 9, "beta": [2]}, "methods": {"Mine": {"use": function}}}
    return set(run_study(study, "out", jobs=1, checks=False).replications()["intercept"].round(9))


CONFIG = """
    import threading
    LOCK = threading.Lock()
    LAM = 1
    def given(lam=1): return lam
    class Options:
        lam = 1
        def get(self): return 1
"""

# What a notebook has defined, and a cell that changes the result of `value` from 1 to 50.
SESSIONS = {
    "a module's variable": ("import config\ndef value(): return config.LAM", "config.LAM = 50"),
    "through another module": ("import config\nfrom tools import value", "config.LAM = 50"),
    "imported when called": (
        "def value():\n    import config\n    return config.LAM",
        "import config; config.LAM = 50",
    ),
    "a module's function": ("import tools\ndef value(): return tools.value()", "tools.value = lambda: 50"),
    "a class's attribute": (
        "from config import Options\ndef value(): return Options.lam",
        "Options.lam = 50",
    ),
    "a class's method": (
        "from config import Options\ndef value(): return Options().get()",
        "Options.get = lambda self: 50",
    ),
    "a function's default": (
        "import config\ndef value(): return config.given()",
        "config.given.__defaults__ = (50,)",
    ),
    "a function's attribute": ("def value(): return value.lam\nvalue.lam = 1", "value.lam = 50"),
    "a pilot model": (
        "from sklearn.dummy import DummyRegressor\npilot = DummyRegressor().fit([[0]], [1])\n"
        "def value(): return pilot.predict([[0]])[0]",
        "pilot.fit([[0]], [50])",
    ),
    "a cached helper": (
        "import functools\nK = 1\n@functools.lru_cache\ndef value(n=2): return value(n - 1) if n else K",
        "K = 50",
    ),
}


@pytest.mark.parametrize("case", SESSIONS)
def test_a_function_is_run_as_the_session_has_it(project, monkeypatch, case):
    project.write("config.py", CONFIG)
    project.write(
        "tools.py",
        "import config\nUNSET = object()\ndef value(lam=UNSET): return config.LAM if lam is UNSET else 0",
    )
    monkeypatch.syspath_prepend(project.folder)
    first_cell, change = SESSIONS[case]
    notebook = {"__name__": "__main__"}
    try:
        exec(f"from simstudy import Fit\n{first_cell}\ndef mine(X, y): return Fit([0], value())", notebook)
        assert intercepts(notebook["mine"]) == {1}
        files = project.files()
        assert (intercepts(notebook["mine"]), project.files()) == ({1}, files)
        exec(change, notebook)
        assert intercepts(notebook["mine"]) == {50}
    finally:
        for module in ("config", "tools"):
            sys.modules.pop(module, None)


def test_a_statistic_that_is_an_object_goes_into_the_archive(project):
    measure = {"name": "spread", "of": "me", "statistic": lambda values: values.std()}
    study = {"replications": 5, "data": {"n": 9, "beta": [2]}, "methods": {"OLS": "own.py:ols"}}
    run_study(study | {"measures": [measure]}, "out", jobs=1, checks=False)
    assert project.cli("archive", "out", "s.zip").status == 0
