import random

import numpy as np


def echo(X, y, rng):
    return y[:4] + X[-1] + X.sum(axis=0) + y.sum() + rng.random() + np.random.random() + random.random()
