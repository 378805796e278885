seed: 4
replications: 30
grid:
  mean: [0, 0.5]
data: {use: own.py:draw, n: 12, mean: $mean}
methods:
  Student: own.py:student
  Median: own.py:median
measures: [reject, mse, ci_length, emp_se_median]
