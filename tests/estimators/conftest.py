import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(2016)


@pytest.fixture
def regression(rng):
    """Draws X, y and beta, with correlated columns of unequal scale and a share of wild responses."""

    def draw(n=120, d=6, wild=0.15, beta=(3, -2, 1.5)):
        X = rng.normal(size=(n, d))
        X[:, 1:] += 0.5 * X[:, :-1]
        units = np.geomspace(0.5, 4, d)
        beta = np.append(beta, np.zeros(d - len(beta)))
        y = 2 + X @ beta + rng.normal(size=n)
        y[: round(wild * n)] += rng.normal(15, 3, round(wild * n))
        return X * units, y, beta / units

    return draw
