name: influence_y
aims: >
  To trace the sensitivity curve in y: how far one row at x = 2 moves the slope as its residual grows.
seed: 2016
replications: 5000
grid:
  residual: [0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 8]
data:
  n: 50
  beta: [1]
  outliers: {count: 1, x: {constant: 2}, error: {constant: $residual}}
methods:
  MTE: {use: mte, penalty: none}
  LAD: {use: lad_lasso, penalty: none}
  Huber: {use: huber_lasso, penalty: none}
  Least squares: {use: ls_lasso, penalty: none}
measures: [sensitivity.py:sensitivity]
labels:
  sensitivity: Sensitivity of the slope
tables:
  main: {rows: [residual], columns: [method], measures: [sensitivity], brackets: mcse}
figures:
  curve: {x: residual, x_label: Residual of the planted row, measures: [sensitivity], log: none}
