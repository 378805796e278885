name: robust_errors
aims: >-
  Table 8.1.1 of Angrist and Pischke (2009), Mostly Harmless Econometrics. How biased and how variable are
  robust standard errors when 3 of 30 rows are treated, and how often do their tests reject a true null?
seed: 1
replications: 2000
grid:
  sigma: [0.5, 0.85, 1]
data: {use: unbalanced.py:generate, sigma: $sigma, truth: {treated: 0}}
methods:
  OLS: {use: unbalanced.py:standard_errors, gives: [Conventional, HC0, HC1, HC2, HC3]}
measures:
  - emp_se
  - {name: mean_se, of: stderr, statistic: mean}
  - {name: sd_se, of: stderr, statistic: sd}
  - reject
tables:
  main: {rows: [sigma, method], measures: [emp_se, mean_se, sd_se, reject], brackets: mcse}
published:
  source: a public replication of Angrist and Pischke (2009), Table 8.1.1
  replications: 25000  # as in the book; we do not know the replication's own number
  values:
    - {sigma: 0.5, method: Conventional, mean_se: 0.331, sd_se: 0.052, reject: 0.269}
    - {sigma: 0.5, method: HC0, mean_se: 0.433, sd_se: 0.210, reject: 0.227}
    - {sigma: 0.5, method: HC3, mean_se: 0.638, sd_se: 0.321, reject: 0.124}
    - {sigma: 1, method: Conventional, mean_se: 0.603, sd_se: 0.081, reject: 0.059}
    - {sigma: 1, method: HC2, mean_se: 0.557, sd_se: 0.246, reject: 0.145}
    - {sigma: 1, method: HC3, mean_se: 0.667, sd_se: 0.308, reject: 0.106}
