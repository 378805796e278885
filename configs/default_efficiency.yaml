name: default_efficiency
aims: >
  To measure the default MTE against the oracle on the design of Table 1, with its errors and with clean ones.
  The method is told neither the scale nor which rows are clean.
seed: 2016
replications: 10000
grid:
  errors:
    Table 1: {mixture: [{normal: {}}, {weight: 0.2, normal: {mean: 10, sd: 6}, contaminant: true}]}
    clean: {normal: {}}
  n: [100, 200, 400]
data:
  n: $n
  beta: [1, 1.5, 2, 1, 0, 0, 0, 0]
  x:
    mixture:
      - {weight: 0.8, normal: {mean: 0, cov: identity}}
      - {weight: 0.2, normal: {mean: 2, cov: {ar1: 0.5}}}
  error: $errors
methods:
  MTE: {use: mte, fit_intercept: false}
  Oracle: {use: oracle, fit_intercept: false}
measures: [coverage]
tables:
  main: {measures: [csr, me_median, coverage], brackets: mcse}
  ratio: {measures: [me_median], baseline: Oracle, compare: ratio}
figures:
  error: {x: n, measures: [me_median, csr]}
