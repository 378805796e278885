name: influence_x
aims: >
  To trace the sensitivity curve in x: how far one row moves the slope as it goes outwards, close to the true
  line (with a residual of 1.5) or away from it (with y = 0).
seed: 2016
replications: 1000
grid:
  row:
    near the line: {beta: [1], residual: 1.5}
    y at 0: {beta: [0], residual: 0}
  x: [0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32]
data:
  n: 200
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
  main: {rows: [row, x], columns: [method], measures: [sensitivity], brackets: mcse}
figures:
  near: {x: x, x_label: x of the planted row, measures: [sensitivity], where: {row: near the line}, log: none}
  away: {x: x, x_label: x of the planted row, measures: [sensitivity], where: {row: y at 0}, log: none}
