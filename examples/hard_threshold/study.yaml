# A method, a generator and a measure of one's own, beside a scikit-learn regressor and a built-in method.
#   simstudy run examples/hard_threshold/study.yaml
name: hard_threshold
seed: 1
replications: 200
timeout: 10
grid:
  spread: [0, 1]
  cut: [2, 3]                # a parameter of one method; the others are fitted once for both levels
data: {use: plugins.py:unequal_variances, n: 80, spread: $spread}
methods:
  Threshold: {use: plugins.py:hard_threshold, cut: $cut}
  Lasso: {use: sklearn.linear_model:Lasso, alpha: 0.2}
  MTE: {use: mte}
measures:
  - coverage
  - {use: plugins.py:largest_error, statistic: median, better: low}
