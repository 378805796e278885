"""A regression on one dummy with few treated rows, and five standard errors for its slope."""

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf


def generate(rng, sigma, n=30, treated=3):
    """The treated rows have standard deviation 1, and the others sigma. There is no effect."""
    dummy = (np.arange(n) < treated).astype(int)
    return pd.DataFrame({"treated": dummy, "y": rng.normal(0, np.where(dummy, 1, sigma))})


def standard_errors(data):
    """One fit serves all five. With use_t=False, each tests by the normal law."""
    fit = smf.ols("y ~ treated", data).fit(use_t=False)
    robust = {name: fit.get_robustcov_results(name) for name in ("HC0", "HC1", "HC2", "HC3")}
    return {"Conventional": fit, **robust}
