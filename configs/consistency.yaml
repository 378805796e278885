name: consistency
aims: >
  To see, on Table 1's design, whether the error vanishes as n grows, and whether the oracle property holds: the
  true variables are selected, and are estimated as well as if they had been known.
seed: 2016
replications: 1000
grid:
  n: [50, 100, 200, 400, 800, 1600, 3200]
data:
  n: $n
  beta: [1, 1.5, 2, 1, 0, 0, 0, 0]
  x:
    mixture:
      - {weight: 0.8, normal: {mean: 0, cov: identity}}
      - {weight: 0.2, normal: {mean: 2, cov: {ar1: 0.5}}}
  error:
    mixture:
      - {weight: 0.8, normal: {mean: 0, sd: 1}}
      - {weight: 0.2, normal: {mean: 10, sd: 6}, contaminant: true}
methods:
  MTE: {use: mte, fit_intercept: false}
  Published MTE: {use: mte, t: min_variance, scale: 1, start: lad, lam: log_n, refit: false, fit_intercept: false}
  LAD: {use: lad_lasso, fit_intercept: false}
  Oracle: {use: oracle, fit_intercept: false}
measures: [coverage]
labels:
  n: {latex: $n$}
tables:
  main: {measures: [csr, me_median, coverage], brackets: mcse}
  ratio: {rows: [n], columns: [method], measures: [me_median], baseline: Oracle, compare: ratio}
figures:
  error: {x: n, measures: [me_median, csr], log: both}
  ratio: {x: n, baseline: Oracle}
  distribution: {kind: distribution, x: n}
