"""What the tests of the regressors share."""

import numpy as np
import pytest

from simstudy import LADLasso, MTELasso

both = pytest.mark.parametrize("regressor", [MTELasso, LADLasso])


def diffuse(seed, n=60, d=6):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) + rng.normal(size=(n, 1))
    return X, X @ (0.5 / np.arange(1, d + 1)) + rng.normal(size=n)
