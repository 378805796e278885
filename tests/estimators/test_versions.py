"""A built-in method's version changes whenever its fits do, so that stored fits go stale.

After raising a version in the catalog, run this file as a script to record the new fits.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from simstudy import Truth
from simstudy.estimators.catalog import METHODS, method_function

RECORD = Path(__file__).parent / "data/versions.json"
SHAPES = [(25, 4), (80, 8), (40, 60)]
NEEDS_MORE_ROWS_THAN_COLUMNS = {"m", "mm", "esl_lasso"}
TABLE_1 = {"scale": 1, "lam": "log_n", "fit_intercept": False}
FURTHER_SETTINGS = {
    "mte": [TABLE_1 | {"t": "min_variance", "start": "lad", "refit": False}],
    "lad_lasso": [TABLE_1],
}


def probe_data(n, d):
    """A weak and two strong slopes, with a tenth of the responses shifted."""
    rng = np.random.Generator(np.random.PCG64(n))
    X = rng.normal(size=(n, d))
    beta = np.zeros(d)
    beta[:3] = 2, -1, 0.3
    clean = np.arange(n) >= n // 10
    y = X @ beta + rng.normal(size=n) + 8 * ~clean
    return X, y, Truth(beta, np.eye(d), clean)


def probe_fits(name):
    """The numbers that a study would store of a few fits."""
    fits = []
    for n, d in SHAPES:
        X, y, truth = probe_data(n, d)
        settings = [{"truth": truth} if name == "oracle" else {}]
        if d < n:
            settings += FURTHER_SETTINGS.get(name, [])
        elif name in NEEDS_MORE_ROWS_THAN_COLUMNS:
            continue
        for parameters in settings:
            fit = method_function(name)(X, y, **parameters)
            parts = [fit.coef, fit.intercept, fit.stderr, fit.outliers, fit.df]
            numbers = np.hstack([part for part in parts if part is not None])
            fits.append(np.nan_to_num(numbers, posinf=-1).round(8).tolist())
    return fits


@pytest.mark.parametrize("name", METHODS)
def test_fits_are_those_recorded_for_the_declared_version(name):
    recorded = json.loads(RECORD.read_text("utf-8"))[name]
    assert recorded["version"] == METHODS[name].version, "record the new version's fits: run this file"
    for now, then in zip(probe_fits(name), recorded["fits"], strict=True):
        advice = f"the fits of {name} have changed, so raise its version in estimators/catalog.py"
        np.testing.assert_allclose(now, then, atol=1e-5, err_msg=advice)


if __name__ == "__main__":
    record = json.loads(RECORD.read_text("utf-8"))
    for name, method in METHODS.items():
        if record.get(name, {}).get("version") != method.version:
            record[name] = {"version": method.version, "fits": probe_fits(name)}
    lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in record.items()]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
