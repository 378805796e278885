seed: 3
timeout: 0.5
replications: {min: 10, max: 60, mcse: {me_median: 0.12}}
grid: {n: [15, 80]}
data: {use: own.py:draw, n: $n}
methods:
  Full: {use: own.py:full, cut: 0.3}
  Fragile: own.py:fragile
measures:
  - coverage
  - outlier_tpr
  - extras.cut
  - bias_3
  - {use: own.py:largest, statistic: median, better: low}
  - own.py:picky
tables:
  main: {measures: [csr, me_median, largest], bold: true}
