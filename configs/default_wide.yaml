name: default_wide
aims: >
  To measure the default MTE with more variables than rows: ten true neighbours of size 1.5 to 3, and the errors
  of Table 1. With alternating signs their marginal correlations with y nearly cancel, which is the hardest case.
seed: 2016
replications: 300
grid:
  signs:
    equal: [3, 1.5, 2, 2.5, 3, 1.5, 2, 2.5, 3, 1.5]
    alternating: [3, -1.5, 2, -2.5, 3, -1.5, 2, -2.5, 3, -1.5]
  d: [500, 5000]
  leverage: [0, 0.1]
exclude:
  - {d: 5000, leverage: 0.1}
data:
  n: 200
  d: $d
  beta: $signs
  x: {normal: {cov: {ar1: 0.5}}}
  error: {mixture: [{normal: {}}, {weight: 0.2, normal: {mean: 10, sd: 6}, contaminant: true}]}
  outliers: {fraction: $leverage, x: {normal: {mean: 3}}}
methods:
  MTE: {use: mte}
  Oracle: {use: oracle}
measures: [tpr]
tables:
  main: {measures: [csr, tpr, me_median], brackets: mcse}
  ratio: {measures: [me_median], baseline: Oracle, compare: ratio, where: {d: 500}}
figures:
  selection: {x: d, measures: [csr], where: {leverage: 0}, log: x}
