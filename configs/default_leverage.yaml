name: default_leverage
aims: >
  To measure the default MTE where bad leverage points follow a rival model. The opposite model lies far from the
  true plane. The reversed one crosses it, so that many bad rows have small residuals.
seed: 2016
replications: 1000
grid:
  rival:
    opposite: [-1, -1.5, -2, -1, 0, 0, 0, 0]
    reversed: [0, 0, 0, 0, 1, 2, 1.5, 1]
  outliers:
    10% at 2: {share: 0.1, mean: 2}
    10% at 10: {share: 0.1, mean: 10}
    30% at 1: {share: 0.3, mean: 1}
    30% at 2: {share: 0.3, mean: 2}
    30% at 3: {share: 0.3, mean: 3}
    30% at 10: {share: 0.3, mean: 10}
    40% at 10: {share: 0.4, mean: 10}
    40% at 100: {share: 0.4, mean: 100}
    45% at 1e9: {share: 0.45, mean: 1e9}
data:
  n: 200
  beta: [1, 1.5, 2, 1, 0, 0, 0, 0]
  x: {normal: {cov: {ar1: 0.5}}}
  error: {normal: {}}
  outliers: {fraction: $outliers.share, x: {normal: {mean: $outliers.mean}}, beta: $rival}
methods:
  MTE: {use: mte}
  Oracle: {use: oracle}
measures: [me_mean, outlier_tpr, outlier_fpr]
tables:
  main: {measures: [csr, me_median, me_mean, outlier_tpr, outlier_fpr], where: {method: MTE}}
  ratio: {measures: [me_median], baseline: Oracle, compare: ratio}
figures:
  error: {x: outliers, measures: [me_median]}
