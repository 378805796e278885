name: influence_x
aims: >
  To trace the sensitivity curve in x: how far one row moves the slope as it goes outwards, away from the true
  line (with y = 0) or close to it (with a residual of 1.5). A bounded influence would cap the curve at every n.
seed: 2016
replications: 1000
grid:
  row:
    away: {beta: [0], residual: 0}
    close: {beta: [1], residual: 1.5}
  n: [50, 200, 800]
  x: [0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32]
exclude:
  - {row: away, n: [50, 800]}
data:
  n: $n
  beta: [1]
  outliers: {count: 1, x: {constant: $x}, beta: $row.beta, error: {constant: $row.residual}}
methods:
  MTE: {use: mte, penalty: none}
  LAD: {use: lad_lasso, penalty: none}
  Huber: {use: huber_lasso, penalty: none}
  Least squares: {use: ls_lasso, penalty: none}
measures: [sensitivity.py:sensitivity]
labels:
  sensitivity: Sensitivity of the slope
tables:
  main: {rows: [row, n, x], columns: [method], measures: [sensitivity], brackets: mcse}
figures:
  away: {x: x, x_label: x of the planted row, measures: [sensitivity], where: {row: away, n: 200}, log: none}
  close: {x: x, x_label: x of the planted row, measures: [sensitivity], where: {row: close}, log: none}
