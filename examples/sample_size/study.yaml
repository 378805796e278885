name: sample_size
aims: >-
  How many rows to a group give 80% power against an effect of half a standard deviation?
  For the t test, the noncentral t law gives 63.77.
seed: 1
replications: 2000
grid:
  n: [40, 55, 70, 85]
data: {use: groups.py:generate, n: $n, effect: 0.5, truth: {effect: 0.5}}
methods:
  t test: groups.py:t_test
  Rank sum: groups.py:rank_sum
measures: [reject]
tables:
  main: {measures: reject, solve: {n: 0.8}, brackets: interval}
  power: {rows: [method], columns: [n], measures: reject, brackets: mcse}
figures:
  power: {x: n, measures: reject, reference: 0.8}
