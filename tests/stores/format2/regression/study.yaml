seed: 3
replications: 20
grid:
  n: [30, 60]
data:
  n: $n
  beta: [2, 1, 0, 0]
  error: {t: {df: 5}}
  outliers: {fraction: 0.1, shift: 6}
  validation: 20
  test: 50
estimands: [1]
methods:
  Ridge: {use: own.py:ridge, lam: {tune: [0.1, 1, 10], by: validation}}
  Fragile: {use: own.py:fragile}
  Tree: {use: "sklearn.tree:DecisionTreeRegressor", max_depth: 2, random_state: 0}
  Lasso: {use: ls_lasso, lam: 0.1}
  MTE: mte
  Oracle: oracle
measures:
  - rmspe
  - mape
  - bias
  - extras.lam
  - {name: trimmed, of: trimmed_rmspe, keep: 0.75}
  - {name: MRME, of: me, relative_to: Oracle, statistic: median}
  - {use: own.py:largest_error, statistic: median, better: low}
tables:
  prediction: {measures: [rmspe], brackets: mcse, bold: true}
