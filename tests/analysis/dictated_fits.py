"""Fits with a known bias, for the `dictated` fixture."""

import numpy as np
from scipy import stats

NOISE = stats.norm.ppf((np.arange(200) + 0.5) / 200)


def biased(bias):
    return [{"coef": [1 + bias + 0.1 * noise, 0], "stderr": [0.1, 0.1]} for noise in NOISE]
