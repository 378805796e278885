name: survival_in_r
aims: >-
  The example of Morris, White and Crowther (2019). What does it cost to assume a constant hazard
  when estimating a log hazard ratio, and what does it cost to assume nothing?
seed: 1
replications: 1600
grid:
  shape: [1, 1.5]
data: {use: trial.R:generate, n: 300, shape: $shape, log_hazard_ratio: -0.5, truth: {trt: -0.5}}
methods:
  Exponential: {use: trial.R:parametric, dist: exponential}
  Weibull: {use: trial.R:parametric, dist: weibull}
  Cox: trial.R:cox
measures:
  - bias
  - emp_se
  - {name: precision, of: relative_precision, relative_to: Weibull}
  - model_se
  - relative_error_se
  - coverage
  - bias_eliminated_coverage
tables:
  main: {rows: [shape, method], brackets: mcse}
figures:
  intervals: {kind: zip}
published:
  source: Morris, White and Crowther (2019), Statistics in Medicine 38, 2074-2102
  replications: 1600
  values:
    - shape: 1.5
      method: Exponential
      bias: 0.0494
      emp_se: 0.1381
      precision: 20.5
      model_se: 0.1539
      relative_error_se: 11.5
      coverage: 0.960
      bias_eliminated_coverage: 0.972
