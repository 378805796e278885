seed: 11
replications: 2
definitions:
  - &plain {n: 12, beta: [1, -2], d: 4}
grid:
  design:
    plain: *plain
    ar1: {<<: *plain, intercept: 2, x: {normal: {mean: 1, sd: 2, cov: {ar1: -0.6}}}, error: {t: {df: 3, scale: 2}}}
    equal: {<<: *plain, x: {t: {df: 5, mean: [1, 2, 3, 4], scatter: {equicorrelated: 0.3}}}, error: cauchy}
    rows:
      <<: *plain
      x: {normal: {cov: [[2, 1, 0, 0], [1, 2, 0, 0], [0, 0, 1, 0], [0, 0, 0, 3]]}}
      error: {laplace: {loc: 1, scale: 0.5}}
    scipy: {<<: *plain, x: {uniform: {loc: -1, scale: 2}}, error: {poisson: {mu: 3, loc: -3}}}
    constant: {<<: *plain, x: {constant: [1, 2, 3, 4]}, error: {gamma: {a: 2}}}
    mixed:
      <<: *plain
      x: {mixture: [{bernoulli: {p: 0.3}}, {weight: 0.4, normal: {mean: 5}}]}
      error: {mixture: [{weight: 0.3, normal: {sd: 9}, contaminant: true}, {weight: 0.7, constant: 1}]}
    leverage: {<<: *plain, outliers: {fraction: 0.3, x: cauchy}}
    replaced: {<<: *plain, outliers: {count: 2, x: {constant: 9}, y: {normal: {mean: 30}}}}
    rival: {<<: *plain, intercept: 1, outliers: {count: 3, beta: [0, 0, 5]}}
    flat rival: {<<: *plain, intercept: 1, outliers: {count: 3, intercept: 0, error: {expon: {}}}}
    zero rival: {<<: *plain, intercept: 1, outliers: {count: 3, intercept: 0}}
data: $design
methods:
  Echo: own.py:echo
