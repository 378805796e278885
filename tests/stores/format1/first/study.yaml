# out/ was written by simstudy 0.1.0 and is never regenerated: later releases must go on reading and reusing it.
seed: 7
replications: 12
grid:
  n: [15, 40]
data:
  n: $n
  beta: [2, 0, 1]
  x: {normal: {cov: {ar1: 0.5}}}
  error:
    mixture:
      - {normal: {}}
      - {weight: 0.2, normal: {sd: 5}, contaminant: true}
methods:
  Threshold: {use: methods.py:threshold, cut: 0.5}
measures: [methods.py:largest]
