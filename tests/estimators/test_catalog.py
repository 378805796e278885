"""Finding, checking and compiling the built-in methods."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import simstudy
from simstudy.estimators.catalog import METHODS, check_method

NEW_METHOD = """
import numpy as np
from simstudy.estimators.compiling import Vector, kernel
from simstudy.estimators.kernels.added import doubled
from simstudy.estimators.parameters import between, builtin
from simstudy.records import Fit

@kernel
def _first(y: Vector) -> float:
    return doubled(y[0])

@builtin(share=between(0, 1).also("half"))
def fit_added(X, y, *, share="half"):
    return Fit(np.zeros(1), _first(y))
"""
HELPER = "from simstudy.estimators.compiling import inner\n@inner\ndef doubled(x: float): return 2 * x\n"
FIT = """
import numpy as np
from simstudy.estimators.rivals.added import fit_added
print(fit_added(None, np.ones(1)).intercept)
"""


def start(script, folder=None, **environment):
    command, pipe = [sys.executable, "-c", script], subprocess.PIPE
    return subprocess.Popen(
        command, cwd=folder, env=os.environ | environment, text=True, stdout=pipe, stderr=pipe
    )


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A copy of the package with one more method."""
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(simstudy.__file__).parent, tmp_path / "simstudy", ignore=ignored)
    (tmp_path / "simstudy/estimators/rivals/added.py").write_text(NEW_METHOD)
    (tmp_path / "simstudy/estimators/kernels/added.py").write_text(HELPER)
    return tmp_path


def test_kernels_compile_once_for_each_processor_and_again_after_a_callee_is_edited(package):
    ensure = """
import sys
from simstudy.estimators.rehearsal import rehearse
from simstudy.estimators.catalog import METHODS, BuiltinMethod
METHODS["added"] = BuiltinMethod("rivals.added", version=1)
rehearse("added", {"share": 0.5})
print("numba" in sys.modules)
"""
    assert "compiling" in start(ensure, package).communicate()[1]
    assert start(ensure, package).communicate() == ("False\n", "")
    together = [start(FIT, package, NUMBA_CPU_NAME="generic") for _ in range(3)]
    outs, errs = zip(*(process.communicate() for process in together), strict=True)
    assert (outs, "".join(errs).count("compiling")) == (("2.0\n",) * 3, 1)
    (package / "simstudy/estimators/kernels/added.py").touch()  # the cached caller gets a new callee
    assert start(FIT, package).communicate()[0] == "2.0\n"
    (package / "simstudy/estimators/kernels/added.py").write_text(HELPER.replace("2 *", "30 *"))
    assert start(FIT, package).communicate()[0] == "30.0\n"


def test_a_rule_belongs_to_its_method():
    check_method("huber_lasso", {"k": 2, "lam": 0.1})
    with pytest.raises(ValueError, match="norm must be 'huber' or 'bisquare', not 'tukey'"):
        check_method("m", {"norm": "tukey"})


def test_fits_are_the_same_without_the_compiler():
    script = """
import json, numpy as np
from simstudy.estimators.catalog import METHODS, method_function
rng = np.random.default_rng(0)
X = rng.normal(size=(30, 3))
y = 3 * X[:, 0] + rng.standard_t(3, size=30)
calls = [(name, {}) for name in METHODS if name != "oracle"] + [("mte", {"t": 0.0, "lam": "log_n"})]
print(json.dumps([method_function(name)(X, y, **given).coef.tolist() for name, given in calls]))
"""
    compiled, (interpreted, said) = (
        start(script).communicate()[0],
        start(script, NUMBA_DISABLE_JIT="1").communicate(),
    )
    assert said == ""
    assert len(json.loads(compiled)) == len(METHODS)
    np.testing.assert_allclose(json.loads(interpreted), json.loads(compiled), atol=1e-5)
