seed: 6
replications: 10
data: {n: 30, beta: [1, 0, 2]}
methods:
  LS: {use: own.R:least_squares, shrink: 0.9}
