name: default_designs
aims: >
  To compare the default MTE with a cross-validated lasso that is told which rows are clean, where effects are weak,
  many or collinear as well as where they are few and strong. A wild response is ten standard deviations of y too high.
seed: 2016
replications: 100
definitions:
  - &mild {normal: {cov: {ar1: 0.35}}}
  - &half {normal: {cov: {ar1: 0.5}}}
  - &block {size: 5, normal: {cov: {equicorrelated: 0.99}}}
  - &blocks {blocks: [*block, *block, *block, {normal: {}}]}
grid:
  design:                 # sd is that of y
    100 x 10 at 0.25: {n: 100, d: 10, snr: 0.25, sd: 6.6, beta: {first: 5}, x: *mild}
    100 x 10 at 1.22: {n: 100, d: 10, snr: 1.22, sd: 4, beta: {first: 5}, x: *mild}
    100 x 10 at 6: {n: 100, d: 10, snr: 6, sd: 3.2, beta: {first: 5}, x: *mild}
    500 x 100 at 0.25: {n: 500, d: 100, snr: 0.25, sd: 6.6, beta: {first: 5}, x: *mild}
    500 x 100 at 1.22: {n: 500, d: 100, snr: 1.22, sd: 4, beta: {first: 5}, x: *mild}
    500 x 100 at 6: {n: 500, d: 100, snr: 6, sd: 3.2, beta: {first: 5}, x: *mild}
    50 x 1000 at 0.25: {n: 50, d: 1000, snr: 0.25, sd: 6.6, beta: {first: 5}, x: *mild}
    50 x 1000 at 1.22: {n: 50, d: 1000, snr: 1.22, sd: 4, beta: {first: 5}, x: *mild}
    50 x 1000 at 6: {n: 50, d: 1000, snr: 6, sd: 3.2, beta: {first: 5}, x: *mild}
    100 x 1000 at 0.25: {n: 100, d: 1000, snr: 0.25, sd: 9.8, beta: {first: 10}, x: *mild}
    100 x 1000 at 1.22: {n: 100, d: 1000, snr: 1.22, sd: 5.9, beta: {first: 10}, x: *mild}
    100 x 1000 at 6: {n: 100, d: 1000, snr: 6, sd: 4.7, beta: {first: 10}, x: *mild}
    all equal: {n: 20, d: 8, snr: 1.61, sd: 4.8, beta: {first: 8, value: 0.85}, x: *half}
    two runs: {n: 100, d: 40, snr: 3.73, sd: 33, beta: {formula: 2 * ((j - 1) // 10 % 2)}, x: {normal: {cov: {equicorrelated: 0.5}}}}
    three blocks: {n: 50, d: 40, snr: 2.98, sd: 30, beta: {first: 15, value: 3}, x: *blocks}
    dense: {n: 200, d: 100, snr: 3, sd: 20, beta: {first: 100}, x: *half}
    thirty of 300: {n: 100, d: 300, snr: 10, sd: 9.7, beta: {first: 30}, x: *half}
    harmonic: {n: 200, d: 50, snr: 3, sd: 2.1, beta: {formula: 1 / j}, x: *half}
    spectrum: {n: 60, d: 400, snr: 50, sd: 53, beta: {formula: sin(j / 30)}, x: {normal: {cov: {ar1: 0.995}}}}
    three of eight: {n: 20, d: 8, snr: 2.36, sd: 5.5, beta: [3, 1.5, 0, 0, 2], x: *half}
    spaced: {n: 100, d: 200, snr: 2, sd: 3.5, beta: {spaced: 8}, x: {normal: {cov: {ar1: 0.7}}}}
    geometric: {n: 150, d: 60, snr: 4, sd: 1.9, beta: {formula: 0.8 ** (j - 1)}, x: {normal: {}}}
    one factor: {n: 80, d: 300, snr: 5, sd: 8.8, beta: {first: 10}, x: {normal: {cov: {equicorrelated: 0.6}}}}
    alternating: {n: 120, d: 30, snr: 2, sd: 1.5, beta: [1, -1, 1, -1, 1, -1, 1, -1, 1, -1], x: {normal: {cov: {ar1: 0.8}}}}
    few and many: {n: 300, d: 120, snr: 8, sd: 6.5, beta: {formula: 3 - 2.88 * (j > 3)}, x: {normal: {cov: {ar1: 0.2}}}}
    tiny: {n: 30, d: 15, snr: 1, sd: 3, beta: {first: 3}, x: {normal: {cov: {ar1: 0.3}}}}
    tall and weak: {n: 1000, d: 40, snr: 0.1, sd: 13, beta: {spaced: 12}, x: {normal: {cov: {ar1: 0.6}}}}
    square: {n: 100, d: 95, snr: 4, sd: 8.4, beta: {first: 20}, x: *half}
    few and very many: {n: 100, d: 400, snr: 20, sd: 8.1, beta: {formula: 3 - 2.9 * (j > 3)}, x: *half}
  wild: [0, 0.1]
same_draws: [wild]
data:
  n: $design.n
  d: $design.d
  beta: $design.beta
  x: $design.x
  snr: $design.snr
  outliers: {fraction: $wild, shift: {normal: {mean: {formula: 10 * design.sd}, sd: $design.sd}}}
methods:
  MTE: {use: mte}
  Lasso: {use: clean_lasso.py:clean_lasso, wild: $wild}
measures: [me_mean, extras.shrunken]
labels:
  extras.shrunken: Shrunken
  wild: Share of wild responses
tables:
  main: {rows: [design], columns: [wild], measures: [me_mean], baseline: Lasso, compare: ratio}
  kind: {rows: [design], columns: [wild, extras.shrunken, csr], where: {method: MTE}}
