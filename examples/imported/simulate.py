"""Writes estimates.csv. It stands in for a simulation in any other program."""

from pathlib import Path

import numpy as np
import pandas as pd

EFFECT = 0.5

rng = np.random.default_rng(1)
rows = []
for n in (20, 80):
    for trial in range(1, 101):
        baseline = rng.normal(size=n)
        treated = np.arange(n) % 2
        outcome = EFFECT * treated + baseline + rng.normal(size=n)
        for analysis, covariates in {"Unadjusted": [], "Adjusted": [baseline]}.items():
            X = np.column_stack([treated, np.ones(n), *covariates])
            coef, [residual_sum], *_ = np.linalg.lstsq(X, outcome)
            df = n - X.shape[1]
            se = np.sqrt(residual_sum / df * np.linalg.inv(X.T @ X)[0, 0])
            rows.append({"n": n, "trial": trial, "analysis": analysis, "effect": coef[0], "se": se, "df": df})
pd.DataFrame(rows).round(4).to_csv(Path(__file__).with_name("estimates.csv"), index=False)
