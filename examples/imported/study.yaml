name: imported
aims: To see what adjusting for a baseline value gains in a randomised trial, from estimates that exist already.
estimates:
  file: estimates.csv
  estimate: effect
  stderr: se
  df: df
  method: analysis
  replication: trial
  by: [n]
  truth: 0.5
measures:
  - {name: power, of: reject}
  - {of: relative_precision, relative_to: Unadjusted}
