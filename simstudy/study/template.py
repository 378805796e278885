"""The studies that `simstudy init` writes."""

import json
from pathlib import Path

_REGRESSION = """\
# A Monte Carlo study. Try it with `simstudy check FILE`, `simstudy run FILE` and `simstudy report DIR`.
# Results go to results/<this file's name>, unless you add `name:` or pass --out.
seed: 1
replications: 200         # raise it later: only the new ones are fitted

grid:                     # factors, crossed; $n stands for the level under data or methods
  n: [50, 200]
  errors:                 # a level can be a label for any value
    normal: {normal: {sd: 1}}
    contaminated:
      mixture:
        - {weight: 0.9, normal: {sd: 1}}
        - {weight: 0.1, normal: {mean: 10, sd: 5}, contaminant: true}

data:                     # y = x'beta + error
  n: $n
  beta: [3, 1.5, 0, 0, 2]
  d: 8                    # pads beta with zeros
  x: {normal: {cov: {ar1: 0.5}}}
  error: $errors
  # outliers: {fraction: 0.1, x: {normal: {mean: 10}}}
  # test: 1000            # held-out rows, for measures such as rmspe

methods:                  # label: what to run, with its parameters
  MTE: {use: mte}
  LAD: {use: lad_lasso}
  Lasso: {use: ls_lasso}
  # Mine: {use: my_method.py:fit, alpha: 0.1}    # fit(X, y, alpha) returns the d coefficients
  # Huber: {use: "statsmodels.api:RLM"}
  # In R: {use: rivals.R:fit}

# measures: [tpr, fpr]    # besides the selection rates and the median and MAD of model error
"""

_ESTIMATION = """\
# A Monte Carlo study. Try it with `simstudy check FILE`, `simstudy run FILE` and `simstudy report DIR`.
# Results go to results/<this file's name>, unless you add `name:` or pass --out.
seed: 1
replications: 200         # raise it later: only the new ones are fitted

grid:                     # factors, crossed; $n stands for the level under data or methods
  n: [20, 80]
  effect: [0, 0.5]

data:
  use: {generate}
  n: $n                   # the generator's parameters
  effect: $effect
  truth: {{trt: $effect}}   # each estimand and its true value

methods:                  # label: what to run, with its parameters
  Difference: {{use: {difference}}}
  Welch: {{use: {welch}}}
  Adjusted: {{use: {adjusted}}}

measures: [reject]        # besides bias, standard errors and coverage
"""

_IN_PYTHON = """\
import numpy as np
import pandas as pd
from scipy import stats

from simstudy import Estimate


def generate(rng, n, effect):
    # Draw everything from rng. What this returns is each method's data.
    trt = np.arange(n) % 2
    baseline = rng.normal(size=n)
    y = effect * trt + baseline + rng.normal(size=n)
    return pd.DataFrame({"trt": trt, "baseline": baseline, "y": y})


def difference(data):
    # Any estimator can return its own numbers.
    groups = data.groupby("trt")["y"]
    means = groups.mean()
    variance = (groups.var() / groups.size()).sum()
    return Estimate(means[1] - means[0], stderr=np.sqrt(variance))


def welch(data):
    # A test from scipy, or a fit from statsmodels, is a result as it stands.
    return stats.ttest_ind(data.y[data.trt == 1], data.y[data.trt == 0], equal_var=False)
"""

_IN_R = """\
# What this returns is each method's data. simstudy sets the seed.
generate <- function(n, effect) {
  trt <- seq_len(n) %% 2
  baseline <- rnorm(n)
  data.frame(trt = trt, baseline = baseline, y = effect * trt + baseline + rnorm(n))
}

# Any estimator can return its own numbers.
difference <- function(data) {
  means <- tapply(data$y, data$trt, mean)
  variances <- tapply(data$y, data$trt, var) / table(data$trt)
  list(value = means[["1"]] - means[["0"]], stderr = sqrt(sum(variances)))
}

# A test or a fitted model is a result as it stands. A model's term is found by the estimand's name.
welch <- function(data) with(data, t.test(y[trt == 1], y[trt == 0]))
adjusted <- function(data) lm(y ~ trt + baseline, data)
"""


def starting_files(study: Path, kind: str) -> list[tuple[Path, str]]:
    """The path and the text of each file to write.

    Args:
        study: The study file. Its code, if it has any, goes beside it under the same name.
        kind: "regression", or the language of a study of any estimator: "python" or "r".
    """
    if kind == "regression":
        return [(study, _REGRESSION)]
    name = study.name.removesuffix(".yaml").removesuffix(".yml")
    code = study.with_name(f"{name}.R" if kind == "r" else f"{name}.py")
    uses = {
        function: json.dumps(f"{code.name}:{function}", ensure_ascii=False)
        for function in ("generate", "difference", "welch", "adjusted")
    }
    if kind == "r":
        return [(study, _ESTIMATION.format(**uses)), (code, _IN_R)]
    uses["adjusted"] = '"statsmodels.formula.api:ols", formula: y ~ trt + baseline'
    return [(study, _ESTIMATION.format(**uses)), (code, _IN_PYTHON)]
