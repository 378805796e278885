"""The published protocol against the R packages of its authors and of quantreg."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from simstudy.estimators.lad_lasso import fit_lad_lasso
from simstudy.estimators.mte import fit_mte

DATA = Path(__file__).parent / "data"
published_mte = partial(fit_mte, scale=1, start="lad", lam="log_n", refit=False)


@pytest.mark.parametrize(
    ("name", "fit", "tolerance"),
    [
        ("lad", partial(fit_lad_lasso, penalty="none"), 1e-6),
        ("lad_lasso", partial(fit_lad_lasso, scale=1, lam="log_n"), 1e-6),
        ("mte_t0.01_K2", partial(published_mte, t=0.01, order=2), 1e-3),
        ("mte_t0.1_K1", partial(published_mte, t=0.1, order=1), 1e-3),
    ],
)
def test_matches_r(name, fit, tolerance):
    expected = pd.read_csv(DATA / "fits.csv").query("fit == @name").filter(regex=r"b\d").to_numpy()
    sets = pd.read_csv(DATA / "datasets.csv").groupby("dataset")
    ours = np.array([fit(rows.filter(regex=r"x\d"), rows["y"], fit_intercept=False).coef for _, rows in sets])
    assert ours.shape == (12, 8)
    np.testing.assert_allclose(ours, expected, rtol=0, atol=tolerance)
    np.testing.assert_array_equal(ours == 0, expected == 0)
