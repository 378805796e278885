name: efficiency
aims: >
  To follow MTE from t = 0, which is least squares, to a large t, which is the minimum L2 distance estimator:
  what it loses on clean data, what it gains under contamination, and where the adaptive rules put t.
seed: 2016
replications: 1000
grid:
  errors:
    clean: {normal: {}}
    near:                 # outliers that overlap the clean errors
      mixture: [{weight: 0.8, normal: {}}, {normal: {mean: 4}, contaminant: true}]
    far:                  # Table 1's
      mixture: [{weight: 0.8, normal: {}}, {normal: {mean: 10, sd: 6}, contaminant: true}]
  t: [0, 0.0001, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 10]
data:
  n: 200
  beta: [1, 1.5, 2, 1, 0, 0, 0, 0]
  x: {normal: {cov: {ar1: 0.5}}}
  error: $errors
methods:                  # those that do not use $t are fitted once, not once for each level
  Fixed t: {use: mte, t: $t}
  Default t: {use: mte}
  Published t: {use: mte, t: min_variance}
  Oracle: {use: oracle}
measures: [extras.t]
labels:
  extras.t: {text: t used, latex: $t$ used}
  t: {latex: $t$}
tables:
  main: {rows: [t], columns: [errors, me_median, csr], where: {method: Fixed t}}
  adaptive:
    rows: [errors, method]
    measures: [extras.t, me_median, csr]
    where: {t: 0, method: [Default t, Published t, Oracle]}
    caption: The adaptive rules for t, which do not depend on the factor t.
figures:
  t: {x: t, at: extras.t, x_label: t, baseline: Oracle, log: both}
  detail:
    x: t
    at: extras.t
    x_label: t
    baseline: Oracle
    log: x
    where: {t: [0.0001, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 10]}
    caption: The same without least squares. An adaptive rule stands at its median t.
