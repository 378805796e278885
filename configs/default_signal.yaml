name: default_signal
aims: >
  To see what selection costs or gains against full least squares where effects are moderate, mixed or absent.
  The mixed designs put two weak effects beside two strong ones, from plainly visible down to barely detectable.
seed: 2016
replications: 4000
grid:
  signal:
    moderate: {n: 60, sd: 3, beta: [3, 1.5, 0, 0, 2, 0, 0, 0]}
    mixed 0.6: {n: 100, sd: 1, beta: [3, 1.5, 0, 0, 0.6, 0, 0.6, 0]}
    mixed 0.5: {n: 100, sd: 1, beta: [3, 1.5, 0, 0, 0.5, 0, 0.5, 0]}
    mixed 0.4: {n: 100, sd: 1, beta: [3, 1.5, 0, 0, 0.4, 0, 0.4, 0]}
    mixed 0.3: {n: 100, sd: 1, beta: [3, 1.5, 0, 0, 0.3, 0, 0.3, 0]}
    mixed 0.2: {n: 100, sd: 1, beta: [3, 1.5, 0, 0, 0.2, 0, 0.2, 0]}
    mixed 0.1: {n: 100, sd: 1, beta: [3, 1.5, 0, 0, 0.1, 0, 0.1, 0]}
    none: {n: 100, sd: 1, beta: [0, 0, 0, 0, 0, 0, 0, 0]}
data:
  n: $signal.n
  beta: $signal.beta
  x: {normal: {cov: {ar1: 0.5}}}
  error: {normal: {sd: $signal.sd}}
methods:
  MTE: {use: mte}
  Full least squares: {use: ls_lasso, penalty: none}
measures: [empty]
tables:
  main: {measures: [csr, empty, me_median], brackets: mcse}
  ratio: {measures: [me_median], baseline: Full least squares, compare: ratio}
figures:
  error: {x: signal, measures: [me_median]}
