"""What a notebook would run. Its function is given to the study as an object."""

import numpy as np

from simstudy import Fit, run_study

CUT = 0.3


def threshold(X, y):
    coef = np.linalg.lstsq(X, y)[0]
    return Fit(np.where(np.abs(coef) > CUT, coef, 0))


study = {"seed": 7, "replications": 10, "data": {"n": 30, "beta": [1, 0, 2]}, "methods": {"Cut": {"use": threshold}}}
run_study(study, "out")
